"""The report on one segmentation method, and the plots and outlines of a comparison of several."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thyroid_dl.core.labels import Labels
from thyroid_dl.data.cases import Example
from thyroid_dl.evaluation.comparison import Comparison
from thyroid_dl.evaluation.evaluation import Evaluation, Section, SectionKey
from thyroid_dl.evaluation.headlines import BOX_SENSITIVITY, DICE, NEGATIVES_MARKED
from thyroid_dl.evaluation.metrics.overlap import DISTANCES
from thyroid_dl.evaluation.saved_masks import MASKS, read_own_mask
from thyroid_dl.evaluation.scorer import reference_boxes
from thyroid_dl.evaluation.statistics import FEWEST_SUBJECTS_TO_BOOTSTRAP, Mean
from thyroid_dl.io.masks import label_colours
from thyroid_dl.reports.figures import (
    bland_altman,
    correction_curves,
    froc_curves,
    learning_curves,
    score_distributions,
)
from thyroid_dl.reports.formatting import METRIC_TITLES, number
from thyroid_dl.reports.overlays import overlay
from thyroid_dl.reports.page import PICTURE_WIDTH, image_uri, write_page
from thyroid_dl.reports.score_tables import score_table, write_score_tables
from thyroid_dl.reports.summary import describe_cases, findings, negatives_in_words

Load = Callable[[str], Example]

_CASES_IN_A_ROW = 3
_SHOWN_QUANTILES = (0.9, 0.63, 0.37, 0.1)


def write_evaluation_report(
    folder: Path,
    evaluation: Evaluation,
    labels: Labels,
    load: Load,
    masks: Path,
    history: Path | None,
    with_figures: bool,
) -> None:
    """`load` gives a case by its name."""
    sections = list(evaluation.sections.values())
    dice = {section.title: case_scores(section) for section in sections if section.headline is DICE}
    write_score_tables(folder, "scores", score_table(evaluation))
    write_page(
        folder / "report.html",
        "evaluation.html",
        with_figures,
        metrics=evaluation.metrics,
        sets=evaluation.sets,
        scored_on="; ".join(describe_cases(about, name) for name, about in evaluation.sets.items()),
        notes=findings(evaluation),
        titles=METRIC_TITLES,
        distances=(*DISTANCES, "absolute_diameter_error", "diameter_bias"),
        fewest_to_bootstrap=FEWEST_SUBJECTS_TO_BOOTSTRAP,
        colours=label_colours(labels),
        negatives_in_words=negatives_in_words,
        distribution=score_distributions(dice, DICE.title) if dice else None,
        curves=learning_curves(history) if history and history.exists() else None,
        parts=[
            {
                "section": section,
                "froc": froc_plot(
                    {evaluation.metrics["method"]: section}, evaluation.metrics.get("min_confidence")
                ),
                "corrections": correction_curves({evaluation.metrics["method"]: section}),
                "agreement": _agreement_plots(section),
                "galleries": {
                    title: [shown_case(section, load(name), masks) for name in names]
                    for title, names in _telling_cases(section).items()
                    if names
                },
            }
            for section in sections
        ],
    )


def case_scores(section: Section) -> pd.Series:
    """The headline metric of each case, by its name."""
    assert isinstance(section.headline.statistic, Mean)
    return section.headline.statistic.by_row(section.rows)


def froc_plot(by_method: dict[str, Section], threshold: float | None = None) -> Figure | None:
    """Where there are boxes, or nodules that a method has ranked by confidence."""
    found = {name: section.about.get("froc", {}).get(section.label) for name, section in by_method.items()}
    curves = {name: curve for name, curve in found.items() if curve}
    has_boxes = any(BOX_SENSITIVITY.key in section.scores for section in by_method.values())
    if has_boxes or any(len(curve["confidence"]) > 1 for curve in curves.values()):
        return froc_curves(curves, threshold)
    return None


def shown_case(section: Section, example: Example, masks: Path) -> dict[str, Any]:
    caption = name = example.case.name
    if section.headline is DICE:
        caption += f" · Dice {number(case_scores(section)[name])}"
    elif section.headline is BOX_SENSITIVITY:
        caption += " · {boxes_found:g} of {boxes:g} found, {false_positives:g} false".format(
            **section.rows.loc[name]
        )
    return {"caption": caption, "uri": image_uri(prediction_overlay(example, masks, section.label))}


def prediction_overlay(example: Example, masks: Path, label: str, with_scan: bool = True) -> np.ndarray:
    """A method's saved prediction of one label, and the reference mask or boxes, over the scan or black."""
    scan = example.scan if with_scan else replace(example.scan, pixels=np.zeros_like(example.scan.pixels))
    predicted, reference = example.labels.region(read_own_mask(masks, example), label), example.region(label)
    for box in reference_boxes(example, label):
        reference[round(box.top) : round(box.bottom), round(box.left) : round(box.right)] = True
    if example.unknown is not None:  # So that the frame shown is one that was scored.
        predicted &= ~example.unknown
    return overlay(scan, example.labels, {label: predicted}, {label: reference}, PICTURE_WIDTH)


