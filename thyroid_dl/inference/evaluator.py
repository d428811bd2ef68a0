"""Scoring a segmentation method on each set, beside that set's trivial baseline, and reporting on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thyroid_dl.config.instantiation import model_labels
from thyroid_dl.config.keys import Config
from thyroid_dl.core.labels import NODULE, UNNAMED, Labels
from thyroid_dl.data.cases import Case, Example
from thyroid_dl.errors import InputError
from thyroid_dl.evaluation.comparison import Comparison
from thyroid_dl.evaluation.evaluation import Evaluation, SectionKey
from thyroid_dl.evaluation.saved_masks import MASKS, SavedMasks
from thyroid_dl.evaluation.scorer import CaseScores, Scorer
from thyroid_dl.inference.loading import override_min_confidence, quickest_to_score, unfitted_model
from thyroid_dl.inference.predictors import ModelPredictor, PredictorByCase
from thyroid_dl.inference.scored_sets import ScoredSet, SetEvaluator
from thyroid_dl.io.scans import write_mask
from thyroid_dl.models.baselines.mean_mask import MeanMask
from thyroid_dl.models.baselines.prompt_only import PromptOnly
from thyroid_dl.models.segmentation.base import BaseSegmenter
from thyroid_dl.parallel import map_in_order
from thyroid_dl.reports.evaluation import illustrate_comparison, write_evaluation_report
from thyroid_dl.reports.summary import summarise_scores
from thyroid_dl.runs.folder import HISTORY, Run, RunRecord

Predictor = ModelPredictor | PredictorByCase | SavedMasks

_MEAN_MASK, _PROMPT_ONLY = "mean_mask", "prompt_only"
_SCORER_KEYS = ("tolerance_mm", "tolerance_px", "partition_metrics")
_COUNTS = r"_px$|^(nodules|boxes|false_finds|false_positives|negative_images)"


@dataclass(frozen=True)
class SegmentationEvaluator(SetEvaluator):
    _mean_masks: dict[ScoredSet, MeanMask] = field(default_factory=dict)
    _trivial_scores: dict[object, dict[str, Any]] = field(default_factory=dict)

    def evaluate_run(self, name: str, run: Run, folder: Path) -> Evaluation:
        override_min_confidence(run.segmenter, self.config)
        model = quickest_to_score(run, sum(len(one.cases) for one in self.sets))
        return self._evaluate(name, self.predictor(model), folder, run)

    def evaluate_model(self, name: str, spec: Config, folder: Path) -> Evaluation:
        """A method that learns nothing, or the trivial baseline, which is fitted on each set by itself."""
        if spec["name"] != _MEAN_MASK:
            return self._evaluate(name, self.predictor(unfitted_model(spec, self.data.labels)), folder)
        if not (sets := [one for one in self.sets if one.split != "all" and one.data.cases("train")]):
            raise InputError(
                "mean_mask needs training cases apart from those scored. Use split=val or split=test."
            )
        labels = self.data.labels.only(self.data.labels.match(model_labels(spec, self.data.labels)))
        by_set = {one: self.predictor(self._mean_mask(one), labels) for one in sets}
        predictor = PredictorByCase({case.name: own for one, own in by_set.items() for case in one.cases})
        return replace(self, sets=sets)._evaluate(name, predictor, folder)

    def evaluate_predictions(self, name: str, predictions: Path, folder: Path) -> Evaluation:
        cases = [case for one in self.sets for case in one.cases]
        saved = SavedMasks(predictions, self.data, cases, self.config["prediction_labels"])
        return self._evaluate(name, saved, folder)

    def trivial_baselines(
        self, given: Sequence[Config], evaluations: Sequence[Evaluation]
    ) -> dict[str, Config]:
        """By name, the models that a comparison lacks: `mean_mask`, and `prompt_only` for each prompt."""
        names, added = [spec["name"] for spec in given], {}
        if _MEAN_MASK not in names and any(map(_has_separate_training_cases, self.sets)):
            added[_MEAN_MASK] = {"_target_": "thyroid_dl.models.MeanMask", "name": _MEAN_MASK, "labels": None}
        covered = [None, *(spec["prompt_kind"] for spec in given if spec["name"] == _PROMPT_ONLY)]
        kinds = [
            kind for kind in dict.fromkeys(e.metrics["prompt"] for e in evaluations) if kind not in covered
        ]
        spec = {"_target_": "thyroid_dl.models.PromptOnly", "name": _PROMPT_ONLY, "labels": None}
        for kind in kinds:
            is_sole = len(kinds) == 1 and _PROMPT_ONLY not in names
            added[_PROMPT_ONLY if is_sole else f"{_PROMPT_ONLY}_{kind}"] = spec | {"prompt_kind": kind}
        return added

    def summarise(self, evaluation: Evaluation) -> str:
        return summarise_scores(evaluation)

    def illustrate(self, comparison: Comparison, key: SectionKey) -> Mapping[str, Any]:
        return illustrate_comparison(comparison, key, self.data.labels, self.load)

    def load(self, name: str) -> Example:
        return self.data.load(self.by_name[name])

    def predictor(self, model: BaseSegmenter, labels: Labels | None = None) -> ModelPredictor:
        """For these of the data's labels, or else for all."""
        seed, corrections = self.config["seed"], self.config.get("corrections", 0)
        return ModelPredictor(model, labels or self.data.labels, seed, corrections)

    def score(self, name: str, predictor: Predictor, masks: Path, run: RunRecord | None = None) -> Evaluation:
        """Write each prediction into `masks`, in the data's label values. `run` is where it was learnt."""
        for one in self.sets:
            require_common_label(one, predictor.names)
        model = predictor.model
        is_trivial = model is not None and model.is_floor
        sets, tables, seconds = {}, [], []
        for one in self.sets:
            scores, cases, times = self._score_set(one, predictor, predictor.names, masks)
            external = one.data.is_external(run.seen) if run else one.external and not is_trivial
            trivial = None if is_trivial else self._trivial(one, model, predictor.names)
            sets[one.name] = {"split": one.split, "external": external} | scores | {"floor": trivial}
            cases.insert(2, "split", one.split)
            if one.name:
                cases.insert(0, "set", one.name)
            tables.append(cases)
            seconds += times
        about: dict[str, Any] = {"method": name, "prompt": model and model.prompt_kind}
        if model and model.min_confidence:
            about["min_confidence"] = model.min_confidence
        cases = pd.concat(tables, ignore_index=True)
        return Evaluation(
            self.metrics(about, sets, is_trivial, [run] if run else []),
            cases.astype(dict.fromkeys(cases.filter(regex=_COUNTS).columns, "Int64")),
            None if None in seconds else float(np.median(seconds)),
        )

    def write(
        self,
        evaluation: Evaluation,
        folder: Path,
        masks: Path,
        history: Path | None = None,
        with_figures: bool = False,
    ) -> Evaluation:
        """`with_figures` also writes the report's plots as files, which a training does not wait for."""
        write_evaluation_report(folder, evaluation, self.data.labels, self.load, masks, history, with_figures)
        evaluation.write(folder)
        return evaluation

    def _evaluate(self, name: str, predictor: Predictor, folder: Path, run: Run | None = None) -> Evaluation:
        evaluation = self.score(name, predictor, folder / MASKS, run)
        history = run.path / HISTORY if run else None
        return self.write(evaluation, folder, folder / MASKS, history, with_figures=True)

    def _score_set(
        self, one: ScoredSet, predictor: Predictor, names: Mapping[str, str], masks: Path | None
    ) -> tuple[dict[str, Any], pd.DataFrame, list[Any]]:
        cases = [case for case in one.cases if any(map(case.annotation, names))]
        facts = [self.data.facts[case.name] for case in cases]
        scorer = Scorer(
            in_mm=all(len(fact.spacing_mm or ()) == len(fact.shape) for fact in facts),
            nodule_label=UNNAMED if names.get(UNNAMED) == NODULE else NODULE,
            box_labels=frozenset(box.label for case in cases for box in case.boxes),
            **{key: self.config[key] for key in _SCORER_KEYS if key in self.config},
        )

        def score(case: Case) -> tuple[CaseScores, float | None]:
            example = self.data.load(case)
            prediction = predictor.predict(example)
            if masks is not None:
                label_map = self.data.labels.paint(prediction.regions)
                write_mask(masks, case.name, label_map, example.scan, self.data.labels)
            return scorer.score(example, prediction), prediction.seconds

        workers = self.data.options.num_workers if predictor.is_parallel else 1
        scores, seconds = zip(*map_in_order(score, cases, "Scoring", workers), strict=True)
        if not any(case.rows for case in scores):
            raise InputError(f"No scored case in {one.data.source.root} has an annotated frame. Add one.")
        return *scorer.summarise(scores), list(seconds)

    def _trivial(
        self, one: ScoredSet, model: BaseSegmenter | None, names: Mapping[str, str]
    ) -> dict[str, Any] | None:
        kind, labels = model.prompt_kind if model else None, self.data.labels.only(names)
        if not kind and not _has_separate_training_cases(one):
            return None
        if (key := (one, kind, *names.items())) not in self._trivial_scores:
            baseline = PromptOnly(labels, kind) if kind else self._mean_mask(one)
            predictor = self.predictor(baseline, labels)
            self._trivial_scores[key] = self._score_set(one, predictor, names, None)[0]["labels"]
        return {"method": _PROMPT_ONLY if kind else _MEAN_MASK, "labels": self._trivial_scores[key]}

    def _mean_mask(self, one: ScoredSet) -> MeanMask:
        if one not in self._mean_masks:
            baseline, rng = MeanMask(self.data.labels), np.random.default_rng(0)
            gathered = map_in_order(
                lambda case: baseline.gather(self.data.load(case), rng),
                one.data.cases("train"),
                "Fitting the trivial baseline",
            )
            baseline.fitted = baseline.fit(list(gathered), rng)
            self._mean_masks[one] = baseline
        return self._mean_masks[one]


def require_common_label(one: ScoredSet, names: Mapping[str, str]) -> None:
    """`names` gives the method's name for each of the data's labels that it finds."""
    if not any(case.annotation(name) for case in one.cases for name in names):
        own = [name for name in one.data.labels.names if any(case.annotation(name) for case in one.cases)]
        raise InputError(
            f"The method finds {', '.join(names.values())}, but the {one.split} cases of "
            f"{one.name or one.data.source.root} annotate {', '.join(own) or 'nothing'}: "
            "no label is in common. "
            + (f"Leave that set out with data.without=[{one.name}]." if one.name else "Use other data.")
        )


def _has_separate_training_cases(one: ScoredSet) -> bool:
    return one.split in ("val", "test") and bool(one.data.cases("train"))
