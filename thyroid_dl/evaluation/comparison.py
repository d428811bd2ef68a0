"""Several methods' scores on the same cases: their ranks, and their paired differences."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thyroid_dl.evaluation.evaluation import Evaluation
from thyroid_dl.evaluation.statistics import SIGNIFICANCE, holm, least_p_value, paired_p_value, summarise

TOO_FEW_SUBJECTS = "too few subjects to tell"

_DIFFERENCE_COLUMNS = ["label", "method", "other", "difference", "low", "high", "p", "p_corrected", "verdict"]


@dataclass(frozen=True)
class Scored:
    """One method: an evaluation for each of its seeds, and the folder with the first one's masks."""

    name: str
    evaluations: Sequence[Evaluation]
    masks: Path
    is_floor: bool

    @property
    def prompt(self) -> str | None:
        return self.evaluations[0].metrics["prompt"]

    @property
    def labels(self) -> list[str]:
        return list(self.evaluations[0].metrics["labels"])

    @cached_property
    def _cases(self) -> pd.DataFrame:
        return pd.concat([evaluation.cases for evaluation in self.evaluations])

    def dice(self, label: str) -> pd.Series:
        """By case name, averaged over the seeds."""
        return self._cases[self._cases["label"] == label].groupby("case", sort=False)["dice"].mean()

    def row(self, label: str, subjects: pd.Series) -> dict[str, Any]:
        by_seed = [evaluation.metrics["labels"][label] for evaluation in self.evaluations]
        means = pd.DataFrame(
            [{k: v["mean"] for k, v in seed.items() if "mean" in v} for seed in by_seed], dtype=float
        )
        seconds = pd.Series([evaluation.seconds_per_image for evaluation in self.evaluations], dtype=float)
        dice = _estimate("dice", self.dice(label), subjects)
        return {
            "method": self.name,
            "label": label,
            **dice,
            **means.drop(columns="dice").mean().to_dict(),
            "distance_unit": self.evaluations[0].metrics["distance_unit"],
            "prompt": self.prompt,
            "floor": self.is_floor,
            "seeds": len(by_seed),
            "dice_seed_sd": means["dice"].std(),
            "seconds_per_image": seconds.mean(),
            "status": "ok",
        }


@dataclass(frozen=True)
class Comparison:
    """`subjects` gives each scored case's subject by its name; `failures` each failed method's cause."""

    methods: Sequence[Scored]
    subjects: pd.Series
    failures: Mapping[str, str]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for method in self.methods for label in method.labels))

    def ranked(self, label: str) -> list[Scored]:
        """Automatic methods and then prompted ones, each by falling Dice."""
        having = [method for method in self.methods if label in method.labels]
        return sorted(having, key=lambda m: (m.prompt is not None, -np.nan_to_num(m.dice(label).mean())))

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [method.row(label, self.subjects) for label in self.labels for method in self.ranked(label)]
        rows += [
            {"method": name, "label": label, "status": "failed", "error": cause}
            for name, cause in self.failures.items()
            for label in self.labels or [""]
        ]
        table = pd.DataFrame(rows)
        first = ["method", "label", "dice", "dice_low", "dice_high"]
        columns = dict.fromkeys([*first, *table.columns, "distance_unit", "prompt", "seeds", "error"])
        return table.reindex(columns=list(columns)).astype({"seeds": "Int64"})

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Every pair of automatic methods and every pair of prompted ones, corrected within each label."""
        rows = []
        for label in self.labels:
            pairs = [
                (a, b) for a, b in combinations(self.ranked(label), 2) if bool(a.prompt) == bool(b.prompt)
            ]
            gaps = [_paired_gaps(a.dice(label), b.dice(label)) for a, b in pairs]
            p_values = np.array([paired_p_value(gap, self.subjects) for gap in gaps], float)
            for (a, b), gap, p, corrected in zip(pairs, gaps, p_values, holm(p_values), strict=True):
                verdict = _verdict(corrected, gap.mean(), self.subjects[gap.index].nunique(), len(pairs))
                estimate = _estimate("difference", gap, self.subjects, (-1, 1)).values()
                rows.append([label, a.name, b.name, *estimate, p, corrected, verdict])
        return pd.DataFrame(rows, columns=_DIFFERENCE_COLUMNS)

    def by_group(self, groups: pd.Series) -> pd.DataFrame:
        """Each method's Dice in each group. `groups` gives each case's group by its name."""
        return pd.DataFrame(
            {"method": method.name, "label": label, "group": group, "cases": dice.count()}
            | _estimate("dice", dice, self.subjects)
            for label in self.labels
            for method in self.ranked(label)
            for group, dice in method.dice(label).groupby(groups)
        )


def _paired_gaps(first: pd.Series, second: pd.Series) -> pd.Series:
    """Where only one method invents an object, the other's rightly empty answer counts as 1."""
    return (first.fillna(1) - second.fillna(1))[first.notna() | second.notna()]


def _estimate(
    name: str, values: pd.Series, subjects: pd.Series, bounds: tuple[int, int] = (0, 1)
) -> dict[str, float]:
    summary = summarise(values, subjects, bounds)
    low, high = summary["ci95"] or (math.nan, math.nan)
    return {name: summary["mean"], f"{name}_low": low, f"{name}_high": high}


def _verdict(corrected_p: float, difference: float, subjects: int, tests: int) -> str:
    if corrected_p < SIGNIFICANCE:
        return "better" if difference > 0 else "worse"
    return TOO_FEW_SUBJECTS if least_p_value(subjects) * tests >= SIGNIFICANCE else "no clear difference"
