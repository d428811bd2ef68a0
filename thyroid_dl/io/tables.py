"""CSV files as spreadsheets save them, and as spreadsheets can safely open them."""

import csv
import io
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from thyroid_dl.errors import InputError
from thyroid_dl.io.files import read_text, write_text

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_MOST_TITLE_LINES = 30


@dataclass(frozen=True)
class Row:
    """One row's cells, as text, by column name. `where` names the file and line for messages."""

    cells: dict[str, str]
    where: str

    def get(self, column: str) -> str | None:
        return self.cells.get(column) or None

    def required(self, column: str) -> str:
        if not (text := self.cells[column]):
            raise InputError(f"{self.where} has no {column}. Fill it in or delete the row.")
        return text

    def positive_number(self, column: str) -> float | None:
        if (text := self.get(column)) is None:
            return None
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        if not 0 < number < math.inf:
            raise InputError(
                f"{self.where}: {column} is '{text}'. Write a positive number, or leave it empty."
            )
        return number


def path_beside(table: Path, cell: str) -> Path:
    """The file that a cell names, relative to its table and with either kind of slash."""
    return Path(os.path.normpath(table.absolute().parent / cell.replace("\\", "/")))


def column_name(text: str) -> str:
    """`Spacing X` and `spacing_x` are one column."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names all the required columns."""
    lines = io.StringIO(read_text(path), newline="").readlines()
    start, separator, header = _find_header(path, lines, required)
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{path} has the column {', '.join(sorted(repeated))} twice. Rename or delete one.")
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for raw_cells in reader:
            cells = [_unescape(cell.strip()) for cell in raw_cells]
            where = f"{path}, row {start + 1 + reader.line_num}"
            if any(cells[len(header) :]):
                raise InputError(
                    f"{where} has more cells than the header. Quote cells that hold '{separator}'."
                )
            cells += [""] * (len(header) - len(cells))
            if any(cells) and [column_name(cell) for cell in cells] != header:
                rows.append(
                    Row({name: cell for name, cell in zip(header, cells, strict=False) if name}, where)
                )
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}. Look for an unclosed quote.") from error
    if not rows:
        raise InputError(f"{path} has no rows below its header. Add one for each case.")
    return rows


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
            header = [column_name(cell) for cell in cells]
            if set(required) <= set(header):
                return index, separator, header
    raise InputError(
        f"{path} has no header with the columns {', '.join(required)}. Add that line at its top."
    )


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` removes."""
    safe = table.rename(columns=_escape)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_escape)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def _escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
