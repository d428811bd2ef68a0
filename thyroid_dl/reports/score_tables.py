"""The table of scores, for a spreadsheet, a README and a paper."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from thyroid_dl.io.files import write_text
from thyroid_dl.io.tables import write_table
from thyroid_dl.reports.formatting import METRIC_TITLES, estimate, number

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


def score_rows(method: str, labels: Mapping[str, Any], **about: Any) -> list[dict[str, Any]]:
    """A row for each label: the means, with the interval of Dice."""
    rows = []
    for label, scores in labels.items():
        low, high = scores["dice"]["ci95"] or (math.nan, math.nan)
        means = {name: scores[name]["mean"] for name in METRIC_TITLES if name in scores}
        rows.append(
            {"method": method, "label": label, "dice": None, "dice_low": low, "dice_high": high}
            | means
            | about
        )
    return rows


def score_table(metrics: Mapping[str, Any], seconds_per_image: float | None) -> pd.DataFrame:
    """One method and its floor."""
    about = {"distance_unit": metrics["distance_unit"], "prompt": metrics["prompt"]}
    rows = score_rows(metrics["method"], metrics["labels"], **about, seconds_per_image=seconds_per_image)
    if floor := metrics["floor"]:
        rows += score_rows(floor["method"], floor["labels"], **about)
    return pd.DataFrame(rows)


def interval_text(mean: float, low: float, high: float) -> str:
    return estimate({"mean": mean, "ci95": None if pd.isna(low) else (low, high)})


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The main columns as text. A column that no row has is left out."""
    units = table["distance_unit"].dropna()
    dice = [interval_text(*row) for row in table[["dice", "dice_low", "dice_high"]].to_numpy()]
    if "status" in table:
        dice = [
            text if status == "ok" else status for text, status in zip(dice, table["status"], strict=True)
        ]
    shown = pd.DataFrame({"Method": table["method"], "Label": table["label"], "Dice (95% interval)": dice})
    titles = {
        "iou": "IoU",
        "hd95": f"HD95 ({units.iloc[0]})" if len(units) else "HD95",
        "patch_accuracy": "Patch accuracy",
        "interactions": "Interactions",
        "dice_seed_sd": "SD over seeds",
        "seconds_per_image": "Seconds per image",
    }
    if table["prompt"].notna().any():
        shown["Prompt"] = table["prompt"].fillna("none")
    for column, title in titles.items():
        if column in table and table[column].notna().any():
            shown[title] = table[column].map(number)
    return shown


def write_score_tables(folder: Path, stem: str, table: pd.DataFrame) -> None:
    write_table(folder / f"{stem}.csv", table)
    shown = readable(table)
    rows = [[" ".join(str(cell).split()) for cell in row] for row in [shown.columns, *shown.to_numpy()]]
    write_text(folder / f"{stem}.md", _markdown(rows))
    write_text(folder / f"{stem}.tex", _latex(rows))


def _markdown(rows: list[list[str]]) -> str:
    # An underscore inside a word is plain text already.
    special = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
    header, *body = ([special.sub(r"\\\g<0>", cell) for cell in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def _latex(rows: list[list[str]]) -> str:
    table = str.maketrans(_LATEX_WORDS | {character: f"\\{character}" for character in "&%$#_{}"})
    header, *body = (" & ".join(cell.translate(table) for cell in row) + r" \\" for row in rows)
    columns = "ll" + "r" * (len(rows[0]) - 2)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            header,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
            "",
        ]
    )
