"""The commands as functions.

Each takes the command line's keys, as strings or as keywords. A dict stands for the keys below its name:

    thyroid_dl.train("data.root=scans", data="folder", trainer={"max_epochs": 20})
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Number
from typing import TYPE_CHECKING, Any

from thyroid_dl.config.keys import PARTS, is_below
from thyroid_dl.config.overrides import Overrides, in_hydra_syntax
from thyroid_dl.console import show_progress
from thyroid_dl.errors import InputError

if TYPE_CHECKING:  # Importing the package stays instant: torch loads with the first command.
    from torch import nn

    from thyroid_dl.result import Result
    from thyroid_dl.runs.folder import Run


def inspect(*overrides: str, **keys: Any) -> Result:
    """Describe a data set: its cases, labels, flaws, duplicates and leaks."""
    return _call("inspect", overrides, keys)


def train(*overrides: str, **keys: Any) -> Result:
    """Fit a model and score it on val.

    `network`, `loss`, `optimizer`, `scheduler`, `callbacks`, `logger` and `augment` take your own objects.

    Example:
        >>> train(experiment="demo", loss="focal", optimizer=partial(torch.optim.SGD, momentum=0.9))
    """
    return _call("train", overrides, keys)


def evaluate(*overrides: str, network: nn.Module | None = None, **keys: Any) -> Result:
    """Score a run, a baseline or another tool's masks. `network` is as for `load_run`."""
    return _call("evaluate", overrides, keys, network=network)


def predict(*overrides: str, network: nn.Module | None = None, **keys: Any) -> Result:
    """Segment and measure new scans. Files that could not be read are in the result's `failures`."""
    return _call("predict", overrides, keys, network=network)


def reconstruct(*overrides: str, network: nn.Module | None = None, **keys: Any) -> Result:
    """Build volumes from tracked sweeps. With `run=`, the result's table holds their measurements."""
    return _call("reconstruct", overrides, keys, network=network)


def compare(*overrides: str, **keys: Any) -> Result:
    """Score several methods on the same cases. Methods that failed are in the result's `failures`."""
    return _call("compare", overrides, keys)


def sweep(*overrides: str, **keys: Any) -> Result:
    """Search for a model's best hyperparameters on val. It takes objects as `train` does."""
    return _call("sweep", overrides, keys)


def generate(*overrides: str, **keys: Any) -> Result:
    """Sample images from a generator's run. The metrics are quality.json, and the table the manifest."""
    return _call("generate", overrides, keys)


def export(*overrides: str, network: nn.Module | None = None, **keys: Any) -> Result:
    """Write a run as model.onnx. `network` is as for `load_run`; the file no longer needs it."""
    return _call("export", overrides, keys, network=network)


def load_run(
    path: str | os.PathLike[str],
    network: nn.Module | None = None,
    trust: bool = False,
    unfinished: bool = False,
) -> Run:
    """Open a run folder. One trained with your own `network` needs a module of the same build again.

    Example:
        >>> label_map = load_run("runs/mine").segment("scan.png")
    """
    from thyroid_dl.runs import folder

    return folder.load_run(os.fspath(path), network, trust, unfinished)


def _call(command: str, overrides: tuple[str, ...], keys: Mapping[str, Any], **network: Any) -> Result:
    from thyroid_dl import commands

    show_progress()
    keys, objects = dict(keys), {}
    for name in ("network", *PARTS) if command in ("train", "sweep") else ():
        if keys.get(name) is None:
            keys.pop(name, None)
        elif not _is_plain(keys[name]):
            objects[name] = keys.pop(name)
    flags = [f"--config-dir={folder}"] if (folder := keys.pop("config_dir", None)) else []
    parsed = replace(Overrides.parse([*overrides, *_as_typed(keys), *flags]), objects=objects)
    result = commands.run_command(command, parsed, **network)
    print(result.summary)
    return result


def _is_plain(value: Any) -> bool:
    """Whether YAML could hold it. OmegaConf's own containers count."""
    if isinstance(value, Mapping):
        return all(map(_is_plain, value.values()))
    if isinstance(value, Sequence) and not isinstance(value, str):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | os.PathLike | Number)


def _as_typed(keys: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in keys.items():
        key = f"{prefix}{name}"
        is_whole = isinstance(value, Mapping) and "_target_" in value and is_below(key, *PARTS)
        if isinstance(value, Mapping) and not key.endswith("labels") and not is_whole:
            yield from _as_typed(value, f"{key}.")
        elif isinstance(value, str | os.PathLike):
            yield f"{key}={os.fspath(value)}"
        elif _is_plain(value):
            yield f"{key}={in_hydra_syntax(value)}"
        else:
            raise InputError(
                f"{key} holds a Python object. Only train and sweep take those, as network=, "
                f"{'=, '.join(PARTS)}=."
            )
