"""The tables, summary and report of a classifier, and the plots of a comparison of several."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from thyroid_dl.core.nodules import Nodule
from thyroid_dl.data.transforms.nodule_crop import NoduleCrop
from thyroid_dl.evaluation.classification.auc import one_against_rest
from thyroid_dl.evaluation.classification.class_scores import MISSED
from thyroid_dl.evaluation.comparison import Comparison
from thyroid_dl.evaluation.evaluation import Evaluation, Section, SectionKey
from thyroid_dl.models.classification.classifier import Classifier
from thyroid_dl.reports.figures import Curve, learning_curves, roc_and_calibration
from thyroid_dl.reports.formatting import counted, estimate, number
from thyroid_dl.reports.overlays import REFERENCE_COLOUR
from thyroid_dl.reports.page import image_uri, write_page
from thyroid_dl.reports.score_tables import score_table, write_score_tables
from thyroid_dl.reports.summary import caveats, describe_cases, run_caveats

Load = Callable[[str], Sequence[Nodule]]

_TITLES = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "accuracy": "Accuracy",
    "brier": "Brier score (lower is better)",
    "found": "Nodules found at IoU 0.5",
    "other_findings_per_image": "Other findings per image",
    "other_positives_per_image": "Other findings per image that are called positive",
}
_SHOWN = NoduleCrop(256, context=1.5, margin=0.15)
_MOST_ERRORS, _MOST_EXPLAINED = 8, 4
_EVIDENCE_COLOUR = np.array([255, 110, 0])


def write_classifier_report(
    folder: Path,
    evaluation: Evaluation,
    load: Load,
    model: Classifier | None,
    history: Path | None,
    with_figures: bool,
) -> None:
    """`load` gives a case's nodules by its name."""
    write_score_tables(folder, "scores", score_table(evaluation))
    write_page(
        folder / "report.html",
        "classification.html",
        with_figures,
        metrics=evaluation.metrics,
        scored_on="; ".join(describe_cases(about, name) for name, about in evaluation.sets.items()),
        notes=_findings(evaluation),
        titles=_TITLES,
        curves=learning_curves(history) if history and history.exists() else None,
        parts=[
            {
                "section": section,
                "plots": roc_and_calibration(_curves(section), _operating_point(section)),
                "errors": [_shown(row, _nodule(row, load)) for row in _worst_errors(section.rows)],
                "explained": _explained(section.rows, load, model) if model else [],
            }
            for section in evaluation.sections.values()
        ],
    )


def summarise_classifier(evaluation: Evaluation) -> str:
    lines = []
    for (name, target), section in evaluation.sections.items():
        scores, baselines = section.scores, section.baselines
        parts = [f"AUC {estimate(scores['auc'])}"]
        parts += [
            f"{key} {number(scores[key]['mean'])}"
            for key in ("sensitivity", "specificity", "found")
            if key in scores
        ]
        lines.append(f"{evaluation.metrics['method']} on {describe_cases(section.about, name)}")
        lines.append(f"  {target} ({', '.join(scores['classes'])}): {', '.join(parts)}")
        if baselines:
            aucs = [f"{method} {number(own['auc']['mean'])}" for method, own in baselines.items()]
            lines.append(f"  The AUC of the trivial baselines: {', '.join(aucs)}")
    return "\n".join(lines + _findings(evaluation))


def illustrate_classifiers(comparison: Comparison, key: SectionKey) -> dict[str, Any]:
    """Of each method's first seed."""
    by_method = {
        method.name: _curves(method.evaluations[0].sections[key]) for method in comparison.ranked(key)
    }
    plots = {
        f"ROC and calibration curves: {name}": (
            roc_and_calibration({method: own[name] for method, own in by_method.items() if name in own})
        )
        for name in next(iter(by_method.values()))
    }
    return {"plots": plots, "gallery": None}


def _findings(evaluation: Evaluation) -> list[str]:
    notes = run_caveats(evaluation.metrics)
    for section in evaluation.sections.values():
        about, start = section.about, f"{section.set_name}: " if section.set_name else ""
        if section.rows["class"].nunique() < 2:
            notes.append(f"{start}The scored nodules have only one class, so there is no AUC.")
        if about["split"] == "val":
            notes.append(
                f"{start}val chooses the checkpoint, calibration and threshold. Quote test, from evaluate."
            )
        if about["whole_images"]:
            notes.append(f"{start}{counted(about['whole_images'], 'whole image')} stood in for a nodule.")
    return notes + caveats(evaluation)


def _curves(section: Section) -> dict[str, Curve]:
    positive = section.scores["classes"][-1]
    return {name or positive: curve for name, curve in one_against_rest(section.rows).items()}


def _operating_point(section: Section) -> tuple[float, float] | None:
    scores = section.scores
    point = scores["specificity"]["mean"], scores["sensitivity"]["mean"]
    return None if scores["threshold"] is None or np.isnan(point).any() else (1 - point[0], point[1])


def _with_certainty(rows: pd.DataFrame) -> pd.DataFrame:
    """The probability of the predicted class, which for the first of two is not the column `probability`."""
    is_first_of_two = (rows["truth"] == 1) != (rows["predicted"] == rows["class"])
    if len(one_against_rest(rows)) > 1:
        return rows.assign(certainty=rows["probability"])
    return rows.assign(certainty=rows["probability"].where(~is_first_of_two, 1 - rows["probability"]))


def _worst_errors(rows: pd.DataFrame) -> list[Any]:
    wrong = _with_certainty(rows)[(rows["predicted"] != rows["class"]) & (rows["predicted"] != MISSED)]
    return wrong.nlargest(_MOST_ERRORS, "certainty").to_dict("records")


def _explained(rows: pd.DataFrame, load: Load, model: Classifier) -> list[dict[str, str]]:
    """The surest answer for each pair of a true and a predicted class."""
    surest = _with_certainty(rows).sort_values("certainty", ascending=False, kind="stable")
    shown = []
    for row in surest.drop_duplicates(["class", "predicted"]).head(_MOST_EXPLAINED).to_dict("records"):
        if attention := model.attention(_nodule(row, load)):
            crop, evidence = attention
            weight = 0.55 * (evidence.clip(0) / max(evidence.max(), 1e-9))[..., None]
            tinted = (crop[..., None] * (1 - weight) + _EVIDENCE_COLOUR * weight).astype(np.uint8)
            image = cv2.resize(tinted, (_SHOWN.size, _SHOWN.size), interpolation=cv2.INTER_CUBIC)
            shown.append({"caption": _caption(row), "uri": image_uri(image)})
    return shown


def _nodule(row: Mapping[Any, Any], load: Load) -> Nodule:
    return load(row["case"])[int(row["object"]) - 1]


def _shown(row: Mapping[Any, Any], nodule: Nodule) -> dict[str, str]:
    image = cv2.cvtColor(_SHOWN.crop(nodule), cv2.COLOR_GRAY2RGB)
    if nodule.box:
        (top, bottom), (left, right) = (
            [
                round((edge - shown.start) / (shown.stop - shown.start) * _SHOWN.size)
                for edge in (own.start, own.stop)
            ]
            for own, shown in zip(nodule.window, _SHOWN.window(nodule), strict=True)
        )
        cv2.rectangle(image, (left, top), (right, bottom), REFERENCE_COLOUR)
    return {"caption": _caption(row), "uri": image_uri(image)}


def _caption(row: Mapping[Any, Any]) -> str:
    return f"{row['case']} is {row['class']} · called {row['predicted']}, {row['certainty']:.0%}"
