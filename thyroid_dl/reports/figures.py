"""Plots. They use matplotlib's Figure alone, which leaves a notebook's own backend and state as they are."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from thyroid_dl.evaluation.evaluation import Section
from thyroid_dl.io.tables import read_table
from thyroid_dl.models.model import MONITORED_METRICS, TRAIN_LOSS

BLUE = "#0072b2"

# Whether each nodule is of a class, and its probability of that class.
Curve = tuple[np.ndarray, np.ndarray]

_CORRECTIONS = "dice_by_corrections"
_MOST_BINS, _LEAST_IN_A_BIN = 8, 10


def new_figure(width: float, height: float, columns: int = 1) -> tuple[Figure, Any]:
    """With its axes, which are an array if there are several columns."""
    figure = Figure(figsize=(width, height), layout="constrained")
    subplots = figure.subplots(1, columns)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return figure, subplots


def learning_curves(history: Path) -> Figure:
    table = pd.DataFrame([row.cells for row in read_table(history, ["epoch", TRAIN_LOSS])])
    table = table.apply(pd.to_numeric, errors="coerce")
    figure, panels = new_figure(9, 2.8, columns=2)
    titles = {TRAIN_LOSS: "Training loss"} | {
        c.key: f"Val {c.title}" for c in MONITORED_METRICS if c.key in table
    }
    for axes, (column, title) in zip(panels, titles.items(), strict=False):
        known = table.dropna(subset=column)
        axes.plot(known["epoch"], known[column], ".-", color=BLUE)
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def score_distributions(by_method: Mapping[str, pd.Series], title: str) -> Figure:
    """A box and a dot for each case, a row to a method, the first at the top."""
    figure, axes = new_figure(9, 0.9 + 0.42 * len(by_method))
    samples = [scores.dropna().to_numpy(float) for scores in by_method.values()]
    rng = np.random.default_rng(0)
    for row, sample in enumerate(samples, start=1):
        axes.plot(
            sample, row + rng.uniform(-0.2, 0.2, len(sample)), ".", color=BLUE, alpha=0.35, markersize=4
        )
    axes.boxplot(
        samples, orientation="horizontal", widths=0.6, showfliers=False, medianprops={"color": "black"}
    )
    axes.set_yticks(range(1, len(samples) + 1), list(by_method), parse_math=False)
    axes.set(xlim=(-0.01, 1.01), xlabel=f"{title} of each case")
    axes.invert_yaxis()
    return figure


def froc_curves(curves: Mapping[str, Mapping[str, list[float]]], threshold: float | None = None) -> Figure:
    """A curve for each method. A ring marks the `threshold` of a single one."""
    figure, axes = new_figure(7, 3.6)
    lines = {}
    for name, curve in curves.items():
        points = np.array([curve["false_positives_per_image"], curve["sensitivity"]])
        size = 8 if points.shape[1] == 1 else 3
        (lines[name],) = axes.plot(*points, ".-", drawstyle="steps-post", markersize=size, clip_on=False)
    if threshold is not None and (kept := np.array(curve["confidence"]) >= threshold).any():
        lines[f"Threshold {threshold:.3g}"] = _ring(axes, *points[:, kept][:, -1])
    axes.set(xlabel="False positives per image", ylabel="Sensitivity at IoU 0.5", xlim=(0, None), ylim=(0, 1))
    _add_legend(figure, lines)
    return figure


def bland_altman(
    reference: pd.Series, error: pd.Series, bias: Mapping[str, Any], quantity: str, unit: str
) -> Figure:
    """Each case's difference against its mean, with the bias and the limits of agreement."""
    figure, axes = new_figure(7, 3.4)
    axes.plot(reference + error / 2, error, "o", color=BLUE, alpha=0.7, markersize=5)
    axes.axhline(0, color="grey", linewidth=0.6)
    axes.axhline(bias["mean"], color="black", label=f"Bias: {bias['mean']:.2f} {unit}")
    if limits := bias["limits_of_agreement"]:
        axes.axhline(
            limits[0],
            color="black",
            linestyle="--",
            label=f"95% limits: {limits[0]:.2f} to {limits[1]:.2f} {unit}",
        )
        axes.axhline(limits[1], color="black", linestyle="--")
    axes.set(xlabel=f"Mean of the two {quantity}s ({unit})", ylabel=f"Predicted − reference ({unit})")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def correction_curves(by_method: Mapping[str, Section]) -> Figure | None:
    """A line for each corrected method and, dashed in its colour, one for its trivial baseline."""
    corrected = {name: section for name, section in by_method.items() if _CORRECTIONS in section.scores}
    if not corrected:
        return None
    figure, axes = new_figure(9, 3.8)
    lines = {}
    # A comparison also has the trivial baselines as methods, and methods with one prompt have one baseline.
    drawn = []
    for name, section in sorted(corrected.items(), key=lambda item: item[1].trivial_scores is None):
        if section.trivial_scores is None and _points(section.scores) in drawn:
            continue
        (lines[name],) = axes.plot(*_points(section.scores), "o-", markersize=4)
        if section.trivial_scores and (points := _points(section.trivial_scores)) not in drawn:
            drawn.append(points)
            (dashed,) = axes.plot(
                *points, "o--", color=lines[name].get_color(), markersize=4, fillstyle="none"
            )
            lines[f"{section.about['floor']['method']}, prompted as {name}"] = dashed
    axes.set(xlabel="Interactions per image", ylabel="Dice", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _add_legend(figure, lines)
    return figure


def roc_and_calibration(
    curves: Mapping[str, Curve], operating_point: tuple[float, float] | None = None
) -> Figure:
    """A line for each curve that has both classes. The calibration curve's bins hold equally many nodules."""
    from sklearn.calibration import calibration_curve
    from sklearn.metrics import roc_curve

    figure, (roc, calibration) = new_figure(9.5, 3.9, columns=2)
    lines = {}
    for name, (is_true, probability) in curves.items():
        if is_true.any() and not is_true.all():
            (lines[name],) = roc.plot(*roc_curve(is_true, probability)[:2], clip_on=False)
            bins = int(np.clip(len(is_true) // _LEAST_IN_A_BIN, 2, _MOST_BINS))
            observed, predicted = calibration_curve(is_true, probability, n_bins=bins, strategy="quantile")
            calibration.plot(predicted, observed, "o-", markersize=4, clip_on=False)
    if operating_point:
        lines["Operating point"] = _ring(roc, *operating_point)
    roc.set(title="ROC", xlabel="1 − specificity", ylabel="Sensitivity")
    calibration.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed fraction")
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], ":", color="grey", linewidth=1)
        axes.set(xlim=(0, 1), ylim=(0, 1))
    _add_legend(figure, lines)
    return figure


def _points(scores: Mapping[str, Any]) -> tuple[list[float], list[float]]:
    curve = scores[_CORRECTIONS]
    return [point["interactions"] for point in curve], [point["dice"]["mean"] for point in curve]


def _ring(axes: Any, x: float, y: float) -> Artist:
    return axes.plot(x, y, "ko", fillstyle="none", markersize=10, clip_on=False)[0]


def _add_legend(figure: Figure, lines: Mapping[str, Artist]) -> None:
    if names := [name.replace("$", r"\$") for name in lines]:
        figure.legend(lines.values(), names, loc="outside right upper", frameon=False)
