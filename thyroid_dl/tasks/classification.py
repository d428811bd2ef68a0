"""Classification: a probability of each class for each nodule, ranked by AUC."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from torch import nn

from thyroid_dl.config.groups import chosen
from thyroid_dl.config.keys import Config
from thyroid_dl.core.labels import Labels
from thyroid_dl.data.classes import outline_of
from thyroid_dl.data.module import DataModule
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.classification.calibration import Calibration
from thyroid_dl.evaluation.evaluation import Evaluation
from thyroid_dl.inference.scored_sets import OUT_OF_FOLD, ScoredSet, by_set
from thyroid_dl.models.classification.classifier import Classifier
from thyroid_dl.models.model import Model
from thyroid_dl.result import Result
from thyroid_dl.runs.folder import HISTORY, RunRecord
from thyroid_dl.tasks.task import Task, Tracker, open_ensemble, run_result, with_folds, with_val_score

if TYPE_CHECKING:
    from thyroid_dl.inference.classifying.classification_evaluator import ClassificationEvaluator

_OF_SEGMENTERS = ("tolerance_mm", "tolerance_px", "partition_metrics", "prediction_labels")


class ClassificationTask(Task):
    def labels(self, spec: Config, data: DataModule) -> Labels:
        if spec.get("labels") is not None:
            raise InputError(
                "model.labels is for segmenters. Choose a classifier's classes with data.classes."
            )
        return data.classes

    def require_learnable(self, kind: type[Model], config: Config, data: DataModule) -> None:
        train = {name for case in data.cases("train") for name in case.classes}
        if lacking := [name for name in data.classes.names if name not in train]:
            raise InputError(
                f"No training case in {data.source.root} has the class {lacking[0]}, so it cannot be learnt"
                + (": train has only one class" if len(train) == 1 else "")
                + ". Add such subjects to train, or choose the classes with data.classes."
            )
        if config["folds"]:
            return
        val = [
            {name for case in own for name in case.classes}
            for _, own in data.by_set(data.required_cases("val"))
        ]
        if max(map(len, val)) < 2:
            part = "val" if config.get("fold") is None else f"fold {config['fold']}"
            present = ", ".join(sorted(set().union(*val))) or "none"
            raise InputError(
                f"In {data.source.root}, {part} has only one class ({present}), so it has no AUC. "
                "Place subjects of another class there, or use fewer folds or more subjects."
            )

    def prepare(self, model: Classifier, data: DataModule, config: Config, folder: Path | None) -> None:
        outlines = {outline_of(case, data.labels) for case in data.cases("train") if case.classes}
        # What is learnt from generated crops is for crops around real nodules.
        is_of_crops = data.origin and data.origin.crops
        model.outline = outlines.pop() if len(outlines) == 1 and not is_of_crops else "box"
        model.target = data.target_name
        if folder:
            model.write_run_files(folder)

    def score_val(self, record: RunRecord, model: Classifier, data: DataModule, tracker: Tracker) -> Result:
        evaluator = self.evaluator(data, _with_nodules(data, "val", data.cases("val")), record.config)
        logits = {one: evaluator.logits(one, model) for one in evaluator.sets}
        # A fold is scored on its val split, so a threshold that was chosen there would flatter it.
        if not record.is_fold:
            _calibrate(record, model, evaluator, [own for own, _ in logits.values()])
        evaluation = evaluator.score_logits(record.config["model"]["name"], model, logits, model.calibration)
        tracker.log_headlines(evaluation)
        return _finish(record, evaluator, evaluation, model)

    def score_out_of_fold(
        self, record: RunRecord, data: DataModule, folds: Mapping[str, int], network: nn.Module | None
    ) -> Result:
        sets = _with_nodules(data, OUT_OF_FOLD, [case for case in data.split_cases if case.name in folds])
        evaluator = self.evaluator(data, sets, record.config)
        ensemble = open_ensemble(record, network)
        logits = {}
        for one in sets:
            fold_of_row = evaluator.nodule_table(one)["case"].map(folds).to_numpy()
            own = np.zeros((len(fold_of_row), len(ensemble.labels)))
            for fold, member in enumerate(ensemble.members):
                cases = [case for case in one.cases if folds[case.name] == fold]
                own[fold_of_row == fold] = evaluator.logits(one, member, cases)[0]
            logits[one] = own, None
        _calibrate(record, ensemble, evaluator, [own for own, _ in logits.values()])
        evaluation = evaluator.score_logits(record.config["model"]["name"], ensemble, logits, Calibration())
        return _finish(record, evaluator, with_folds(evaluation, folds), None)

    def evaluator(
        self, data: DataModule, sets: Sequence[ScoredSet], config: Config
    ) -> "ClassificationEvaluator":
        defaults = chosen("evaluate")
        if typed := [key for key in _OF_SEGMENTERS if config.get(key, defaults[key]) != defaults[key]]:
            raise InputError(f"{typed[0]} is for scoring masks, and would do nothing here. Leave it out.")
        # Its baselines import scikit-learn and numba, which no other task needs.
        from thyroid_dl.inference.classifying.classification_evaluator import ClassificationEvaluator

        return ClassificationEvaluator(data, sets, config)


def _with_nodules(data: DataModule, split: str, cases: Sequence[Any]) -> list[ScoredSet]:
    return [one for one in by_set(data, split, cases) if any(case.classes for case in one.cases)]


def _calibrate(
    record: RunRecord, model: Classifier, evaluator: "ClassificationEvaluator", logits: list[np.ndarray]
) -> None:
    classes = pd.concat([evaluator.nodule_table(one)["class"] for one in evaluator.sets])
    model.calibration = Calibration.fit(
        np.concatenate(logits), classes.map(model.labels.names.index).to_numpy(int)
    )
    model.write_run_files(record.path)


def _finish(
    record: RunRecord, evaluator: "ClassificationEvaluator", evaluation: Evaluation, model: Classifier | None
) -> Result:
    evaluation = with_val_score(evaluation)
    evaluator.write(evaluation, record.path, model, record.path / HISTORY, with_figures=False)
    return run_result(record, evaluator.summarise(evaluation), evaluation.metrics, evaluation.cases)
