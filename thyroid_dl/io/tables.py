"""Tables as spreadsheets save them, and as spreadsheets can safely open them."""

from __future__ import annotations

import csv
import io
import math
import os
import re
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from thyroid_dl.errors import InputError
from thyroid_dl.io.files import read_bytes, write_text

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_MOST_TITLE_LINES = 30
_PATH_COLUMNS = {"case", "image", "mask", "sweep", "calibration", "run", "overrides"}
_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\0\u200b\ufeff")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")

# A row's number and its cells.
_Record = tuple[int, list[str]]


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


def read_any_text(path: Path) -> str:
    """Text as Excel and Notepad save it: UTF-8, UTF-16 with a byte order mark, or Windows-1252."""
    from bs4 import UnicodeDammit

    if not (content := read_bytes(path)):
        return ""
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names all the required columns, of a CSV or .xlsx file."""
    if path.suffix.lower() in _OTHER_SPREADSHEETS:
        raise InputError(f"{path} is a kind of spreadsheet that is not read. Save it as .xlsx or CSV.")
    read = _workbook_records if path.suffix.lower() in _WORKBOOKS else _text_records
    (_, titles), *records = read(path, required)
    header = [column_name(title) for title in titles]
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{path} has the column {', '.join(sorted(repeated))} twice. Rename or delete one.")
    rows = []
    for number, raw_cells in records:
        cells, where = [_unescape(cell.strip()) for cell in raw_cells], f"{path}, row {number}"
        if any(cells[len(header) :]):
            raise InputError(f"{where} has more cells than the header. Quote cells that hold the separator.")
        cells += [""] * (len(header) - len(cells))
        if any(cells) and [column_name(cell) for cell in cells] != header:
            named = zip(header, cells, strict=False)
            rows.append(Row({name: _as_seen(cell, name) for name, cell in named if name}, where))
    if not rows:
        raise InputError(f"{path} has no rows below its header. Add one for each case.")
    return rows


def _as_seen(cell: str, column: str) -> str:
    """One spelling for text that looks the same, or one subject could pass for two. Paths are exempt."""
    if column in _PATH_COLUMNS:
        return cell
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def _is_header(cells: Sequence[str], required: Sequence[str]) -> bool:
    return set(required) <= set(map(column_name, cells))


def _no_header(path: Path, required: Sequence[str]) -> InputError:
    return InputError(
        f"{path} has no header with the columns {', '.join(required)}. Add that line at its top."
    )


def _text_records(path: Path, required: Sequence[str]) -> list[_Record]:
    lines = io.StringIO(read_any_text(path), newline="").readlines()
    start, separator = _find_header(path, lines, required)
    lines.append("\n")  # So that a quote left open in the last row runs on to another line, too.
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    records: list[_Record] = []
    first = start
    try:
        for cells in reader:
            end = start + reader.line_num
            if end - first > 1:
                _check_quotes(lines[first:end], separator, len(records[0][1] if records else cells))
            records.append((first + 1, cells))
            first = end
    except csv.Error as error:
        raise InputError(
            f'{path}, row {first + 1} has a quote (") that is not closed, and would swallow the rows below. '
            "Close or remove it."
        ) from error
    return records


def _check_quotes(lines: list[str], separator: str, columns: int) -> None:
    """A cell may hold line breaks. But a stray quote runs to the end, or over whole rows to the next one."""
    list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    if sum(line.count(separator) >= columns - 1 for line in lines) > 1:
        raise csv.Error


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str]:
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
            if _is_header(cells, required):
                return index, separator
    raise _no_header(path, required)


def _workbook_records(path: Path, required: Sequence[str]) -> list[_Record]:
    import openpyxl

    content, tables = io.BytesIO(read_bytes(path)), {}
    try:
        for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some programs write wrong ones, which would cut rows off.
            records = list(
                enumerate(([_cell_text(cell) for cell in row] for row in sheet.iter_rows()), start=1)
            )
            headers = [number for number, cells in records[:_MOST_TITLE_LINES] if _is_header(cells, required)]
            if headers:
                tables[sheet.title] = records[headers[0] - 1 :]
    except (BadZipFile, zlib.error, LookupError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a readable Excel workbook ({error}). Save it again.") from error
    if not tables:
        raise _no_header(path, required)
    if len(tables) > 1:
        raise InputError(
            f"{path} has such a table on the sheets {' and '.join(tables)}. Put all rows on one."
        )
    (number, titles), *records = tables.popitem()[1]
    width = max((len(cells) for _, cells in records), default=0)
    return [(number, titles + [""] * (width - len(titles))), *records]


def _cell_text(cell: Any) -> str:
    """What the cell would be in a CSV that Excel saved, so that 7 shown as 007 is 007."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` removes."""
    safe = table.rename(columns=_escape)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_escape)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def write_rows(
    path: Path,
    rows: Sequence[Mapping[str, Any]],
    first_columns: Sequence[str],
    in_every_row: Mapping[str, Any],
) -> None:
    """As `write_table`, without waiting for pandas to load. Numbers get six decimals at most."""
    columns = list(dict.fromkeys([*first_columns, *(key for row in rows for key in row)]))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(_escape, [*columns, *in_every_row]))
    for row in rows:
        cells = [*map(row.get, columns), *in_every_row.values()]
        writer.writerow(round(cell, 6) if isinstance(cell, float) else _escape(cell) for cell in cells)
    write_text(path, text.getvalue())


def _escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
