"""One method's scores, set by set and label by label, and the files that hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from thyroid_dl.evaluation.headlines import Headline, headline_of
from thyroid_dl.evaluation.statistics import with_interval
from thyroid_dl.io.files import read_json, write_json
from thyroid_dl.io.tables import read_table, write_table

SectionKey = tuple[str | None, str]

_NAMES = ["case", "subject"]
_TEXT_COLUMNS = [*_NAMES, "label", "set", "split", "annotation", "target", "truth", "class", "predicted"]


def means_in(scores: Mapping[str, Any]) -> dict[str, float]:
    """Of the scores that are one number, and no group of scores or setting."""
    return {name: one["mean"] for name, one in scores.items() if isinstance(one, dict) and "mean" in one}


@dataclass(frozen=True, eq=False)
class Section:
    """One label in one set, which has a name only in a mix.

    Attributes:
        about: The set's part of metrics.json.
        rows: Those of cases.csv, by the case's name.
    """

    set_name: str | None
    label: str
    about: Mapping[str, Any]
    rows: pd.DataFrame

    @property
    def title(self) -> str:
        return f"{self.label} in {self.set_name}" if self.set_name else self.label

    @property
    def scores(self) -> Mapping[str, Any]:
        return self.about["labels"][self.label]

    @property
    def trivial_scores(self) -> Mapping[str, Any] | None:
        return self.about["floor"] and self.about["floor"]["labels"][self.label]

    @property
    def baselines(self) -> Mapping[str, Mapping[str, Any]]:
        """The scores of each trivial baseline, by its name."""
        return {self.about["floor"]["method"]: self.trivial_scores} if self.trivial_scores else {}

    @cached_property
    def headline(self) -> Headline:
        return headline_of(self.rows)

    @property
    def cells(self) -> dict[str, Any]:
        """What says, in any table, which cases a score is of."""
        source = {"set": self.set_name} if self.set_name else {"data": self.about.get("data")}
        return source | {
            "label": self.label,
            "split": self.about["split"],
            "metric": self.headline.key,
            "cases": len(self.rows),
        }

    def table_row(self, scores: Mapping[str, Any]) -> dict[str, Any]:
        """The headline metric with its interval, and the other means."""
        key = self.headline.key
        return (
            self.cells
            | with_interval(key, scores[key])
            | means_in(scores)
            | {key: self.about[key] for key in ("distance_unit",) if key in self.about}
        )

    @property
    def case_names(self) -> pd.Series:
        """Of each row."""
        return self.rows.index.to_series()

    def over_seeds(self, sections: Sequence["Section"]) -> "Section":
        """With each case's scores averaged over several trainings, of which this is one."""
        by_case = pd.concat([section.rows for section in sections]).groupby("case", sort=False)
        return replace(self, rows=by_case.mean(numeric_only=True).assign(subject=by_case["subject"].first()))


class TargetSection(Section):
    """One classification target in one set, with a row for each nodule."""

    @property
    def scores(self) -> Mapping[str, Any]:
        return self.about["targets"][self.label]

    @property
    def baselines(self) -> Mapping[str, Mapping[str, Any]]:
        return self.about["baselines"]

    @property
    def cells(self) -> dict[str, Any]:
        cells = super().cells | {"cases": self.rows.index.nunique()}  # Each seed repeats the rows.
        return {"target" if name == "label" else name: cell for name, cell in cells.items()}

    @property
    def case_names(self) -> pd.Series:
        return self.rows["case"]

    def over_seeds(self, sections: Sequence[Section]) -> Section:
        """With the rows of them all, since an AUC is no mean of rows."""
        return replace(
            self, rows=pd.concat([one.rows.assign(seed=seed) for seed, one in enumerate(sections)])
        )


@dataclass(frozen=True)
class Evaluation:
    """The content of metrics.json and cases.csv. Time is kept apart, so that those two repeat exactly."""

    metrics: dict[str, Any]
    cases: pd.DataFrame
    seconds_per_image: float | None

    @property
    def sets(self) -> dict[str | None, dict[str, Any]]:
        return self.metrics.get("sets") or {None: self.metrics}

    @cached_property
    def sections(self) -> dict[SectionKey, Section]:
        sections: dict[SectionKey, Section] = {}
        for name, about in self.sets.items():
            cases = self.cases[self.cases["set"] == name] if name else self.cases
            for target in about.get("targets", ()):
                nodules = cases.set_axis(
                    [f"{case}#{number:.0f}" for case, number in cases[["case", "object"]].to_numpy()]
                )
                sections[name, target] = TargetSection(name, target, about, nodules)
            for label in about.get("labels", ()):
                rows = cases[cases["label"] == label].set_index("case")
                sections[name, label] = Section(name, label, about, rows)
        return sections

    def write(self, folder: Path) -> None:
        """metrics.json comes last: it marks the folder as finished."""
        write_table(folder / "cases.csv", self.cases)
        write_json(folder / "timing.json", {"seconds_per_image": self.seconds_per_image})
        write_json(folder / "metrics.json", self.metrics)

    @classmethod
    def read(cls, folder: Path) -> "Evaluation":
        cases = pd.DataFrame([row.cells for row in read_table(folder / "cases.csv", _NAMES)])
        cases = cases.mask(cases == "")
        numbers = cases.columns.difference(_TEXT_COLUMNS)
        cases[numbers] = cases[numbers].astype(float)
        # Up to 0.3.0 every case had a mask, and negatives were not counted.
        if "label" in cases and "annotation" not in cases:
            cases["negative_images"] = (cases["reference_px"] == 0).astype(float)
            cases["negative_images_marked"] = cases["negative_images"] * (cases["predicted_px"] > 0)
        seconds = read_json(folder / "timing.json")["seconds_per_image"]
        return cls(read_json(folder / "metrics.json"), cases, seconds)
