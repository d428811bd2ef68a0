"""The table that says whose lobe each sweep shows."""

import os
from dataclasses import dataclass
from pathlib import Path

from thyroid_dl.errors import InputError
from thyroid_dl.io.files import case_names
from thyroid_dl.io.tables import Row, path_beside, read_table

SIDES = ("left", "right")
TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}


@dataclass(frozen=True)
class ListedSweep:
    """A sweep to reconstruct. `calibration` is its own, if the table gives one."""

    case: str
    path: Path
    subject: str | None = None
    side: str | None = None
    calibration: Path | None = None


def read_sweep_table(path: Path) -> list[ListedSweep]:
    """The columns are sweep, subject, side and optionally calibration. Paths are relative to the table."""
    rows = read_table(path, ["sweep", "subject", "side"])
    files = [path_beside(path, row.required("sweep")) for row in rows]
    names = case_names(files, Path(os.path.commonpath([file.parent for file in files])))
    sweeps = []
    first_row: dict[str, Row] = {}
    for row, file, name in zip(rows, files, names, strict=True):
        calibration = row.get("calibration")
        own = path_beside(path, calibration) if calibration else None
        sweep = ListedSweep(name, file, row.required("subject"), _side(row), own)
        for what in (str(file), f"The {sweep.side} lobe of {sweep.subject}"):
            if (earlier := first_row.setdefault(what, row)) is not row:
                raise InputError(
                    f"{what} is listed twice: in {earlier.where} and {row.where}. "
                    "Keep one row, or give each visit its own subject name."
                )
        sweeps.append(sweep)
    return sweeps


def _side(row: Row) -> str:
    word = row.required("side")
    for side in SIDES:
        if word.lower() in (side, side[0]):
            return side
    raise InputError(f"{row.where}: side is '{word}'. Write left or right, as the patient has them.")
