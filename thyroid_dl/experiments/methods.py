"""The methods of a comparison: which they are, what they are called, and how each is scored."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from thyroid_dl.config.instantiation import locate, model_labels
from thyroid_dl.config.keys import RECIPE_GROUPS, Config
from thyroid_dl.config.methods import compose_models
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError, nearest
from thyroid_dl.evaluation.evaluation import Evaluation
from thyroid_dl.inference.loading import open_run
from thyroid_dl.models.model import Model
from thyroid_dl.runs.folder import RECORD, RunRecord, is_finished, read_record
from thyroid_dl.runs.unchanged import Recipe, differences
from thyroid_dl.tasks.task import Evaluator
from thyroid_dl.training.plan import Training
from thyroid_dl.training.runner import run_unless_finished

RUN = "run"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """One thing to score: a `recipe` (train's config), a finished `run`, or a folder of `predictions`.

    Attributes:
        typed: The training keys that the user gave.
        without: The set of the mix that its training leaves out.
        family: The name that it shares with the same model without other sets.
    """

    name: str
    recipe: Config | None = None
    run: RunRecord | None = None
    predictions: Path | None = None
    seed_folder: str = ""
    typed: tuple[str, ...] = ()
    without: str | None = None
    family: str | None = None

    @property
    def folder(self) -> Path:
        return Path(self.name, self.seed_folder)

    @property
    def model(self) -> Config | None:
        config = self.run.config if self.run else self.recipe
        return None if config is None else config["model"]

    @property
    def kind(self) -> type[Model] | None:
        return None if self.model is None else locate(self.model, "model")

    @property
    def is_trivial(self) -> bool:
        return getattr(self.kind, "is_floor", False)

    @property
    def needs_fitting(self) -> bool:
        return self.recipe is not None and locate(self.recipe["model"], "model").learns

    @property
    def needs_training(self) -> bool:
        """The evaluator fits the trivial baselines itself."""
        return self.needs_fitting and not self.is_trivial

    def identity(self) -> Config:
        """What decides its scores, beyond what all the methods share, to tell whether earlier ones hold."""
        if self.recipe is not None and self.needs_training:
            data = self.recipe["data"]
            mixture = {key: data[key] for key in ("synthetic", "synthetic_share") if data["synthetic"]}
            return (
                {key: self.recipe[key] for key in RECIPE_GROUPS}
                | {"batch_size": data["batch_size"]}
                | mixture
            )
        if self.recipe is not None:
            return {"model": self.model}
        if self.run is not None:
            digest = hashlib.sha256()
            for path in filter(Path.is_file, self.run.weight_files()):
                digest.update(path.read_bytes())
            return {"model": self.model, "weights": digest.hexdigest()}
        return {"predictions": str(self.predictions)}

    def train(self, run: Path, data: DataModule) -> None:
        """Unless it is finished. One that was begun goes on as it began, though defaults may have changed."""
        assert self.recipe is not None
        recipe = self.recipe
        if (run / RECORD).exists():
            begun = read_record(run, trust=True).config
            recipe = recipe | {key: begun[key] for key in RECIPE_GROUPS}
            recipe["data"] = recipe["data"] | {"batch_size": begun["data"]["batch_size"]}
        if self.without:
            left_out = [*as_list(recipe["data"]["without"]), self.without]
            recipe = recipe | {"data": recipe["data"] | {"without": left_out}}
            data = data.without_sets([self.without])
        run_unless_finished(Training(run, recipe, data))

    def evaluate(self, evaluator: Evaluator, config: Config, folder: Path) -> Evaluation:
        """Into `folder`, where it is first trained if it has to be."""
        if self.predictions is not None:
            return evaluator.evaluate_predictions(self.name, self.predictions, folder)
        if self.run is not None:
            return evaluator.evaluate_run(self.name, open_run(self.run.path, config), folder)
        assert self.recipe is not None
        if not self.needs_training:
            return evaluator.evaluate_model(self.name, self.recipe["model"], folder)
        self.train(folder / RUN, evaluator.data)
        # The config is the one that the user has just asked for, so whatever it names may run.
        return evaluator.evaluate_run(self.name, open_run(folder / RUN, config | {"trust": True}), folder)


def as_list(value: object) -> list[str]:
    if value is None:
        return []
    return list(map(str, value)) if isinstance(value, list) else [str(value)]


def named_models(overrides: Overrides, config: Config) -> list[Method]:
    """A method for each of `models`, on the comparison's data and seed."""
    recipes = compose_models(as_list(config["models"]), overrides)
    typed = tuple(key.replace("/", ".") for key in overrides.keys)
    return [
        Method(name.replace("/", "_"), on_shared_data(recipe, config), typed=typed)
        for name, recipe in recipes.items()
    ]


def on_shared_data(recipe: Config, config: Config) -> Config:
    data = config["data"] | {"batch_size": recipe["data"]["batch_size"]}
    return recipe | {"seed": config["seed"], "data": data}


def over_seeds(models: Sequence[Method], count: int) -> list[Method]:
    """Each model that is trained, once for each of `count` seeds from its own."""
    methods = []
    for model in models:
        if count == 1 or model.recipe is None or not model.needs_training:
            methods.append(model)
            continue
        for seed in range(model.recipe["seed"], model.recipe["seed"] + count):
            methods.append(replace(model, recipe=model.recipe | {"seed": seed}, seed_folder=f"seed{seed}"))
    return methods


def without_each_set(models: Sequence[Method], data: DataModule, leave_out: object) -> list[Method]:
    """Each model that is trained, once without each set that `leave_out` names, or without every set."""
    if len(data.set_names) < 2:
        raise InputError("leave_out needs two sets or more. Add data=mix data.root=FILE.")
    if not any(model.needs_training for model in models):
        raise InputError("leave_out needs a model to train without each set. Add 'models=[thyroid_unet]'.")
    names = data.set_names if leave_out is True else list(dict.fromkeys(as_list(leave_out)))
    if unknown := [name for name in names if name not in data.set_names]:
        raise InputError(
            f"leave_out: there is no set called {unknown[0]}. {nearest(unknown[0], data.set_names)}"
        )
    methods = [model for model in models if not model.needs_training]
    for model in (model for model in models if model.needs_training):
        methods += [method for name in names if (method := _without(model, name, data))]
    if not any(method.without for method in methods):
        raise InputError("leave_out: no set has a label that the other sets teach. Add one that has.")
    return methods


def _without(model: Method, name: str, data: DataModule) -> Method | None:
    """It learns the labels that the other sets teach. None if the set could test none of them."""
    assert model.recipe is not None
    spec, others = model.recipe["model"], [case for case in data.cases("train") if case.dataset != name]
    labels = [] if locate(spec, "model").needs_classes else model_labels(spec, data.labels).names
    taught = [label for label in labels if any(case.annotation(label) in ("mask", "box") for case in others)]
    if labels and not any(
        case.annotation(label) for case in data.only_set(name).listed_cases for label in taught
    ):
        log.warning("%s is not trained without %s, since no other set teaches its labels.", model.name, name)
        return None
    recipe = model.recipe if taught == labels else model.recipe | {"model": spec | {"labels": taught}}
    return replace(
        model, name=_plain(f"{model.name}-without-{name}"), recipe=recipe, without=name, family=model.name
    )


def with_runs_and_predictions(
    models: Sequence[Method], runs: Sequence[RunRecord], predictions: Sequence[Path]
) -> list[Method]:
    """Add runs and folders under names of their own. Runs that differ by nothing but the seed share one."""
    methods, groups = list(models), _seed_groups(runs)
    model_names = [group[0].config["model"]["name"] for group in groups]
    for name, group in zip(model_names, groups, strict=True):
        seeds = [run.config["seed"] for run in group]
        if len(set(seeds)) < len(seeds):
            twins = " and ".join(str(run.path) for run in group if seeds.count(run.config["seed"]) > 1)
            raise InputError(f"{twins} have the same settings and seed, so they would count twice. Give one.")
        is_shared = model_names.count(name) > 1 or any(method.name == name for method in methods)
        name = free_name(f"{name}-{group[0].path.name}" if is_shared else name, methods)
        for run in group:
            seed_folder = f"seed{int(run.config['seed'])}" if len(group) > 1 else ""
            methods.append(Method(name, run=run, seed_folder=seed_folder))
    for folder in dict.fromkeys(predictions):
        is_generic = folder.name.lower() in ("masks", "predictions") and len(predictions) > 1
        methods.append(
            Method(free_name(folder.parent.name if is_generic else folder.name, methods), predictions=folder)
        )
    return methods


def _seed_groups(runs: Sequence[RunRecord]) -> list[list[RunRecord]]:
    groups: list[list[RunRecord]] = []
    for run in {run.path.resolve(): run for run in runs}.values():
        if group := next((group for group in groups if _differ_only_by_seed(group[0], run)), None):
            group.append(run)
        else:
            groups.append([run])
    return groups


def _differ_only_by_seed(first: RunRecord, second: RunRecord) -> bool:
    # A config may have been edited since its run began, and an unfinished run has had less training.
    before, now = (Recipe.of(run.config, run.cases) for run in (first, second))
    states = [
        (is_finished(run.path), run.config.get("fold"), [seen.pictures for seen in run.seen])
        for run in (first, second)
    ]
    return not differences(before, now, ignoring=("seed",)) and states[0] == states[1]


def free_name(wanted: str, methods: Sequence[Method]) -> str:
    """A name that no other method has, and that is one plain folder name whatever a run's config says."""
    name, taken = _plain(wanted), {method.name.casefold() for method in methods}
    candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 3))]
    return next(candidate for candidate in candidates if candidate.casefold() not in taken)


def _plain(name: str) -> str:
    return str(name).replace("/", "_").replace("\\", "_").replace(".", "_") or "method"
