"""The table of scores, for a spreadsheet, a README and a paper."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from thyroid_dl.evaluation.comparison import provenance_cells
from thyroid_dl.evaluation.evaluation import Evaluation
from thyroid_dl.evaluation.headlines import HEADLINES
from thyroid_dl.io.files import write_text
from thyroid_dl.io.tables import write_table
from thyroid_dl.reports.formatting import estimate, numbers

_LATEX_WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "[": "{[}",
    "*": "{*}",
}
_FLAGS = {
    "floor": " (trivial baseline)",
    "saw_only_phantom": " (saw only the phantom)",
    "unfinished": " (unfinished)",
}
_CLASSIFIER_COLUMNS = {"sensitivity": "Sensitivity", "specificity": "Specificity", "brier": "Brier score"}
_OTHER_COLUMNS = {
    "iou": "IoU",
    "hd95": "HD95",
    "average_precision": "Average precision",
    "false_positives_per_image": "False positives per image",
    "negatives_marked": "Negatives marked",
    "patch_accuracy": "Patch accuracy",
    "empty_patch_accuracy": "Of an empty mask",
    "interactions": "Interactions",
    "seed_sd": "SD over seeds",
    "seconds_per_image": "Seconds per image",
}


def score_table(evaluation: Evaluation) -> pd.DataFrame:
    """One method, and the trivial baselines of each set."""
    metrics, own, trivial = evaluation.metrics, [], []
    of_method = {"floor": metrics.get("trivial", False), "seconds_per_image": evaluation.seconds_per_image}
    of_baseline = {"external": False, "prompt": metrics["prompt"], "floor": True}
    for section in evaluation.sections.values():
        row = {"method": metrics["method"]} | section.table_row(section.scores)
        own.append(row | provenance_cells(metrics, section) | of_method)
        for name, scores in section.baselines.items():
            trivial.append({"method": name} | section.table_row(scores) | of_baseline)
    return pd.DataFrame(own + trivial)


def interval_text(row: Mapping[Any, Any], column: str) -> str:
    """A column of a table's row, with the interval that stands beside it."""
    low, high = row[f"{column}_low"], row[f"{column}_high"]
    return estimate({"mean": row[column], "ci95": None if pd.isna(low) else (low, high)})


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The main columns as text. A column that no row has is left out."""
    rows = [{key: cell for key, cell in row.items() if pd.notna(cell)} for row in table.to_dict("records")]
    shown = _naming_columns(table)
    shown["Method"] = [
        row["method"] + "".join(text for flag, text in _FLAGS.items() if row.get(flag)) for row in rows
    ]
    shown["Split"] = [row.get("split", "") + (" (external)" if row.get("external") else "") for row in rows]
    title = "Score" if "Metric" in shown or "metric" not in rows[0] else HEADLINES[rows[0]["metric"]].title
    shown[f"{title} (95% interval)"] = [
        interval_text(row, row["metric"]) if row.get("status", "ok") == "ok" else row["status"]
        for row in table.to_dict("records")
    ]
    shown["n"] = [f"{row['cases']:.0f}" if "cases" in row else "" for row in rows]
    if table["prompt"].notna().any():
        shown["Prompt"] = table["prompt"].fillna("none")
    for row in rows:
        row["seed_sd"] = row.get(f"{row.get('metric')}_seed_sd")
        row.pop(row.get("metric", ""), None)
    for column, title in ((_CLASSIFIER_COLUMNS if "target" in table else {}) | _OTHER_COLUMNS).items():
        if having := [row for row in rows if row.get(column) is not None]:
            cells = numbers([row.get(column) for row in rows])
            units = {row["distance_unit"] for row in having} if column == "hd95" else set()
            if len(units) > 1:
                cells = [
                    f"{cell} {row['distance_unit']}" if column in row else cell
                    for cell, row in zip(cells, rows, strict=True)
                ]
            shown[f"{title} ({units.pop()})" if len(units) == 1 else title] = cells
    return shown


def readable_generalisation(table: pd.DataFrame) -> pd.DataFrame:
    shown = _naming_columns(table)
    shown["Metric"] = [HEADLINES[key].title for key in table["metric"]]
    for column, title in {"home": "At home", "elsewhere": "Elsewhere", "difference": "Difference"}.items():
        shown[f"{title} (95% interval)"] = [interval_text(row, column) for row in table.to_dict("records")]
    return shown.assign(n=table["cases"])


def _naming_columns(table: pd.DataFrame) -> pd.DataFrame:
    shown = (
        table.filter(["method", "data", "set", "label", "target", "split"])
        .fillna("")
        .rename(columns=str.capitalize)
    )
    if table["metric"].nunique() > 1:
        shown["Metric"] = [HEADLINES[key].title for key in table["metric"]]
    return shown


def write_score_tables(
    folder: Path, stem: str, table: pd.DataFrame, as_text: Callable[[pd.DataFrame], pd.DataFrame] = readable
) -> None:
    write_table(folder / f"{stem}.csv", table)
    shown = as_text(table).map(lambda cell: " ".join(str(cell).split()))
    write_text(folder / f"{stem}.md", _markdown(shown))
    write_text(folder / f"{stem}.tex", _latex(shown))


def _markdown(shown: pd.DataFrame) -> str:
    # An underscore inside a word is plain text already.
    special = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
    header, *body = (
        [special.sub(r"\\\g<0>", cell) for cell in row] for row in [shown.columns, *shown.to_numpy()]
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def _latex(shown: pd.DataFrame) -> str:
    table = str.maketrans(_LATEX_WORDS | {character: f"\\{character}" for character in "&%$#_{}"})
    escaped = shown.map(lambda cell: cell.translate(table)).rename(columns=lambda name: name.translate(table))
    names = {"Method", "Data", "Set", "Label", "Target", "Split", "Metric"}
    columns = "".join("l" if title in names else "r" for title in shown.columns)
    return "% Needs \\usepackage{booktabs}.\n" + escaped.to_latex(index=False, column_format=columns)
