"""Scoring a classifier on each set, beside that set's trivial baselines, and reporting on it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thyroid_dl.config.keys import Config
from thyroid_dl.core.labels import Labels
from thyroid_dl.data.cases import Case
from thyroid_dl.data.classes import outline_of
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.classification.calibration import Calibration
from thyroid_dl.evaluation.classification.class_scores import (
    summarise_classes,
    summarise_subjects,
    with_predictions,
)
from thyroid_dl.evaluation.comparison import Comparison
from thyroid_dl.evaluation.evaluation import Evaluation, SectionKey
from thyroid_dl.evaluation.metrics.box_detection import match_boxes
from thyroid_dl.evaluation.statistics import summarise
from thyroid_dl.inference.classifying.found_nodules import found_nodules
from thyroid_dl.inference.classifying.trivial_baselines import (
    BASELINES,
    baseline_probabilities,
    has_own_training_cases,
)
from thyroid_dl.inference.loading import override_min_confidence, unfitted_model
from thyroid_dl.inference.scored_sets import ScoredSet, SetEvaluator
from thyroid_dl.models.classification.classifier import Classifier
from thyroid_dl.models.segmentation.segmenter import Segmenter
from thyroid_dl.parallel import map_in_order, progress
from thyroid_dl.reports.classification import (
    illustrate_classifiers,
    summarise_classifier,
    write_classifier_report,
)
from thyroid_dl.runs.folder import HISTORY, Run, RunRecord

_CASES_AT_ONCE = 64


@dataclass(frozen=True)
class Predictions:
    """Of one set's nodules, in their order. `about` joins the set's scores, and `columns` its rows."""

    probabilities: np.ndarray
    calibration: Calibration
    seconds: float | None = None
    about: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ClassificationEvaluator(SetEvaluator):
    _baselines: dict[object, tuple[Predictions, dict[str, Any]]] = field(default_factory=dict)
    _tables: dict[ScoredSet, pd.DataFrame] = field(default_factory=dict)

    def evaluate_run(self, name: str, run: Run, folder: Path) -> Evaluation:
        if self.config.get("min_confidence") is not None:
            raise InputError(f"min_confidence is for a segmenter, and {run.path} classifies. Leave it out.")
        model = run.classifier
        logits = {one: self.logits(one, model) for one in self.sets}
        evaluation = self.score_logits(name, model, logits, model.calibration, [run])
        return self.write(evaluation, folder, model, run.path / HISTORY)

    def evaluate_chain(self, segmenter: Run, classifier: Run, folder: Path) -> Evaluation:
        """The classifier on the nodules that the segmenter finds. Those that it misses count too."""
        finder, model = segmenter.segmenter, classifier.classifier
        override_min_confidence(finder, self.config)
        name = " + ".join(run.config["model"]["name"] for run in (segmenter, classifier))
        evaluation = self.score(
            name, model, lambda one: self._chain(one, finder, model), [classifier, segmenter]
        )
        return self.write(evaluation, folder)

    def evaluate_model(self, name: str, spec: Config, folder: Path) -> Evaluation:
        if spec["name"] not in BASELINES:
            unfitted_model(spec, self.data.labels)  # Which says to fit it first.
        model = BASELINES[spec["name"]](self.data.classes)
        evaluation = self.score(name, model, lambda one: self._baseline(spec["name"], one, model.labels)[0])
        return self.write(evaluation, folder, with_figures=False)

    def evaluate_predictions(self, name: str, predictions: Path, folder: Path) -> Evaluation:
        raise InputError("predictions= holds masks, which cannot be ranked with classifiers. Leave it out.")

    def trivial_baselines(
        self, given: Sequence[Config], evaluations: Sequence[Evaluation]
    ) -> dict[str, Config]:
        return {
            name: {"_target_": f"thyroid_dl.models.{kind.__name__}", "name": name}
            for name, kind in BASELINES.items()
            if all(spec["name"] != name for spec in given)
        }

    def summarise(self, evaluation: Evaluation) -> str:
        return summarise_classifier(evaluation)

    def illustrate(self, comparison: Comparison, key: SectionKey) -> Mapping[str, Any]:
        return illustrate_classifiers(comparison, key)

    def logits(
        self, one: ScoredSet, model: Classifier, cases: Sequence[Case] | None = None
    ) -> tuple[np.ndarray, float]:
        """Uncalibrated, of the nodules of the set or of some of its cases, and the seconds that one took."""
        parts, seconds = [np.zeros((0, len(model.labels)))], 0.0
        cases = one.cases if cases is None else cases
        batches = [cases[start : start + _CASES_AT_ONCE] for start in range(0, len(cases), _CASES_AT_ONCE)]
        for batch in progress(batches, "Classifying", len(batches)):
            if nodules := [nodule for case in batch for nodule in self.data.nodules(case)]:
                started = time.perf_counter()
                parts.append(model.eval().raw_logits(nodules))
                seconds += time.perf_counter() - started
        logits = np.concatenate(parts)
        return logits, seconds / max(1, len(logits))

    def score_logits(
        self,
        name: str,
        model: Classifier,
        logits: Mapping[ScoredSet, tuple[np.ndarray, float | None]],
        calibration: Calibration,
        runs: Sequence[RunRecord] = (),
    ) -> Evaluation:
        found = {
            one: Predictions(calibration.probabilities(own), calibration, seconds)
            for one, (own, seconds) in logits.items()
        }
        return self.score(name, model, found.__getitem__, runs)

    def nodule_table(self, one: ScoredSet) -> pd.DataFrame:
        """A row for each nodule of the set."""
        if one not in self._tables:
            by_case = map_in_order(self.data.nodules, one.cases, "Reading")
            rows = [
                (case.name, case.subject, number, one.data.target_name, nodule.truth)
                for case, nodules in zip(one.cases, by_case, strict=True)
                for number, nodule in enumerate(nodules, start=1)
            ]
            if not rows:
                raise InputError(f"No scored case in {one.data.source.root} has a nodule. Use other data.")
            self._tables[one] = pd.DataFrame(rows, columns=["case", "subject", "object", "target", "class"])
        return self._tables[one]

    def score(
        self,
        name: str,
        model: Classifier,
        predict: Callable[[ScoredSet], Predictions],
        runs: Sequence[RunRecord] = (),
    ) -> Evaluation:
        """`runs` are where the method was learnt."""
        for one in self.sets:
            _require_known_classes(one, self.nodule_table(one), model)
        sets, tables, seconds = {}, [], []
        for one in self.sets:
            found = predict(one)
            rows, scores = self._scores(one, found, model.labels)
            if by_subject := summarise_subjects(
                rows, found.probabilities, model.labels.names, found.calibration
            ):
                scores["by_subject"] = by_subject
            is_external = all(one.data.is_external(run.seen) for run in runs) if runs else False
            sets[one.name] = self._about(one, rows, model) | {
                "external": is_external,
                "targets": {one.data.target_name: scores | dict(found.about)},
            }
            tables.append(
                rows.assign(**found.columns, split=one.split, **({"set": one.name} if one.name else {}))
            )
            seconds.append(found.seconds)
        return Evaluation(
            self.metrics({"method": name, "prompt": None}, sets, model.is_floor, runs),
            pd.concat(tables, ignore_index=True),
            None if None in seconds else float(np.mean(seconds)),  # type: ignore[arg-type]
        )

    def write(
        self,
        evaluation: Evaluation,
        folder: Path,
        model: Classifier | None = None,
        history: Path | None = None,
        with_figures: bool = True,
    ) -> Evaluation:
        write_classifier_report(
            folder,
            evaluation,
            lambda name: self.data.nodules(self.by_name[name]),
            model,
            history,
            with_figures,
        )
        evaluation.write(folder)
        return evaluation

    def _about(self, one: ScoredSet, rows: pd.DataFrame, model: Classifier) -> dict[str, Any]:
        names = [] if model.is_floor else BASELINES
        unmarked = {case.name for case in one.cases if outline_of(case, self.data.labels) == "image"}
        return {
            "split": one.split,
            "cases": rows["case"].nunique(),
            "nodules": len(rows),
            "subjects": rows["subject"].nunique() or None,
            "whole_images": len(rows) if model.outline == "image" else int(rows["case"].isin(unmarked).sum()),
            "baselines_fitted_on": "train" if has_own_training_cases(one) else "folds",
            "baselines": {name: self._baseline(name, one, model.labels)[1] for name in names},
        }

    def _scores(
        self, one: ScoredSet, found: Predictions, labels: Labels
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        rows = with_predictions(self.nodule_table(one), found.probabilities, labels.names, found.calibration)
        threshold = found.calibration.threshold if len(labels) == 2 else None
        return rows, summarise_classes(rows, labels.names) | {"classes": labels.names, "threshold": threshold}

    def _baseline(self, name: str, one: ScoredSet, labels: Labels) -> tuple[Predictions, dict[str, Any]]:
        if (key := (name, one, *labels.names)) not in self._baselines:
            found = Predictions(*baseline_probabilities(name, one, labels))
            self._baselines[key] = found, self._scores(one, found, labels)[1]
        return self._baselines[key]

    def _chain(self, one: ScoredSet, segmenter: Segmenter, model: Classifier) -> Predictions:
        if any(outline_of(case, self.data.labels) == "image" for case in one.cases):
            raise InputError(
                f"{one.data.source.root} has cases without a mask or a box, so nothing says "
                "whether their nodule is found. Score the classifier alone, with run=."
            )
        probabilities, others, started = [], [], time.perf_counter()
        for case in progress(one.cases, "Scoring", len(one.cases)):
            scan, references = self.data.load(case).scan, self.data.nodules(case)
            if scan.pixels.ndim != 2:
                raise InputError(
                    f"{case.image} has several frames, and a chain is scored on images. Leave it out."
                )
            found = found_nodules(scan, segmenter.predict(scan).objects, segmenter.labels)
            of_found, free = model.classify(list(found.values())), dict(enumerate(found))
            for reference in references:
                assert reference.box
                boxes, confidences = [o.box for o in free.values()], [o.confidence for o in free.values()]
                hits = list(compress(free, match_boxes(boxes, confidences, [reference.box])))
                probabilities.append(of_found[hits[0]] if hits else np.zeros(len(model.labels)))
                free = {number: other for number, other in free.items() if number not in hits}
            others.append(
                (case.subject, len(free), int((model.calibration.decide(of_found[list(free)]) > 0).sum()))
            )
        seconds = (time.perf_counter() - started) / len(one.cases)
        is_found, table = pd.Series(np.any(probabilities, axis=1)), pd.DataFrame(others)
        about = {
            "found": summarise(is_found, self.nodule_table(one)["subject"]),
            "other_findings_per_image": summarise(table[1], table[0], (0, np.inf)),
            "other_positives_per_image": summarise(table[2], table[0], (0, np.inf)),
        }
        return Predictions(
            np.array(probabilities), model.calibration, seconds, about, {"found": is_found.astype(int)}
        )

    def _left_out(self) -> list[dict[str, str]]:
        empty = [case.name for one in self.sets for case in one.cases if not case.classes]
        reason = "It has no nodule to classify."
        return super()._left_out() + [{"case": name, "reason": reason} for name in empty]


def _require_known_classes(one: ScoredSet, nodules: pd.DataFrame, model: Classifier) -> None:
    if not set(present := sorted(nodules["class"].unique())) <= set(known := model.labels.names):
        example = ",".join(f"{name}:[VALUES]" for name in known)
        raise InputError(
            f"The classifier knows {', '.join(known)}, but {one.data.target_name} in "
            f"{one.name or one.data.source.root} has {', '.join(present)}. Say which values are which class: "
            f"'data.classes={{{example}}}'."
        )
