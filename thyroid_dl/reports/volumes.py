"""The report on reconstructed or segmented volumes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from thyroid_dl.core.labels import Labels
from thyroid_dl.evaluation.measurement.measurements import Row
from thyroid_dl.io.masks import label_colours
from thyroid_dl.reports.formatting import counted
from thyroid_dl.reports.page import write_page

MOST_OBJECTS_SHOWN = 12


@dataclass(frozen=True)
class VolumeSection:
    """One volume's image, what is worth saying about it, and its rows of measurements.csv."""

    case: str
    image_uri: str
    facts: list[str]
    rows: list[Row] = field(default_factory=list)


def write_volume_report(
    path: Path, sections: list[VolumeSection], labels: Labels | None, notes: list[str], subjects: list[Row]
) -> None:
    write_page(
        path,
        "volumes.html",
        count=counted(len(sections), "volume"),
        sections=sections,
        notes=notes,
        colours=label_colours(labels) if labels else {},
        subjects=subjects,
        most_objects=MOST_OBJECTS_SHOWN,
    )


def describe_volumes(rows: Sequence[Row]) -> list[str]:
    """A line for each label, such as `thyroid: 14.20 ml in 2 objects`."""
    lines = []
    for label in dict.fromkeys(row["label"] for row in rows):
        own = [row for row in rows if row["label"] == label]
        line = f"{label}: {sum(row['volume_ml'] for row in own):.2f} ml in {counted(len(own), 'object')}"
        if truncated := sum(row["truncated"] for row in own):
            line += f", {truncated} truncated by the edge of the scan"
        lines.append(line)
    return lines or ["The model predicted nothing."]


def describe_subjects(subjects: Sequence[Row]) -> list[str]:
    lines = []
    for row in subjects:
        volumes = {part: row[f"{part}_ml"] for part in ("left", "right", "total")}
        listed = ", ".join(
            f"{part} {'unknown' if math.isnan(ml) else f'{ml:.2f} ml'}" for part, ml in volumes.items()
        )
        lines.append(f"Subject {row['subject']}: {listed}{' (truncated)' * row['truncated']}")
    return lines
