"""Whether a key exists, takes its value, and has an effect. Only the classes concerned are imported."""

import inspect
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, get_type_hints

from thyroid_dl.config.keys import PARTS, Config, is_below, is_spec, is_training_key, specs_in
from thyroid_dl.config.objects import OWN_OBJECT
from thyroid_dl.config.value_types import check_value
from thyroid_dl.core.counts import Count, Seed
from thyroid_dl.errors import InputError, KeyNotTaken, nearest

# Lightning's, spelt out so that a slip is refused without importing it. A test holds them to its signature.
TRAINER_ARGUMENTS = """
accelerator accumulate_grad_batches barebones benchmark callbacks check_val_every_n_epoch
default_root_dir detect_anomaly deterministic devices enable_autolog_hparams enable_checkpointing
enable_model_summary enable_progress_bar fast_dev_run gradient_clip_algorithm gradient_clip_val inference_mode
limit_predict_batches limit_test_batches limit_train_batches limit_val_batches log_every_n_steps logger
max_epochs max_steps max_time min_epochs min_steps model_registry num_nodes num_sanity_val_steps
overfit_batches plugins precision profiler reload_dataloaders_every_n_epochs strategy sync_batchnorm
use_distributed_sampler val_check_interval""".split()  # noqa: SIM905 (a list would take a line for each)

# The types of keys that no signature describes. The others of their kind go by their defaults.
_TYPES = {
    **dict.fromkeys(("count", "folds", "seeds", "keep_weights", "steps"), Count | None),
    **dict.fromkeys(("synthetic_count", "trials", "workers", "trainer.check_val_every_n_epoch"), Count),
    **dict.fromkeys(("trainer.samples", "trainer.max_epochs"), Count | None),
    **dict.fromkeys(("model.name", "model.labels", "trainer.precision"), Any),
    **dict.fromkeys(PARTS, dict | None),
    **dict.fromkeys(("min_confidence", "guidance"), float | None),
    "trainer.compile": str | None,
    "data.split_seed": Seed,
    "seed": Seed,
}
_SET_ELSEWHERE = {
    "optimizer.lr": "Write model.learning_rate=.",
    "optimizer.params": "The model gives them.",
    "scheduler.optimizer": "Write optimizer=.",
    "trainer.logger": "Write logger=.",
    "model.loss": "Write loss=.",
    "model.optimizer": "Write optimizer=.",
    "model.scheduler": "Write scheduler=.",
    "model.network.in_channels": "Scans have one channel.",
    "model.network.out_channels": "There is one for each of model.labels.",
}


@dataclass(frozen=True)
class Signature:
    """The keys that a group takes. `is_open` if it takes others too."""

    types: dict[str, Any]
    is_open: bool


def require_key(key: str, known: Config) -> None:
    parent, _, name = key.rpartition(".")
    if key in known or (parent == "trainer" and parent in known and name in TRAINER_ARGUMENTS):
        return
    if key == "data.root" and "data" in known:
        raise InputError("data.root needs the data's layout too. Add data=folder, manifest, tg3k or another.")
    others = [*known, "experiment", *(f"trainer.{one}" for one in TRAINER_ARGUMENTS if "trainer" in known)]
    extra = (
        f" To pass a new argument, write +{key}=." if parent != "data" and is_spec(known.get(parent)) else ""
    )
    raise KeyNotTaken(key, f"There is no key called {key}. {_advice(key, others, known)}{extra}")


def _advice(key: str, others: Collection[str], known: Config) -> str:
    parent, _, name = key.rpartition(".")
    if namesakes := [one for one in known if one.rpartition(".")[2] == name and one != key]:
        return f"Did you mean {' or '.join(namesakes[:3])}?"
    siblings = {
        one
        for one in set(others) - {key}
        if one.rpartition(".")[0] == parent and not one.endswith("_target_")
    }
    if not siblings:
        return nearest(key, {one for one in known if "." not in one})
    return nearest(name, {one.rpartition(".")[2] for one in siblings}, prefix=key.removesuffix(name))


def refuse_second_key(key: str) -> None:
    """Each setting has one key."""
    if key in _SET_ELSEWHERE:
        raise InputError(f"{key} is not set here. {_SET_ELSEWHERE[key]}")


def refuse_stray_keys(tree: Config, shipped: Config) -> None:
    """A top-level key from the user's own files must be known, or be referred to."""
    for key in tree.keys() - shipped.keys():
        if f"${{{key}" not in repr(tree):
            require_key(key, shipped)


