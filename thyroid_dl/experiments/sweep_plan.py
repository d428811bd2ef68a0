"""What a sweep is, as its folder stores it: the config that its trials start from, its space and its data."""

import copy
import hashlib
import json
import logging
import uuid
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from thyroid_dl.config.composition import compose
from thyroid_dl.config.keys import PARTS, RECIPE_GROUPS, Config, flatten, is_below, is_spec, set_key
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError, KeyNotTaken
from thyroid_dl.experiments.space import Space, find_space, read_space, shipped_spaces
from thyroid_dl.experiments.storage import JOURNAL, SQLITE, public_name
from thyroid_dl.io.files import read_json, write_json
from thyroid_dl.runs.folder import SWEEP, SWEEP_BASE, damage_named, read_config, refuse_newer_format
from thyroid_dl.runs.migrations import migrate_values
from thyroid_dl.runs.output import write_config
from thyroid_dl.runs.trust import refuse_foreign_code
from thyroid_dl.runs.unchanged import Contents, Recipe, require_same
from thyroid_dl.training.stored_config import as_stored, compose_training, retyped

SWEEP_VERSION = 2
OWN_KEYS = ("sweep", "trials", "workers", "storage", "study", "prune", "keep_weights")

_VARIABLE = (*RECIPE_GROUPS, "logger", "seed", "data.batch_size", "data.synthetic_share")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepPlan:
    """`storage` is a file in the folder, an absolute path, or a URL without its password.

    `folder_id` tells the sweep's folder from others that share the storage.
    """

    base: Config
    space: Space
    trials: int
    prune: bool
    storage: str
    study: str
    folder_id: str
    cases: Contents
    keep_weights: int | None = None
    objects: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def new(cls, own: Config, typed: Overrides) -> "SweepPlan":
        """Without its cases, which need the data."""
        overrides = typed.without(*OWN_KEYS)
        path = find_space(own["sweep"] or _space_of_the_model(overrides), overrides.config_dir)
        space = _without_pinned(read_space(path), overrides)
        base = _base(space, overrides, path)
        # SQLite's locks do not hold across machines.
        default = JOURNAL if own["launcher"]["executor"] == "slurm" else SQLITE
        storage = public_name(own["storage"]) if own["storage"] else default
        names = storage, own["study"] or space.name, uuid.uuid4().hex
        plan = cls(base, space, own["trials"], own["prune"], *names, {}, own["keep_weights"], typed.objects)
        return plan._checked(overrides, path)

    @classmethod
    def resumed(cls, folder: Path, own: Config, typed: Overrides) -> "SweepPlan":
        """The folder's plan. Only the counts, and where things are, may be typed anew."""
        plan = replace(cls._read(folder, own["trust"]), objects=typed.objects)
        overrides = typed.without(*OWN_KEYS)
        if own["sweep"]:
            path = find_space(own["sweep"], overrides.config_dir)
            space = _without_pinned(read_space(path), overrides)
            again = replace(plan, space=space)._checked(overrides, path)
            refusal = f"{folder} began with another space. Leave out sweep="
            require_same(Recipe(plan._in_todays_keys(plan.space.varied)), Recipe(again.space.varied), refusal)
        if {"model", "experiment"} & set(overrides.keys):  # The whole command is typed again.
            overrides = _with_fixed(plan._in_todays_keys(plan.space.fixed), overrides)
        base = as_stored(retyped(plan.base, overrides, folder / SWEEP_BASE))
        is_moved = own["storage"] and public_name(own["storage"]) != plan.storage
        if is_moved or own["study"] not in (None, plan.study):
            raise InputError(
                f"{folder} keeps its trials in the study {plan.study} at {plan.storage}. Name no other."
            )
        counts = {key: own[key] for key in ("trials", "prune", "keep_weights") if key in typed.keys}
        return replace(plan, base=base, **counts)

    def config_with(self, values: dict[str, Any]) -> Config:
        """A trial's config."""
        if self.space.has_old_keys:  # They were checked when it began, by the rules of that release.
            config = copy.deepcopy(self.base)
            for key, value in self._in_todays_keys(values).items():
                set_key(config, key, value)
            return config
        literal = {f"+{key}": self.space.option(key, value) for key, value in values.items()}
        return as_stored(compose("train", Overrides(literal=literal, objects=self.objects), self.base))

    def with_data(self, data: DataModule, folder: Path) -> "SweepPlan":
        if not self.cases:
            return replace(self, cases=data.contents())
        refusal = (
            f"The data in {data.source.root} have changed since {folder} began. Restore them, or start anew"
        )
        require_same(Recipe({}, self.cases), Recipe({}, data.contents()), refusal)
        return self

    def identity(self) -> dict[str, Any]:
        """What all the workers of a study must agree on. It names no case and no path."""
        digest = hashlib.sha256(json.dumps(self.cases, sort_keys=True).encode()).hexdigest()[:16]
        settings = Recipe.of(self.base).settings
        fixed = {key: value for key, value in settings.items() if not key.endswith(("init", ".weights"))}
        return fixed | self._in_todays_keys(self.space.varied) | {"the data's digest": digest}

    def write(self, folder: Path) -> None:
        write_config(folder, self.base, SWEEP_BASE)
        rest = {key: value for key, value in vars(self).items() if key not in ("base", "objects")}
        write_json(folder / SWEEP, {"format_version": SWEEP_VERSION} | rest | {"space": vars(self.space)})

    @classmethod
    def _read(cls, folder: Path, trust: bool) -> "SweepPlan":
        if not (folder / SWEEP).is_file():
            raise InputError(
                f"resume: {folder} is not a sweep's folder: it has no {SWEEP}. Start it with output=."
            )
        content = read_json(folder / SWEEP)
        with damage_named(folder / SWEEP, "is damaged"):
            version = content.pop("format_version")
            refuse_newer_format(version, SWEEP_VERSION, folder)
            space = Space(**{"has_old_keys": version == 1} | content["space"])
            for key, spec in space.varied.items():
                _require_variable(key, spec, folder / SWEEP)
            if not trust:
                refuse_foreign_code({"loss": space.named_classes()}, folder / SWEEP, to_train=True)
            return cls(**content | {"base": read_config(folder / SWEEP_BASE, trust), "space": space})

    def _in_todays_keys(self, values: dict[str, Any]) -> dict[str, Any]:
        """A study of format 1 keeps its names for them, since the sampler learns from its trials by name."""
        return migrate_values(values, self.base) if self.space.has_old_keys else values

    def _checked(self, overrides: Overrides, path: Path) -> "SweepPlan":
        """Each choice, and both ends of each range, must take effect beside the other keys."""
        known, space = dict(flatten(self.base)), self.space
        for key, spec in space.varied.items():
            _require_variable(key, spec, path)
            if below := [one for one in (*overrides.keys, *space.fixed) if one.startswith(f"{key}.")]:
                raise InputError(f"{path}: each choice of {key} would replace {below[0]}. Vary that too.")
        try:
            space = space.with_fractions(known).with_options(partial(self._option, overrides))
            plan = replace(self, space=space)
            for values in space.samples():
                plan.config_with(values)
        except InputError as error:
            # A shipped space is for its model's own recipe, and the command may have chosen other parts.
            if not (isinstance(error, KeyNotTaken) and path in shipped_spaces().values()):
                raise InputError(f"{path}: {error}") from error
            varied = {key: spec for key, spec in space.varied.items() if not is_below(key, error.key)}
            if not varied or varied == space.varied:
                raise InputError(f"{path}: {error}") from error
            log.info("The sweep does not vary %s, which this recipe does not use.", error.key)
            return replace(self, space=replace(space, varied=varied))._checked(overrides, path)
        return plan

    def _option(self, overrides: Overrides, group: str, name: str) -> Config:
        choice = Overrides((f"{group}={name}",), config_dir=overrides.config_dir)
        return compose("train", choice, self.base)[group]


