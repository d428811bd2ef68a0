"""The area under the ROC curve, with intervals and a paired test whose unit is the subject."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from thyroid_dl.evaluation.statistics import Summary, least_p_value, resampled

OF_CLASS = "probability_"


class Ranking:
    """One class against the rest. It is sorted once, so that each resample takes linear time."""

    def __init__(self, is_positive: np.ndarray, scores: np.ndarray) -> None:
        self._is_positive = np.asarray(is_positive, bool)
        self._distinct, self._ranks = np.unique(scores, return_inverse=True)

    def auc(self, taken: np.ndarray | slice = slice(None)) -> float:
        """Of the rows with these numbers. Ties count a half, and it is NaN without both classes."""
        negatives, positives = self._counts(taken)
        pairs = negatives.sum() * positives.sum()
        return float(positives @ _beaten(negatives) / pairs) if pairs else math.nan

    def influences(self) -> np.ndarray:
        """Each row's term in the AUC's error, from DeLong's placement values."""
        (negatives, positives), auc = self._counts(slice(None)), self.auc()
        if math.isnan(auc):
            return np.full(len(self._ranks), np.nan)
        of_positive = (_beaten(negatives) / negatives.sum() - auc) / positives.sum()
        of_negative = (1 - _beaten(positives) / positives.sum() - auc) / negatives.sum()
        return np.where(self._is_positive, of_positive[self._ranks], of_negative[self._ranks])

    def _counts(self, taken: np.ndarray | slice) -> np.ndarray:
        codes = 2 * self._ranks[taken] + self._is_positive[taken]
        return np.bincount(codes, minlength=2 * len(self._distinct)).reshape(-1, 2).T


def _beaten(counts: np.ndarray) -> np.ndarray:
    return counts.cumsum() - counts / 2


@dataclass(frozen=True)
class Auc:
    """Of the rows of a classifier's cases.csv. It has the methods of a `Mean`.

    With several classes it is the mean AUC of each against the rest. With a column `seed` it is the mean of
    the seeds' AUCs, since the AUC of their mean probability would be an ensemble's.
    """

    def value(self, rows: pd.DataFrame) -> float:
        return _mean_auc(_rankings(rows, rows.index.unique()))

    def summarise(self, rows: pd.DataFrame) -> Summary:
        subjects = _subjects(rows)
        rankings = _rankings(rows, subjects.index)
        return resampled(lambda taken: _mean_auc(rankings, taken), subjects, (0, 1))

    def difference(self, first: pd.DataFrame, second: pd.DataFrame) -> Summary:
        """`p` is from DeLong's test, with its terms summed by subject as in Obuchowski (1997)."""
        subjects = _subjects(first)
        ours, theirs = _rankings(first, subjects.index), _rankings(second, subjects.index)
        gap = resampled(lambda taken: _mean_auc(ours, taken) - _mean_auc(theirs, taken), subjects, (-1, 1))
        count, p = subjects.nunique(), math.nan
        if count > 1 and not math.isnan(gap["mean"]):
            terms = [np.mean([one.influences() for one in rankings], axis=0) for rankings in (ours, theirs)]
            by_subject = np.bincount(pd.factorize(subjects)[0], terms[0] - terms[1])
            error = math.sqrt(count / (count - 1) * (by_subject**2).sum())
            p = 2 * stats.t.sf(abs(gap["mean"]) / max(error, 1e-12), count - 1)
            p = max(float(p), least_p_value(count))  # Few subjects can agree by chance, and show no error.
        return gap | {"p": p, "subjects": count}


def one_against_rest(rows: pd.DataFrame) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Whether each row is of a class, and its probability of that. Of two classes, only the positive one."""
    if columns := [
        column for column in rows.columns if column.startswith(OF_CLASS) and rows[column].notna().all()
    ]:
        names = {column.removeprefix(OF_CLASS): column for column in columns}
        return {
            name: ((rows["class"] == name).to_numpy(), rows[c].to_numpy(float)) for name, c in names.items()
        }
    return {"": (rows["truth"].to_numpy(float) == 1, rows["probability"].to_numpy(float))}


def _subjects(rows: pd.DataFrame) -> pd.Series:
    return rows["subject"][~rows.index.duplicated()]


def _rankings(rows: pd.DataFrame, order: pd.Index) -> list[Ranking]:
    by_seed = [one for _, one in rows.groupby("seed")] if "seed" in rows else [rows]
    pairs = [pair for one in by_seed for pair in one_against_rest(one.loc[order]).values()]
    return [Ranking(*pair) for pair in pairs if pair[0].any()]


def _mean_auc(rankings: list[Ranking], taken: np.ndarray | slice = slice(None)) -> float:
    """A class that a resample lacks is left out of its mean."""
    values = [value for one in rankings if not math.isnan(value := one.auc(taken))]
    return sum(values) / len(values) if values else math.nan
