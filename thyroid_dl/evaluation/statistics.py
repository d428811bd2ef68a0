"""Statistics of rows, with intervals and paired tests whose unit of uncertainty is the subject."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

FEWEST_SUBJECTS_TO_BOOTSTRAP = 10
SIGNIFICANCE = 0.05
_RESAMPLES_OF_A_MEAN, _RESAMPLES = 4000, 2000
_SIGN_FLIPS = 2**15

Summary = dict[str, Any]
Bounds = tuple[float, float]

UNBOUNDED = (0, math.inf)


@dataclass(frozen=True)
class Mean:
    """The mean of a column, or its sum over that of `per`, from 0 to 1. Rows also have a `subject`.

    Attributes:
        when_undefined: What a NaN counts as in a difference, where the other method has a value.
    """

    column: str
    per: str | None = None
    when_undefined: float = math.nan

    def by_row(self, rows: pd.DataFrame) -> pd.Series:
        values = rows[self.column].astype(float)
        return values / rows[self.per].astype(float) if self.per else values

    def value(self, rows: pd.DataFrame) -> float:
        return self.summarise(rows.assign(subject=None))["mean"]

    def summarise(self, rows: pd.DataFrame) -> Summary:
        return summarise(rows[self.column], rows["subject"], per=rows[self.per] if self.per else None)

    def difference(self, first: pd.DataFrame, second: pd.DataFrame) -> Summary:
        ours, theirs = first[self.column].astype(float), second[self.column].astype(float)
        gaps = ours.fillna(self.when_undefined) - theirs.fillna(self.when_undefined)
        gaps = gaps[self.by_row(first).notna() | self.by_row(second).notna()]
        subjects = first["subject"][gaps.index]
        summary = summarise(gaps, subjects, (-1, 1), first[self.per] if self.per else None)
        return summary | {"p": paired_p_value(gaps, subjects), "subjects": subjects.nunique()}


def summarise(
    values: pd.Series, subjects: pd.Series, bounds: Bounds = (0, 1), per: pd.Series | None = None
) -> Summary:
    """The mean over cases, leaving out NaN, with its 95% interval kept within the metric's `bounds`.

    With `per`, it is the ratio of the two sums. There is no interval for one subject, or for unknown ones.
    """
    defined = values.dropna().astype(float)
    weights = pd.Series(1.0, defined.index) if per is None else per[defined.index].astype(float)
    defined, weights = defined[weights > 0], weights[weights > 0]
    sums, counts = defined.groupby(subjects).sum().to_numpy(), weights.groupby(subjects).sum().to_numpy()
    interval = None
    if len(sums) > 1:
        method = _bootstrap if len(sums) >= FEWEST_SUBJECTS_TO_BOOTSTRAP else _clustered_t
        interval = np.clip(method(sums, counts), *bounds).tolist()
    mean = float(defined.sum() / weights.sum()) if len(defined) else math.nan
    return {"mean": mean, "ci95": interval, "cases": len(defined)}


def _bootstrap(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    samples = (rng.integers(len(sums), size=(_RESAMPLES_OF_A_MEAN // 20, len(sums))) for _ in range(20))
    return np.percentile([sums[taken].sum(1) / counts[taken].sum(1) for taken in samples], [2.5, 97.5])


def _clustered_t(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    subjects = len(sums)
    mean = sums.sum() / counts.sum()
    error = math.sqrt(subjects / (subjects - 1) * ((sums - mean * counts) ** 2).sum()) / counts.sum()
    return _t_interval(mean, error, subjects)


def _t_interval(centre: float, error: float, subjects: int) -> np.ndarray:
    return centre + np.array([-1, 1]) * stats.t.ppf(0.975, subjects - 1) * error


def resampled(of_rows: Callable[[np.ndarray], float], subjects: pd.Series, bounds: Bounds) -> Summary:
    """A statistic of row numbers, with a bootstrap over subjects or, for few of them, a jackknife."""
    codes, names = pd.factorize(subjects)
    rows, count = np.arange(len(codes)), len(names)
    value, interval = float(of_rows(rows)), np.full(2, np.nan)
    if count >= FEWEST_SUBJECTS_TO_BOOTSTRAP and not math.isnan(value):
        rng = np.random.default_rng(0)
        repeats = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
        interval = np.nanpercentile([of_rows(rows.repeat(times[codes])) for times in repeats], [2.5, 97.5])
    elif count > 1:
        without_each = [of_rows(rows[codes != code]) for code in range(count)]
        interval = _t_interval(value, math.sqrt((count - 1) * np.var(without_each)), count)
    ci95 = None if np.isnan(interval).any() else np.clip(interval, *bounds).tolist()
    return {"mean": value, "ci95": ci95, "cases": len(rows)}


def paired_p_value(differences: pd.Series, subjects: pd.Series) -> float:
    """Two-sided, from flipping the sign of each subject's differences: exact for up to 15 subjects."""
    sums = differences.dropna().groupby(subjects).sum().to_numpy(float)
    if len(sums) < 2:
        return math.nan
    result = stats.permutation_test(
        (sums,), np.sum, permutation_type="samples", n_resamples=_SIGN_FLIPS, batch=1024, random_state=0
    )
    return float(result.pvalue)


def least_p_value(subjects: int) -> float:
    """The p-value when every subject favours the same method."""
    return min(1.0, 2.0 ** (1 - subjects))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction for the number of tests. A NaN stays NaN and counts as no test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return corrected


def with_interval(name: str, summary: Summary) -> dict[str, float]:
    """A summary as three cells of a table."""
    low, high = summary["ci95"] or (math.nan, math.nan)
    return {name: summary["mean"], f"{name}_low": low, f"{name}_high": high}
