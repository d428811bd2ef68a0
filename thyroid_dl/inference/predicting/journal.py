"""The record of the scans that `predict` has finished, from which the same command goes on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

from thyroid_dl.config.keys import Config
from thyroid_dl.errors import InputError
from thyroid_dl.io.files import PARTIAL, write_text
from thyroid_dl.io.ledger import note_written
from thyroid_dl.runs.output import (
    DEFAULT_PARENT,
    claimed,
    cleared_on_failure,
    free_output,
    is_locked,
    release,
    taken,
    write_config,
)

JOURNAL = ".predictions.jsonl"
MASKS, OVERLAYS, SURFACES, ANNOTATIONS = "masks", "overlays", "surfaces", "annotations"
MEASUREMENTS = "measurements.csv"


@dataclass
class Prediction:
    """What is known of a scan. It is filled in as the scan's files are written.

    Attributes:
        digest: Of all that went in: pixels, geometry and prompts.
        spacing_mm: In the axes' order, or empty.
        files: Below the output folder. First come the mask, the overlay and a loop's video.
        rows: Of measurements.csv.
        doubt: With `look`, what `label_next` chooses by. In a loop, those of `doubtful_frame`.
        flickers: The findings that were dropped for lasting a single frame.
    """

    case: str
    kind: str
    digest: str
    spacing_mm: list[float]
    no_spacing_reason: str | None
    colour_flow: bool
    has_field: bool = False
    shape: list[int] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    agreement: float | None = None
    doubt: float = -1
    look: list[int] = field(default_factory=list)
    doubtful_frame: int | None = None
    flickers: int = 0

    @property
    def is_loop(self) -> bool:
        return self.kind in ("cine", "sweep")

    @property
    def notes(self) -> list[str]:
        """Lines for the summary."""
        case, notes = self.case, []
        if reason := self.no_spacing_reason:
            notes.append(f"{case} is measured in pixels only: {reason}. Give spacing=MM if you know it.")
        if self.kind == "sweep":
            notes.append(f"{case} is measured frame by frame. For its volume, use reconstruct.")
        if not self.has_field:
            notes.append(
                f"{case} shows no ultrasound field of view, "
                "so it was segmented whole and its overlay is black."
            )
        return notes


class Journal:
    """A line for the job, which is its model, input and settings, and then one for each finished scan."""

    def __init__(self, folder: Path, job: dict[str, Any], finished: dict[str, Prediction]) -> None:
        self.folder = folder
        self.finished = finished
        self.reused: list[str] = []
        self._lock = Lock()
        # Written anew, since a kill may have cut its last line short.
        write_text(folder / JOURNAL, "".join(map(_line, [job, *map(vars, finished.values())])))
        note_written(folder / JOURNAL, may_change=True)

    def add(self, prediction: Prediction) -> None:
        with self._lock, (self.folder / JOURNAL).open("a", encoding="utf-8") as file:
            file.write(_line(vars(prediction)))
            self.finished[prediction.case] = prediction

    def reusable(self, case: str, digest: str) -> Prediction | None:
        """The earlier result, if the scan is unchanged and its files are there."""
        earlier = self.finished.get(case)
        if earlier and earlier.digest == digest and all((self.folder / f).is_file() for f in earlier.files):
            self.reused.append(case)
            return earlier
        return None

    def discard(self, case: str) -> None:
        """Remove what was made of a scan that has changed since."""
        if earlier := self.finished.pop(case, None):
            for name in earlier.files:
                (self.folder / name).unlink(missing_ok=True)

    def close(self) -> None:
        """Nothing is left to go on with, so the folder is now refused like any other result."""
        (self.folder / JOURNAL).unlink()


def refuse_taken_output(config: Config) -> None:
    """Before the model is loaded, which takes time."""
    if config["output"] is None or not Path(config["output"], JOURNAL).is_file():
        free_output(config, "predict")


@contextmanager
def journal_for(config: Config, job: dict[str, Any], cases: set[str]) -> Iterator[Journal]:
    """Claim the folder in which this job was begun, or else a free one."""
    folder = _begun_folder(config, job, cases) or free_output(config, "predict")
    with claimed(folder) as is_free:
        finished: dict[str, Prediction] = {}
        if not is_free:
            finished = _finished(folder, job, cases)
            for part in (MASKS, OVERLAYS, SURFACES, ANNOTATIONS):
                for partial in (folder / part).rglob(f"{PARTIAL}*"):
                    partial.unlink()
        try:
            with cleared_on_failure(folder, lambda: bool(finished) or not is_free):
                journal = Journal(folder, job, finished)
                write_config(folder, config)
                yield journal
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f"{folder} keeps the {len(finished)} finished scans. Give the same command to go on."
            ) from None
    release(folder)


def _begun_folder(config: Config, job: dict[str, Any], cases: set[str]) -> Path | None:
    if config["output"] is not None:
        folder = Path(config["output"]).absolute()
        return folder if (folder / JOURNAL).is_file() else None
    for journal in sorted(DEFAULT_PARENT.absolute().glob(f"predict-*/{JOURNAL}"), reverse=True):
        if not (journal.parent / MEASUREMENTS).exists() and not is_locked(journal.parent):
            with suppress(InputError):
                _finished(journal.parent, job, cases)
                return journal.parent
    return None


def _finished(folder: Path, job: dict[str, Any], cases: set[str]) -> dict[str, Prediction]:
    try:
        first, *lines = (folder / JOURNAL).read_bytes().splitlines()
        changed = [key for key, value in job.items() if json.loads(first)[key] != value]
    except (OSError, ValueError, KeyError, TypeError):
        raise taken(folder) from None
    if changed:
        raise InputError(
            f"{folder} holds predictions that were begun with another {' and '.join(changed)}. "
            "Give the same command to go on with them, or choose another output=."
        )
    finished = {}
    for line in lines:
        with suppress(ValueError, TypeError):  # That scan is done again.
            prediction = Prediction(**json.loads(line))
            if all(folder.resolve() in (folder / name).resolve().parents for name in prediction.files):
                finished[prediction.case] = prediction
    finished = {case: one for case, one in finished.items() if (folder / one.files[0]).exists()}
    if gone := sorted(finished.keys() - cases):
        raise InputError(
            f"{folder} holds a prediction for {gone[0]}, which is no longer in the input. "
            "Put that scan back, or choose another output=."
        )
    return finished


def _line(content: dict[str, Any]) -> str:
    return json.dumps(content) + "\n"
