"""Segmentation: a label map for each scan, scored against masks, boxes and known absence."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from thyroid_dl.config.instantiation import model_labels
from thyroid_dl.config.keys import Config
from thyroid_dl.data.module import DataModule
from thyroid_dl.evaluation.evaluation import Evaluation
from thyroid_dl.evaluation.headlines import DICE
from thyroid_dl.inference.evaluator import SegmentationEvaluator, require_common_label
from thyroid_dl.inference.predictors import PredictorByCase
from thyroid_dl.inference.scored_sets import OUT_OF_FOLD, ScoredSet, by_set
from thyroid_dl.io.files import read_json
from thyroid_dl.models.model import Model
from thyroid_dl.reports.evaluation import prediction_overlay
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import HISTORY, RunRecord
from thyroid_dl.tasks.task import (
    VAL_SCORE,
    Task,
    Tracker,
    open_ensemble,
    require_marks,
    run_result,
    with_folds,
    with_val_score,
)

_MOST_OVERLAYS = 24


class SegmentationTask(Task):
    def require_learnable(self, kind: type[Model], config: Config, data: DataModule) -> None:
        labels = model_labels(config["model"], data.labels)
        names = data.labels.match(labels)
        if kind.learns:
            data.require_annotated(labels.names)
            require_marks(data)
        for one in by_set(data, "val", data.cases("val")):
            require_common_label(one, names)

    def score_val(self, record: RunRecord, model: Any, data: DataModule, tracker: Tracker) -> Result:
        evaluator = self.evaluator(data, by_set(data, "val", data.cases("val")), record.config)
        with tempfile.TemporaryDirectory() as folder:
            masks = Path(folder)
            evaluation = evaluator.score(record.config["model"]["name"], evaluator.predictor(model), masks)
            if DICE.key in evaluation.cases:
                ranked = evaluation.cases.dropna(subset=DICE.key).sort_values(DICE.key)
                tracker.log_overlays(
                    ranked.iloc[:: len(ranked) // _MOST_OVERLAYS + 1],
                    lambda case, label, with_scan: prediction_overlay(
                        evaluator.load(case), masks, label, with_scan
                    ),
                )
            tracker.log_headlines(evaluation)
            return _finish(record, evaluator, evaluation, masks)

    def score_out_of_fold(
        self, record: RunRecord, data: DataModule, folds: Mapping[str, int], network: nn.Module | None
    ) -> Result:
        sets = by_set(data, OUT_OF_FOLD, [case for case in data.split_cases if case.name in folds])
        evaluator = self.evaluator(data, sets, record.config)
        members = [evaluator.predictor(member) for member in open_ensemble(record, network).members]
        predictor = PredictorByCase({case: members[fold] for case, fold in folds.items()})
        with tempfile.TemporaryDirectory() as masks:
            evaluation = evaluator.score(record.config["model"]["name"], predictor, Path(masks))
            return _finish(record, evaluator, with_folds(evaluation, folds), Path(masks))

    def monitored_value(self, folder: Path) -> float:
        metrics = read_json(folder / "metrics.json")
        if VAL_SCORE in metrics:
            return metrics[VAL_SCORE]
        means = [scores[DICE.key]["mean"] for scores in metrics["labels"].values()]  # Up to 0.3.0.
        return float(pd.Series(means, dtype=float).mean())

    def evaluator(self, data: DataModule, sets: Sequence[ScoredSet], config: Config) -> SegmentationEvaluator:
        return SegmentationEvaluator(data, sets, config)


def _finish(
    record: RunRecord, evaluator: SegmentationEvaluator, evaluation: Evaluation, masks: Path
) -> Result:
    evaluation = evaluator.write(with_val_score(evaluation), record.path, masks, record.path / HISTORY)
    return run_result(record, evaluator.summarise(evaluation), evaluation.metrics, evaluation.cases)