def refuse_unused(command: str, config: Config, typed: list[str], objects: Collection[str]) -> None:
    if command != "train":
        unused = dict.fromkeys(("trainer", *PARTS), f"{command} trains nothing.")
    elif objects or any(is_training_key(key) and key not in ("model", "experiment") for key in typed):
        from thyroid_dl.config.unused import unused_keys

        unused = unused_keys(config)
    else:
        return
    replaced = {"model.network" if name == "network" else name: name for name in objects}
    overruled = {prefix: f"{name}= is your own object" for prefix, name in replaced.items()}
    for key in [*typed, *replaced]:
        for prefix, reason in (overruled | unused if key in typed else unused).items():
            if is_below(key, prefix):
                raise KeyNotTaken(key, f"{key} would have no effect: {reason.rstrip('.')}. Leave it out.")


def check_values(config: Config, before: Config, typed: Collection[str]) -> None:
    """Check the typed keys and all below them. `before` has the values that they replaced, by dotted key."""
    rebuilt = [key.removesuffix("._target_") for key in typed]
    _check_group(config, "", before, rebuilt)


def _check_group(group: Config, parent: str, before: Config, typed: Collection[str]) -> None:
    prefix = f"{parent}." if parent else ""
    taken = signature(group, parent) if is_spec(group) or parent == "trainer" else None
    for name, value in group.items():
        key = f"{prefix}{name}"
        is_typed = is_below(key, *typed) or any(is_below(one, key) for one in typed)
        if not is_typed or name in ("_target_", "_partial_", OWN_OBJECT):
            continue
        if key != "optimizer.lr":  # A user's own file may have it, and then model.learning_rate is refused.
            refuse_second_key(key)
        if taken is None and parent in PARTS and value is not None and not is_spec(value):
            where = f"{key}._target_" if parent in ("callbacks", "logger") else f"{parent}._target_"
            raise KeyNotTaken(
                key, f"Nothing takes {key}. Choose {parent}=NAME, or name a class with {where}=."
            )
        if taken is None and parent not in PARTS and key not in before and parent != "launcher.sbatch":
            require_key(key, before)
        if taken and name not in taken.types and not (taken.is_open and _is_extra(parent, value)):
            advice = _advice(key, [f"{prefix}{one}" for one in taken.types] + list(before), before)
            raise KeyNotTaken(key, f"{group.get('_target_', 'The Trainer')} takes no {key}. {advice}")
        if name in taken.types if taken else parent not in PARTS:
            check_value(
                key, value, _TYPES.get(key, taken.types.get(name) if taken else None), before.get(key)
            )
        is_settings = taken is None and (key in PARTS or isinstance(before.get(key), dict))
        if isinstance(value, dict) and (is_spec(value) or is_settings):
            _check_group(value, key, before, typed)
        elif isinstance(value, list | dict):
            for spec in specs_in(value):
                _check_group(spec, key, {}, [key])


def _is_extra(parent: str, value: Any) -> bool:
    """A pipeline takes any name, but only for a step."""
    return parent != "augment" or value is None or is_spec(value)


def signature(spec: Config, key: str) -> Signature:
    from thyroid_dl.config.instantiation import locate

    target = locate({"_target_": "pytorch_lightning.Trainer"} if key == "trainer" else spec, key)
    constructors = [target]
    if inspect.isclass(target):
        # This package's classes hand their other arguments on to their parents.
        kinds = [kind for kind in target.__mro__ if "__init__" in vars(kind)]
        parents = takewhile(lambda kind: kind.__module__.startswith("thyroid_dl."), kinds[1:])
        constructors = [vars(kind)["__init__"] for kind in (kinds[0], *parents)]
    own = _parameters(constructors[0], key)
    for parent in (_parameters(one, key) for one in constructors[1:]):
        if own.is_open and parent.types.keys() - own.types.keys():
            own = Signature(parent.types | own.types, parent.is_open)
    others = {name.partition(".")[2]: Any for name in _TYPES if name.startswith(f"{key}.")}
    if key == "data":
        from thyroid_dl.data.options import DataOptions

        others |= _parameters(DataOptions.__init__, key).types
    return Signature(own.types | others, own.is_open)


def _parameters(function: Any, key: str) -> Signature:
    try:
        parameters, hints = inspect.signature(function).parameters.values(), {}
    except (TypeError, ValueError) as error:
        raise InputError(f"{key}._target_ is no class or function of Python's. Name one.") from error
    with suppress(NameError, TypeError):  # Some name types that are imported only for type checkers.
        hints = get_type_hints(function, include_extras=True)
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    types = {one.name: hints.get(one.name, one.annotation) for one in named if one.name != "self"}
    return Signature(types, any(one.kind == one.VAR_KEYWORD for one in parameters))