def _space_of_the_model(overrides: Overrides) -> str:
    model = compose_training(overrides)["model"]["name"]
    family = [space for space in shipped_spaces() if model == space or model.startswith(f"{space}_")]
    return max(family, key=len, default=model)


def _base(space: Space, overrides: Overrides, path: Path) -> Config:
    if not space.varied:
        raise InputError(f"The command sets every key that {path} varies. Leave some out.")
    try:
        return as_stored(compose_training(_with_fixed(space.fixed, overrides)))
    except InputError as error:
        if any(key in str(error) for key in space.fixed if "." in key and key not in overrides.keys):
            raise InputError(f"{path}: {error}") from error
        raise


def _without_pinned(space: Space, overrides: Overrides) -> Space:
    """A key that the command sets stays as it was set."""
    pinned = {*overrides.keys, *overrides.objects}
    return replace(space, varied={key: spec for key, spec in space.varied.items() if key not in pinned})


def _with_fixed(fixed: dict[str, Any], overrides: Overrides) -> Overrides:
    """The space's own settings, under the command's. A stored or a paper's recipe names its own model."""
    typed = {*overrides.keys, *overrides.objects}
    if {"config", "init"} & typed or any("=paper/" in item for item in overrides.for_hydra):
        typed.add("model")
    items = []
    for key, value in fixed.items():
        if key not in typed:
            plus = "+" if "." in key else ""
            items.append(f"{plus}{key}={value if isinstance(value, str) else json.dumps(value)}")
    own = Overrides.parse(items)
    return replace(overrides.after(*own.for_hydra), literal=own.literal | overrides.literal)


def _require_variable(key: str, spec: Any, path: Path) -> None:
    has_classes = "_target_" in key or (isinstance(spec, list) and any(map(is_spec, spec)))
    if "/" in key or key in ("model", "trainer") or (has_classes and not is_below(key, *PARTS)):
        raise InputError(f"{path}: {key} is a choice of a whole model or network. Run a sweep for each.")
    if not is_below(key, *_VARIABLE):
        raise InputError(
            f"{path}: trials that differ in {key} could not be compared. Vary {', '.join(_VARIABLE)} or "
            "the keys below them."
        )
