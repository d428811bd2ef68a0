"""The user's own Python objects in a training. A config holds only their names, so they are needed again."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from thyroid_dl.config.keys import PARTS, Config
from thyroid_dl.errors import InputError

OWN_NETWORK = "own_network"
OWN_OBJECT = "own_object"


def with_markers(config: Config, objects: Mapping[str, Any]) -> Config:
    marked = config | {part: {OWN_OBJECT: _name(objects[part])} for part in PARTS if part in objects}
    if "network" in objects:
        if "network" not in (spec := config["model"]):
            raise InputError(f"The model {spec['name']} has no network to replace. Leave out network=.")
        marked["model"] = spec | {"network": {OWN_NETWORK: type(objects["network"]).__name__}}
    return marked


def require_objects(config: Config, given: Collection[str], run: Path) -> None:
    """`config` may be a model's alone, as in `{"model": spec}`."""
    names = {part: (config.get(part) or {}).get(OWN_OBJECT) for part in PARTS}
    names["network"] = config["model"].get("network", {}).get(OWN_NETWORK)
    for part, name in names.items():
        if name and part not in given:
            raise InputError(
                f"{run} needs your own {part}, {name}, whose code a run does not hold. "
                f"In Python, pass one again with {part}=."
            )


def _name(own: Any) -> str:
    if isinstance(own, list | tuple):
        return ", ".join(map(_name, own))
    if isinstance(own, partial):
        plain = [f"{key}={one}" for key, one in own.keywords.items() if isinstance(one, int | float | str)]
        return f"{_name(own.func)}({', '.join(plain)})"
    return getattr(own, "__name__", type(own).__name__)
