"""What training, hyperparameter sweeps and `compare` ask of any task."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from pytorch_lightning import Callback
from torch import nn

from thyroid_dl.config.instantiation import model_labels
from thyroid_dl.config.keys import Config
from thyroid_dl.core.labels import Labels
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.comparison import Comparison
from thyroid_dl.evaluation.evaluation import Evaluation, SectionKey
from thyroid_dl.inference.loading import open_run
from thyroid_dl.inference.scored_sets import ScoredSet
from thyroid_dl.io.files import read_json, without_nan
from thyroid_dl.models.model import Model
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import Run, RunRecord

VAL_SCORE = "val_score"


@dataclass(frozen=True)
class Tracker:
    """Sends images and final scores to those of a run's loggers that are wandb's, often none."""

    loggers: Sequence[Any]

    def log_image(self, name: str, path: Path) -> None:
        for logger in self.loggers:
            logger.log_image(name, [str(path)])

    def log_overlays(self, scores: pd.DataFrame, draw: Callable[[str, str, bool], np.ndarray]) -> None:
        """A table of `label` and `dice`, with the image of `draw(case, label, with_scan)`."""
        for logger in self.loggers:
            import wandb

            rows = []
            for index, (case, label, dice) in enumerate(scores[["case", "label", "dice"]].to_numpy()):
                image = wandb.Image(draw(case, label, logger.scans), caption=f"{label}: Dice {dice:.3f}")
                rows.append([case if logger.scans else str(index), label, dice, image])
            # Logged as images first, so that the run's own folder holds them and not only wandb's cache.
            logger.experiment.log({"overlay_images": [row[-1] for row in rows]})
            logger.experiment.log({"overlays": wandb.Table(["case", "label", "dice", "overlay"], rows)})

    def log_result(self, scores: dict[str, Any]) -> None:
        for logger in self.loggers:
            logger.experiment.summary.update(scores)

    def log_headlines(self, evaluation: Evaluation) -> None:
        for names, section in evaluation.sections.items():
            metric = section.headline.key
            self.log_result({"/".join(filter(None, (metric, *names))): section.scores[metric]["mean"]})


class Evaluator(Protocol):
    """Scores methods on chosen cases. Each `evaluate_...` method fills a folder with scores and a report."""

    @property
    def data(self) -> DataModule: ...

    @property
    def sets(self) -> Sequence[ScoredSet]: ...

    def evaluate_run(self, name: str, run: Run, folder: Path) -> Evaluation: ...

    def evaluate_model(self, name: str, spec: Config, folder: Path) -> Evaluation:
        """A model that needs no training: one that learns nothing, or a trivial baseline."""

    def evaluate_predictions(self, name: str, predictions: Path, folder: Path) -> Evaluation: ...

    def trivial_baselines(
        self, given: Sequence[Config], evaluations: Sequence[Evaluation]
    ) -> dict[str, Config]:
        """By name, the models that must stand beside these evaluations, but for those `given`."""

    def summarise(self, evaluation: Evaluation) -> str: ...

    def illustrate(self, comparison: Comparison, key: SectionKey) -> Mapping[str, Any]:
        """The plots and example cases of one section of a comparison's report."""


class Task(ABC):
    """The steps of training and scoring that depend on what is predicted, in their order."""

    score_key = VAL_SCORE  # Where metrics.json has the monitored metric.

    def labels(self, spec: Config, data: DataModule) -> Labels:
        """What a model with this config learns of these data."""
        return model_labels(spec, data.labels)

    @abstractmethod
    def require_learnable(self, kind: type[Model], config: Config, data: DataModule) -> None:
        """Refuse a training from which this kind of model could learn nothing."""

    def prepare(self, model: Any, data: DataModule, config: Config, folder: Path | None) -> None:  # noqa: B027
        """Give a fresh model what it needs of the data. With a run folder, store that there too."""

    def callbacks(self, folder: Path, tracker: Tracker) -> list[Callback]:
        return []

    @abstractmethod
    def score_val(self, record: RunRecord, model: Any, data: DataModule, tracker: Tracker) -> Result:
        """Score the best weights and write the report. metrics.json comes last, and finishes the run."""

    def score_out_of_fold(
        self, record: RunRecord, data: DataModule, folds: Mapping[str, int], network: nn.Module | None
    ) -> Result:
        """Finish an ensemble's run. `folds` gives each case's fold by its name."""
        raise NotImplementedError

    def monitored_value(self, folder: Path) -> float:
        """The monitored metric of a finished run, or NaN."""
        score = read_json(folder / "metrics.json")[self.score_key]
        return math.nan if score is None else score

    def require_scorable(self, name: str) -> None:  # noqa: B027
        """Refuse, before any data are read, a method that `evaluate` and `compare` cannot score."""

    def evaluator(self, data: DataModule, sets: Sequence[ScoredSet], config: Config) -> Evaluator:
        raise NotImplementedError


def require_marks(data: DataModule) -> None:
    if not data.has_marked(data.cases("train")):
        raise InputError(
            f"Every training mask in {data.source.root} is empty, so there is only one class and "
            "nothing to learn. Check the masks and data.labels with `thyroid-dl inspect`."
        )


def open_ensemble(record: RunRecord, network: nn.Module | None) -> Any:
    opening = {"trust": True, "unfinished": True, "device": record.config["trainer"]["accelerator"]}
    return open_run(record.path, opening, network).model


def with_folds(evaluation: Evaluation, folds: Mapping[str, int]) -> Evaluation:
    """With each case's fold, and each fold's headline scores."""
    evaluation = replace(evaluation, cases=evaluation.cases.assign(fold=evaluation.cases["case"].map(folds)))
    for (name, label), section in evaluation.sections.items():
        by_fold = [section.headline.statistic.value(rows) for _, rows in section.rows.groupby("fold")]
        evaluation.sets[name].setdefault(f"{section.headline.key}_by_fold", {})[label] = by_fold
    return evaluation


def with_val_score(evaluation: Evaluation) -> Evaluation:
    sections = evaluation.sections.values()
    merits = pd.Series([one.headline.merit(one.scores[one.headline.key]["mean"]) for one in sections])
    return replace(evaluation, metrics=evaluation.metrics | {VAL_SCORE: float(merits.mean())})


def run_result(record: RunRecord, summary: str, metrics: Config, cases: pd.DataFrame | None = None) -> Result:
    where = f"Run: {record.path}\nReport: {record.path / 'report.html'}"
    return Result(record.path, f"{summary}\n{where}", without_nan(metrics), cases)
