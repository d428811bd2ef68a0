"""From a resolved config, which is plain dicts, to a DataModule and a model. Importing it loads no torch."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from hydra.utils import get_object

from thyroid_dl.config.keys import Config
from thyroid_dl.core.labels import Labels
from thyroid_dl.data.options import DataOptions
from thyroid_dl.errors import InputError, nearest

if TYPE_CHECKING:
    from torch import nn

    from thyroid_dl.data.module import DataModule
    from thyroid_dl.models.model import Model

# Keys of a model's config that are for the commands rather than for its class.
_ABOUT_MODEL = ("name", "labels")


def locate(spec: Mapping[str, Any], key: str) -> Any:
    try:
        return get_object(spec["_target_"])
    except (ImportError, KeyError, ValueError, AttributeError) as error:
        raise InputError(
            f"{key}._target_ is {spec.get('_target_')}, which cannot be imported. Check it."
        ) from error


def construct(spec: Mapping[str, Any], key: str, **given: Any) -> Any:
    """Call a spec's `_target_` with its other keys. Unlike Hydra's `instantiate`, it resolves no `${…}`."""
    target = locate(spec, key)
    arguments = {
        name: _built(value, f"{key}.{name}")
        for name, value in spec.items()
        if name not in ("_target_", "_partial_") and name not in given
    }
    if spec.get("_partial_"):
        return partial(target, **arguments)
    try:
        return target(**arguments, **given)
    except (TypeError, ValueError) as error:
        accepted = inspect.signature(target).parameters
        unknown = [name for name in arguments if name not in accepted and f"'{name}'" in str(error)]
        fix = nearest(unknown[0], accepted) if unknown else f"Check the keys under {key}."
        raise InputError(f"{key} cannot be built: {error}. {fix}") from error


def _built(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_built(item, f"{key}.{index}") for index, item in enumerate(value)]
    return construct(value, key) if isinstance(value, dict) and "_target_" in value else value


def with_defaults(spec: Config, key: str) -> Config:
    """Spell out the defaults of parameter classes, so that a stored run does not change when they do."""
    full = {
        name: with_defaults(value, f"{key}.{name}")
        if isinstance(value, dict) and "_target_" in value
        else value
        for name, value in spec.items()
    }
    if not is_dataclass(target := locate(spec, key)):
        return full
    defaults = {f.name: f.default for f in fields(target) if f.default is not MISSING and f.name not in full}
    return full | {
        name: list(value) if isinstance(value, tuple) else value for name, value in defaults.items()
    }


def without_starting_weights(spec: Config) -> Config:
    """A model's config, less the downloads and files that a run's own weights replace."""
    off = {"pretrained": False, "weights": None}
    if "frozen_stages" in spec.get("network", {}):  # Which parts it freezes depends on those two keys.
        return spec | {"network": spec["network"] | {"load_weights": False}}
    return spec | {
        part: spec[part] | {key: off[key] for key in off.keys() & spec[part].keys()}
        for part in ("network", "features", "deep")
        if isinstance(spec.get(part), dict)
    }


def training_data(config: Config) -> DataModule:
    kind = locate(config["model"], "model")
    if kind.task != "generation":
        return build_data(config["data"], kind)
    from thyroid_dl.data.conditioning import what_to_read
    from thyroid_dl.data.module import DataModule

    arguments = data_arguments(config["data"])
    return DataModule(*arguments, *what_to_read(config["model"], kind.takes_masks, *arguments))


def build_data(spec: Config, kind: type[Model] | None = None, targets: Sequence[str] = ()) -> DataModule:
    """As this kind of model reads them. A classifier tries `targets` for its column, then the usual ones."""
    from thyroid_dl.data.classes import USUAL_TARGETS
    from thyroid_dl.data.module import DataModule

    if kind and kind.needs_classes:
        return DataModule(*data_arguments(spec), False, [*targets, *USUAL_TARGETS])
    return DataModule(*data_arguments(spec), kind is None or kind.needs_masks)


def data_arguments(spec: Config) -> tuple[Any, DataOptions]:
    """The source and the options."""
    shared = {field.name for field in fields(DataOptions)}
    options = DataOptions(**{name: value for name, value in spec.items() if name in shared})
    source = {name: value for name, value in spec.items() if name not in shared}
    return construct(source, "data"), options


def model_labels(spec: Config, data_labels: Labels) -> Labels:
    """The data's labels, unless `model.labels` names those that the model finds."""
    if (chosen := spec.get("labels")) is None:
        return data_labels
    names = [str(name).casefold() for name in (chosen if isinstance(chosen, list) else [chosen])]
    if names and set(names) <= set(data_labels.names):
        return data_labels.only(names)
    if not names or locate(spec, "model").learns:
        raise InputError(
            f"model.labels is {chosen}, but the data label {', '.join(data_labels.names)}. Use those."
        )
    return Labels.numbered(names)


def build_model(spec: Config, labels: Labels, network: nn.Module | None = None) -> Model:
    """The model, around the user's own `network` if there is one."""
    given: dict[str, Any] = {"labels": labels}
    if network is not None:
        if "network" not in spec:
            raise InputError(f"The model {spec['name']} has no network to replace. Leave out network=.")
        given["network"] = network
    elif "network" in spec:
        given["network"] = construct(
            spec["network"], "model.network", in_channels=1, out_channels=len(labels)
        )
    arguments = {name: value for name, value in spec.items() if name not in _ABOUT_MODEL}
    return construct(arguments, "model", **given)
