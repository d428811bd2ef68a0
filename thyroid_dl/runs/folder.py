"""A run folder: everything that a trained model is, in files that can be moved."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from torch import nn

from thyroid_dl.config.composition import compose
from thyroid_dl.config.instantiation import build_model, without_starting_weights
from thyroid_dl.config.keys import Config
from thyroid_dl.config.objects import require_objects
from thyroid_dl.config.overrides import Overrides
from thyroid_dl.core.labels import Labels
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.splitting.provenance import SeenData
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.generative.patients import PATIENTS
from thyroid_dl.io.files import read_json, read_text, write_json
from thyroid_dl.io.images import to_unit_range
from thyroid_dl.io.scans import read_scan
from thyroid_dl.models.classification.classifier import CLASSIFIER, Classifier, ClassifierEnsemble
from thyroid_dl.models.model import Model
from thyroid_dl.models.segmentation.ensemble import Ensemble
from thyroid_dl.models.segmentation.segmenter import Segmenter
from thyroid_dl.runs.builtin import resolve
from thyroid_dl.runs.migrations import migrate_checkpoint, migrate_config, migrate_record, refuse_newer_format
from thyroid_dl.runs.sharing import set_names_aside, with_names
from thyroid_dl.runs.trust import refuse_foreign_code
from thyroid_dl.runs.unchanged import Contents, Recipe

FORMAT_VERSION = 3
BEST = Path("checkpoints/best.ckpt")
LAST = Path("checkpoints/last.ckpt")
CONFIG = "config.yaml"
RECORD = "run.json"
HISTORY = "history.csv"
SWEEP = "sweep.json"
SWEEP_BASE = "base.yaml"

_USES = {
    "segmentation": ("segments images", "Give it as run=."),
    "classification": ("classifies nodules", "Give it as classifier=, beside a segmenter's run=."),
    "generation": ("draws images", "Use it with `thyroid-dl generate`."),
}
_ENSEMBLES: dict[str, Any] = {"segmentation": Ensemble, "classification": ClassifierEnsemble}
_PACKAGES = (
    "thyroid-dl",
    "torch",
    "pytorch-lightning",
    "monai",
    "timm",
    "albumentations",
    "scikit-learn",
    "numpy",
)


@dataclass(frozen=True)
class RunRecord:
    """What a run's config.yaml and run.json say.

    Attributes:
        seen: Its own data set, and then those inherited through `init=` and generated images.
        members: An ensemble's run folders, below its own.
        settings: What it began with, to refuse a resumption with others.
        cases: Likewise, of the data.
    """

    path: Path
    config: Config
    labels: Labels
    seen: list[SeenData]
    members: list[str]
    settings: dict[str, Any] | None
    cases: Contents | None

    @property
    def is_fold(self) -> bool:
        return self.config.get("fold") is not None

    @property
    def recipe(self) -> Recipe:
        """Format 1 lists neither settings nor cases, so its config and its images stand in."""
        images = {digest: {"picture": digest, **one} for digest, one in self.seen[0].pictures.items()}
        return Recipe(self.settings or Recipe.of(self.config).settings, self.cases or images)

    @property
    def saw_only_phantom(self) -> bool:
        """Whether it was fitted, and on nothing but the phantom, through `init=` and generated images too."""
        return {seen.population for seen in self.seen if seen.fitted} == {"phantom"}

    def require_finished(self) -> None:
        for folder in [self.path / member for member in self.members] or [self.path]:
            if not is_finished(folder):
                whole = self.path.parents[1] if self.is_fold else self.path
                raise InputError(
                    f"{self.path} has not finished training, so its weights may be far from their best. "
                    f"Go on with `thyroid-dl train resume={whole}`, or use it as it is with unfinished=true."
                )

    def write(self, finished: bool = False) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "finished": finished,
            "versions": {package: version(package) for package in _PACKAGES},
            "seed": self.config["seed"],
            "labels": dict(self.labels.values),
            "members": self.members,
            "seen": [asdict(seen) for seen in self.seen],
            "settings": self.settings,
            "cases": self.cases,
        }
        is_shareable = finished and (self.path / PATIENTS).exists()
        write_json(self.path / RECORD, set_names_aside(self.path, content) if is_shareable else content)
        if is_shareable:  # Its rows are among the record's cases.
            (self.path / "splits.csv").unlink(missing_ok=True)

    @property
    def targets(self) -> list[str]:
        """What it classifies by: nothing, unless it is a classifier."""
        path = self.path / (self.members or [""])[0] / CLASSIFIER
        with damage_named(path, "is damaged"):
            return [str(read_json(path)["target"])] if path.is_file() else []

    def weight_files(self) -> list[Path]:
        return [self.path / member / BEST for member in self.members or [""]]


@dataclass(frozen=True)
class Run(RunRecord):
    """A run with its best weights loaded."""

    model: Model

    @property
    def segmenter(self) -> Segmenter:
        return self._model_for("segmentation", "segments none")

    @property
    def classifier(self) -> Classifier:
        return self._model_for("classification", "classifies none")

    def _model_for(self, task: str, lack: str) -> Any:
        if self.model.task != task:
            does, use = _USES[self.model.task]
            raise InputError(
                f"{self.path} is a run of {self.config['model']['name']}, which {does} and {lack}. {use}"
            )
        return self.model

    def segment(self, picture: str | Path | np.ndarray) -> np.ndarray:
        """The label map of a file, or of an array of grey values `(height, width)`."""
        if not isinstance(picture, np.ndarray):
            return self.segmenter.label_map(read_scan(Path(picture)))
        if picture.ndim != 2:
            raise InputError(f"The array has the shape {picture.shape}. Give grey values as (height, width).")
        return self.segmenter.label_map(Scan(to_unit_range(picture)))


def is_finished(folder: Path) -> bool:
    """Whether a folder's work is done. A run may have been trimmed to the files that predicting needs."""
    if (folder / "metrics.json").exists():
        return True
    if not (folder / RECORD).is_file():
        return False
    content = read_json(folder / RECORD)
    with damage_named(folder / RECORD, "is damaged"):
        members = [folder / name for name in member_folders(len(content.get("members", [])))]
    if content.get("finished") is not None:
        return content["finished"] and all(map(is_finished, members))
    # Formats 1 and 2 do not say. But they kept last.ckpt beside best.ckpt, unless it was trimmed away.
    return all((one / BEST).exists() and not (one / LAST).exists() for one in members or [folder])


