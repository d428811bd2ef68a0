"""The report on a hyperparameter sweep."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from optuna.trial import FrozenTrial

from thyroid_dl.models.model import MonitoredMetric
from thyroid_dl.reports.figures import BLUE, new_figure
from thyroid_dl.reports.page import write_page


@dataclass(frozen=True)
class SweepResults:
    """`varied` is the search space, `wanted` the number of trials asked for, and `table` trials.csv."""

    name: str
    monitor: MonitoredMetric
    varied: dict[str, Any]
    wanted: int
    table: pd.DataFrame
    best: FrozenTrial | None


def summarise_sweep(results: SweepResults) -> str:
    lines = [_counts(results)]
    if (best := results.best) is not None:
        lines.append(f"The best is trial {best.number}, with val {results.monitor.title} {best.value:.3g}:")
        lines.append(f"  {describe_values(best.params)}")
    return "\n".join(lines)


def describe_values(values: dict[str, Any]) -> str:
    return " ".join(f"{key}={_text(value)}" for key, value in values.items())


def write_sweep_report(
    path: Path, results: SweepResults, importances: dict[str, float], fewest_for_importances: int
) -> None:
    monitor, table, best = results.monitor, results.table, results.best
    scored = table.dropna(subset=monitor.key)
    shown = table.drop(columns=["run", *(["error"] if table["error"].isna().all() else [])])
    ranked = shown.sort_values(monitor.key, ascending=not monitor.higher_is_better, kind="stable")
    write_page(
        path,
        "sweep.html",
        name=results.name,
        lead=_counts(results),
        notes=[
            "The best trial's score on val flatters it, since it was chosen there. Report its score on test."
        ],
        best=best and best.number,
        header=list(shown.columns),
        rows=[(row[0], [_text(cell) for cell in row]) for row in ranked.astype(object).to_numpy()],
        history=_history(scored, monitor) if len(scored) else None,
        importances=_bars(importances) if importances else None,
        fewest_for_importances=fewest_for_importances,
        coordinates=_coordinates(scored, results.varied, monitor) if len(scored) else None,
    )


def _counts(results: SweepResults) -> str:
    table = results.table
    states = ", ".join(f"{count} {state}" for state, count in table["state"].value_counts().items())
    finished = int((table["state"] != "running").sum())
    others = " The rest are with other workers." if finished < results.wanted else ""
    return f"{finished} of {results.wanted} trials have finished: {states}.{others}"


def _text(value: Any) -> str:
    return "" if pd.isna(value) is True else f"{value:.4g}" if isinstance(value, float) else str(value)


def _history(scored: pd.DataFrame, monitor: MonitoredMetric) -> Figure:
    figure, axes = new_figure(9, 3)
    for state, marker, colour in (("complete", "o", BLUE), ("pruned", "x", "grey")):
        if len(rows := scored[scored["state"] == state]):
            axes.plot(rows["trial"], rows[monitor.key], marker, color=colour, label=state.capitalize())
    values = scored[monitor.key].where(scored["state"] == "complete")
    so_far = (values.cummax() if monitor.higher_is_better else values.cummin()).ffill()
    axes.step(scored["trial"], so_far, where="post", color="black", linewidth=1, label="Best so far")
    axes.set(xlabel="Trial", ylabel=f"Val {monitor.title}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _bars(importances: dict[str, float]) -> Figure:
    figure, axes = new_figure(9, 0.8 + 0.35 * len(importances))
    axes.barh(list(importances), list(importances.values()), color=BLUE)
    axes.set(xlabel="Fraction of the importance", xlim=(0, 1))
    axes.invert_yaxis()
    return figure


def _coordinates(scored: pd.DataFrame, varied: dict[str, Any], monitor: MonitoredMetric) -> Figure:
    """A line for each trial across an axis for each key. Better trials are darker, and drawn on top."""
    rows = scored.sort_values(monitor.key, ascending=monitor.higher_is_better)
    figure = Figure(figsize=(max(9, 1.3 * len(varied)), 4), layout="constrained")
    axes, places = figure.subplots(), []
    for index, (key, spec) in enumerate(varied.items()):
        positions, ticks = _axis(rows[key], spec)
        places.append(positions)
        axes.axvline(index, color="grey", linewidth=0.8)
        for position, label in ticks:
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
            axes.text(index + 0.03, position, label, va="center", fontsize=8, bbox=box, parse_math=False)
    palette = colormaps["viridis_r" if monitor.higher_is_better else "viridis"]
    colours = ScalarMappable(Normalize(rows[monitor.key].min(), rows[monitor.key].max()), palette)
    for line, colour in zip(np.transpose(places), colours.to_rgba(rows[monitor.key].to_numpy()), strict=True):
        axes.plot(line, ".-", color=colour)
    axes.set_xticks(range(len(varied)), [key.replace(".", ".\n") for key in varied], fontsize=9)
    axes.set(yticks=[], xlim=(-0.2, len(varied) - 0.5), ylim=(-0.06, 1.06), frame_on=False)
    figure.colorbar(colours, ax=axes, label=f"Val {monitor.title}")
    return figure


def _axis(values: pd.Series, spec: Any) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """Each value's place from 0 to 1, and the labels with theirs."""
    if isinstance(spec, list):
        codes, used = pd.factorize(values, sort=True, use_na_sentinel=False)
        places = (np.arange(len(used)) + 0.5) / len(used)
        return places[codes], [
            (place, _text(value) or "null") for place, value in zip(places, used, strict=True)
        ]
    scale = np.log if spec.get("log") else np.asarray
    ends = spec["low"], spec["high"]
    return np.interp(scale(values.to_numpy(float)), scale(ends), (0, 1)), [
        (0, _text(ends[0])),
        (1, _text(ends[1])),
    ]
