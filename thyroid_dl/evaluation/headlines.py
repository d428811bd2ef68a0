"""The one metric that heads a label's scores and ranks methods. The reference decides which it is."""

from dataclasses import dataclass

import pandas as pd

from thyroid_dl.evaluation.classification.auc import Auc
from thyroid_dl.evaluation.statistics import Mean


@dataclass(frozen=True)
class Headline:
    """A fraction between 0 and 1. It applies to rows in which the column `evidence` is ever above 0."""

    key: str
    title: str
    statistic: Mean | Auc
    evidence: str
    higher_is_better: bool = True
    test: str = "flipping the signs of subjects' differences"

    def merit(self, value: float) -> float:
        return value if self.higher_is_better else 1 - value


# Where only one of two methods marks an empty image, the other's rightly empty prediction counts as 1.
DICE = Headline("dice", "Dice", Mean("dice", when_undefined=1), "reference_px")
BOX_SENSITIVITY = Headline("box_sensitivity", "Sensitivity at IoU 0.5", Mean("boxes_found", "boxes"), "boxes")
NEGATIVES_MARKED = Headline(
    "negatives_marked",
    "Negative images with a finding",
    Mean("negative_images_marked", "negative_images"),
    "negative_images",
    higher_is_better=False,
)
AUC = Headline("auc", "AUC", Auc(), "object", test="DeLong's test, clustered by subject")
HEADLINES = {headline.key: headline for headline in (DICE, BOX_SENSITIVITY, NEGATIVES_MARKED, AUC)}


def applies(headline: Headline, rows: pd.DataFrame) -> bool:
    return headline.evidence in rows and rows[headline.evidence].sum() > 0


def headline_of(rows: pd.DataFrame) -> Headline:
    """For the rows of one label in one set."""
    return next(headline for headline in HEADLINES.values() if applies(headline, rows))
