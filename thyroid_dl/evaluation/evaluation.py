"""Scoring one method on a set of cases, and the files that hold the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from thyroid_dl.data.cases import Case, Example
from thyroid_dl.data.module import DataModule
from thyroid_dl.evaluation.scorer import Answer, CaseScores, Scorer
from thyroid_dl.io.files import read_json, write_json
from thyroid_dl.io.scans import write_mask
from thyroid_dl.io.tables import read_table, write_table
from thyroid_dl.parallel import map_in_order

_TEXT_COLUMNS = ["case", "subject", "label"]


class Method(Protocol):
    """Anything that answers cases. `is_parallel` is false where one case already takes all the cores."""

    is_parallel: bool

    def answer(self, example: Example) -> Answer: ...


@dataclass(frozen=True)
class Evaluation:
    """The content of metrics.json and cases.csv. Time is kept apart, so that those two repeat exactly."""

    metrics: dict[str, Any]
    cases: pd.DataFrame
    seconds_per_image: float | None

    def write(self, folder: Path) -> None:
        """metrics.json comes last: it marks the folder as finished."""
        write_table(folder / "cases.csv", self.cases)
        write_json(folder / "timing.json", {"seconds_per_image": self.seconds_per_image})
        write_json(folder / "metrics.json", self.metrics)

    @classmethod
    def read(cls, folder: Path) -> "Evaluation":
        cases = pd.DataFrame([row.cells for row in read_table(folder / "cases.csv", _TEXT_COLUMNS)])
        cases = cases.mask(cases == "")
        numbers = cases.columns.drop(_TEXT_COLUMNS)
        cases[numbers] = cases[numbers].astype(float)
        return cls(
            read_json(folder / "metrics.json"), cases, read_json(folder / "timing.json")["seconds_per_image"]
        )


def have_spacing(data: DataModule, cases: Sequence[Case]) -> bool:
    """Whether every case can be measured in millimetres."""
    facts = (data.catalogue.facts[case.name] for case in cases)
    return all(len(fact.spacing_mm or ()) == len(fact.shape) for fact in facts)


def evaluate_method(
    method: Method, data: DataModule, cases: Sequence[Case], scorer: Scorer, masks: Path | None
) -> Evaluation:
    """Score each case, writing its mask, in the data's label values, into `masks`."""

    def score(case: Case) -> tuple[CaseScores, float | None]:
        example = data.load(case)
        answer = method.answer(example)
        if masks is not None:
            write_mask(masks, case.name, data.labels.paint(answer.regions), example.scan)
        return scorer.score(example, answer), answer.seconds

    workers = data.options.num_workers if method.is_parallel else 1
    scores, seconds = zip(*map_in_order(score, cases, "Scoring", workers), strict=True)
    return Evaluation(*scorer.summarise(scores), None if None in seconds else float(np.median(seconds)))
