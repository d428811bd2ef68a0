"""Means with intervals, and paired tests, with the subject as the unit of uncertainty."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

FEWEST_SUBJECTS_TO_BOOTSTRAP = 10
SIGNIFICANCE = 0.05
_RESAMPLES = 4000
_SIGN_FLIPS = 2**15


def summarise(values: pd.Series, subjects: pd.Series, bounds: tuple[float, float] = (0, 1)) -> dict[str, Any]:
    """The mean over cases, leaving out NaN, with its 95% interval kept within the metric's `bounds`.

    There is no interval for one subject, or where the subjects are unknown.
    """
    defined = values.dropna().astype(float)
    by_subject = defined.groupby(subjects)
    sums, counts = by_subject.sum().to_numpy(), by_subject.count().to_numpy()
    interval = None
    if len(sums) > 1:
        method = _bootstrap if len(sums) >= FEWEST_SUBJECTS_TO_BOOTSTRAP else _clustered_t
        interval = np.clip(method(sums, counts), *bounds).tolist()
    return {"mean": float(defined.mean()), "ci95": interval, "cases": len(defined)}


def _bootstrap(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=(_RESAMPLES // 20, len(sums))) for _ in range(20))
    return np.percentile([sums[drawn].sum(1) / counts[drawn].sum(1) for drawn in draws], [2.5, 97.5])


def _clustered_t(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    subjects = len(sums)
    mean = sums.sum() / counts.sum()
    error = math.sqrt(subjects / (subjects - 1) * ((sums - mean * counts) ** 2).sum()) / counts.sum()
    return mean + np.array([-1, 1]) * stats.t.ppf(0.975, subjects - 1) * error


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
