"""What a command gives back."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """
    Attributes:
        output: The folder with the command's files.
        summary: The main scores in words, as the command line prints them.
        metrics: The content of metrics.json, or of inspection.json.
        table: The command's main CSV: cases, measurements or the comparison.
        failures: What could not be done, though the rest was. The command line then exits with 1.
    """

    def __init__(
        self,
        output: Path,
        summary: str,
        metrics: dict[str, Any] | None = None,
        table: pd.DataFrame | Callable[[], pd.DataFrame] | None = None,
        failures: list[str] | None = None,
    ) -> None:
        self.output = output
        self.summary = summary
        self.metrics = metrics or {}
        self.failures = failures or []
        self._table = table

    @cached_property
    def table(self) -> pd.DataFrame:
        import pandas as pd  # The command line never asks for the table, and need not wait for this.

        if self._table is None:
            return pd.DataFrame()
        return self._table if isinstance(self._table, pd.DataFrame) else self._table()

    def __repr__(self) -> str:
        return f"Result(output={str(self.output)!r})"
