"""The report and tables of a comparison."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thyroid_dl.data.cases import Case
from thyroid_dl.data.module import DataModule
from thyroid_dl.evaluation.comparison import TOO_FEW_SUBJECTS, Comparison
from thyroid_dl.io.tables import write_table
from thyroid_dl.reports.evaluation import answer_picture
from thyroid_dl.reports.figures import dice_distributions
from thyroid_dl.reports.formatting import counted
from thyroid_dl.reports.page import figure_uri, label_colours, write_page
from thyroid_dl.reports.score_tables import interval_text, readable, write_score_tables
from thyroid_dl.reports.summary import caveats, describe_cases

_SHOWN_QUANTILES = (0.9, 0.63, 0.37, 0.1)


def write_comparison(
    folder: Path, comparison: Comparison, data: DataModule, cases: Sequence[Case], groups: pd.Series | None
) -> None:
    write_score_tables(folder, "comparison", comparison.table)
    write_table(folder / "differences.csv", comparison.differences)
    by_group = None if groups is None or not comparison.methods else comparison.by_group(groups)
    if by_group is not None:
        write_table(folder / "groups.csv", by_group)
    write_page(
        folder / "report.html",
        "comparison.html",
        lead=_lead(comparison),
        notes=_findings(comparison)
        + [f"{name} failed: {cause}" for name, cause in comparison.failures.items()],
        colours=label_colours(data.labels),
        group_column=None if groups is None else groups.name,
        sections={
            label: _section(comparison, label, by_group)
            | {"gallery": _gallery(comparison, label, data, cases)}
            for label in comparison.labels
        },
    )


def summarise_comparison(comparison: Comparison) -> str:
    return "\n".join(
        [_lead(comparison), readable(comparison.table).to_string(index=False), *_findings(comparison)]
    )


def summarise_gains(comparison: Comparison, suffix: str) -> list[str]:
    """How much each method whose name ends in `suffix` gains over the method without it."""
    lines = []
    for pair in comparison.differences.to_dict("records"):
        gap, low, high = pair["difference"], pair["low"], pair["high"]
        if pair["other"] == pair["method"] + suffix:
            gap, low, high = -gap, -high, -low
        elif pair["method"] != pair["other"] + suffix:
            continue
        plain = pair["method"].removesuffix(suffix)
        lines.append(f"{plain + suffix} less {plain}, {pair['label']}: Dice {interval_text(gap, low, high)}")
    return lines


def _lead(comparison: Comparison) -> str:
    if not comparison.methods:
        return "No method could be scored."
    return f"Scored on {describe_cases(comparison.methods[0].evaluations[0].metrics)}"


def _findings(comparison: Comparison) -> list[str]:
    notes = caveats(comparison.methods[0].evaluations[0].metrics) if comparison.methods else []
    undecidable = int((comparison.differences["verdict"] == TOO_FEW_SUBJECTS).sum())
    if undecidable:
        pairs = (
            "any two methods" if undecidable == len(comparison.differences) else counted(undecidable, "pair")
        )
        notes.append(f"There are too few subjects to tell {pairs} apart: no gap could be significant.")
    silent = [
        m.name for m in comparison.methods if not any(e.cases["predicted_px"].any() for e in m.evaluations)
    ]
    return notes + [f"{name} predicted nothing in any case." for name in silent]


def _section(comparison: Comparison, label: str, by_group: pd.DataFrame | None) -> dict[str, Any]:
    table = comparison.table[comparison.table["label"] == label]
    rankings = {}
    for title, rows in table.groupby(np.where(table["prompt"].isna(), "Automatic", "Prompted")):
        shown = readable(rows).drop(columns="Label")
        kinds = np.where(rows["status"] != "ok", "failed", np.where(rows["floor"].eq(True), "floor", ""))
        rankings[title] = {"header": list(shown.columns), "rows": zip(kinds, shown.to_numpy(), strict=True)}
    pairs = comparison.differences[comparison.differences["label"] == label]
    groups = None
    if by_group is not None:
        rows = by_group[by_group["label"] == label]
        cells = [
            f"{interval_text(r.dice, r.dice_low, r.dice_high)}, n = {r.cases}" for r in rows.itertuples()
        ]
        groups = rows.assign(cell=cells).pivot(index="method", columns="group", values="cell")
        groups = groups.loc[rows["method"].unique()].reset_index(allow_duplicates=True)
    return {
        "rankings": rankings,
        "pairs": [
            (p.method, p.other, interval_text(p.difference, p.low, p.high), _p_text(p.p_corrected), p.verdict)
            for p in pairs.itertuples()
        ],
        "groups": groups,
        "distribution": figure_uri(
            dice_distributions({m.name: m.dice(label) for m in comparison.ranked(label)})
        ),
    }


def _p_text(p: float) -> str:
    return "–" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _gallery(
    comparison: Comparison, label: str, data: DataModule, cases: Sequence[Case]
) -> list[dict[str, Any]]:
    """The same few cases, from easy to hard on average, as each method answered them."""
    methods = comparison.ranked(label)
    first = methods[0].evaluations[0].cases
    present = first["case"][(first["label"] == label) & (first["reference_px"] > 0)]
    ease = (
        pd.concat([method.dice(label) for method in methods], axis=1).loc[present].mean(axis=1).sort_values()
    )
    names = dict.fromkeys(ease.index[round(q * (len(ease) - 1))] for q in _SHOWN_QUANTILES if len(ease))
    by_name = {case.name: case for case in cases}
    examples = [data.load(by_name[name]) for name in names]
    return [
        {
            "method": method.name,
            "pictures": [
                {
                    "case": e.case.name,
                    "dice": method.dice(label)[e.case.name],
                    "uri": answer_picture(e, method.masks, label),
                }
                for e in examples
            ],
        }
        for method in methods
    ]