@contextmanager
def damage_named(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, yaml.YAMLError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise InputError(f"{path} {what} ({cause}). Copy it again.") from error


def read_config(path: Path, trust: bool) -> Config:
    """A training's resolved config, as a run or a sweep stored it."""
    with damage_named(path, "is damaged, or is no config that train wrote"):
        config = migrate_config(yaml.safe_load(read_text(path)))
        Recipe.of(config)
        without_starting_weights(config["model"])
    if not trust:
        refuse_foreign_code(config, path)
    return config


def read_record(path: Path, trust: bool) -> RunRecord:
    path = resolve(path)
    if not (path / RECORD).is_file():
        raise InputError(f"{path} is not a run folder: it has no {RECORD}. Give the folder that train wrote.")
    content = read_json(path / RECORD)
    with damage_named(path / RECORD, "is damaged"):
        refuse_newer_format(content["format_version"], FORMAT_VERSION, path)
        content = with_names(path, migrate_record(content))
        labels = Labels({name: int(value) for name, value in content["labels"].items()})
        seen = [SeenData(**seen) for seen in content["seen"]]
        if content["members"] != member_folders(len(content["members"])):
            raise ValueError("its members are not its own folds")
        rest = content["members"], content["settings"], content["cases"]
    return RunRecord(path, read_config(path / CONFIG, trust), labels, seen, *rest)


def read_recipe(folder: Path) -> Recipe | None:
    """What the run or the sweep in a folder began with. Nothing that it names is built."""
    if (folder / RECORD).is_file():
        return read_record(folder, trust=True).recipe
    if not (folder / SWEEP).is_file():
        return None
    with damage_named(folder / SWEEP, "is damaged"):
        return Recipe.of(read_config(folder / SWEEP_BASE, trust=True), read_json(folder / SWEEP)["cases"])


def compose_over(command: str, overrides: Overrides, runs: Sequence[RunRecord]) -> Config:
    """The config of a command that scores runs. The first one's real data are its default."""
    if not runs:
        return compose(command, overrides)
    data = runs[0].config["data"] | {"synthetic": None}
    return compose(command, overrides, {"data": data}, runs[0].recipe.images)


def member_folders(folds: int) -> list[str]:
    return [f"folds/{fold}" for fold in range(folds)]


def rebuild_model(record: RunRecord, network: nn.Module | None) -> Model:
    spec = without_starting_weights(record.config["model"])
    require_objects({"model": spec}, [] if network is None else ["network"], record.path)
    model = build_model(spec, record.labels, network)
    model.read_run_files(record.path)
    return model


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(
            f"{path} is missing. If training was stopped, go on with train resume={path.parents[1]}. "
            f"A sweep keeps only its best weights: train config={path.parents[1] / CONFIG} makes the others."
        )
    try:
        return migrate_checkpoint(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # Its kind depends on where the damage is.
        raise InputError(f"{path} is damaged, or holds more than weights. Copy the run again.") from error


def load_best_weights(model: Model, run: Path) -> None:
    try:
        model.load_weights(read_checkpoint(run / BEST))
    except (RuntimeError, KeyError, TypeError) as error:
        raise InputError(
            f"The weights in {run / BEST} do not fit the model. Use the network that it was trained with."
        ) from error
    model.eval()


def load_run(
    path: str | Path, network: nn.Module | None = None, trust: bool = False, unfinished: bool = False
) -> Run:
    record = read_record(Path(path), trust)
    if not unfinished:
        record.require_finished()
    if record.members:
        members = [
            load_run(record.path / name, copy.deepcopy(network), trust, unfinished) for name in record.members
        ]
        ensemble = _ENSEMBLES[members[0].model.task]([member.model for member in members])
        ensemble.read_run_files(record.path)
        return Run(**vars(record), model=ensemble)
    model = rebuild_model(record, network)
    load_best_weights(model, record.path)
    return Run(**vars(record), model=model)