def _agreement_plots(section: Section) -> dict[str, Figure]:
    """A Bland-Altman plot, by its title, for each size that was measured."""
    rows, plots = section.rows, {}
    for title, size, suffix, unit in (
        ("Volumes", "volume", "_ml", "ml"),
        ("Largest diameters", "diameter", "", section.about["distance_unit"]),
    ):
        if (bias := section.scores.get(f"{size}_bias{suffix}")) and bias["cases"]:
            reference, error = rows[f"reference_{size}{suffix}"], rows[f"{size}_error{suffix}"]
            plots[title] = bland_altman(reference, error, bias, size, unit)
    return plots


def _telling_cases(section: Section) -> dict[str, list[str]]:
    scores = case_scores(section).dropna()
    if section.headline is BOX_SENSITIVITY:
        return {"Found": _spread(scores[scores == 1]), "Missed": _spread(scores[scores < 1])}
    if section.headline is NEGATIVES_MARKED:
        return {"With a finding": _spread(scores[scores > 0])}
    ranked = scores.sort_values(ascending=False, kind="stable").index.tolist()
    count = max(1, min(_CASES_IN_A_ROW, len(ranked) // 3))
    middle = (len(ranked) - count) // 2
    return {"Best": ranked[:count], "Median": ranked[middle : middle + count], "Worst": ranked[-count:]}


def _spread(scores: pd.Series) -> list[str]:
    """Cases from all over the list, since neighbours are often of one subject."""
    return scores.index[:: max(1, len(scores) // _CASES_IN_A_ROW)][:_CASES_IN_A_ROW].tolist()


def illustrate_comparison(
    comparison: Comparison, key: SectionKey, labels: Labels, load: Load
) -> dict[str, Any]:
    """Plots, and the same few cases, from easy to hard on average, as each method outlined them."""
    methods, section = comparison.ranked(key), comparison.sections[key]
    by_method = {method.name: method.sections[key] for method in methods}
    scores = {name: case_scores(own) for name, own in by_method.items()}
    plots = {"FROC curves": froc_plot(by_method), "Dice against interactions": correction_curves(by_method)}
    if section.headline is DICE:
        plots["Dice of each case, by method"] = score_distributions(scores, DICE.title)
    present = section.rows.index[section.rows[section.headline.evidence].fillna(0) > 0]
    ease = (
        pd.DataFrame(scores).loc[present].mean(axis=1).map(section.headline.merit).sort_values(kind="stable")
    )
    examples = list(
        map(load, dict.fromkeys(ease.index[round(q * (len(ease) - 1))] for q in _SHOWN_QUANTILES))
    )
    return {
        "plots": {title: figure for title, figure in plots.items() if figure},
        "colour": label_colours(labels)[section.label],
        "gallery": {
            method.name: [shown_case(by_method[method.name], one, method.folder / MASKS) for one in examples]
            for method in methods
        },
    }
