"""A segmenter that is ready for new scans, with what its results must say about it."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thyroid_dl.models.segmentation.base import BaseSegmenter

CAVEATS = {
    "saw_only_phantom": "The model saw only the phantom, and has learnt nothing from real scans.",
    "unfinished": "The model's training did not finish, so its weights may be far from their best.",
}


@dataclass(frozen=True)
class LoadedModel:
    """
    Attributes:
        spec: The model's config.
        files: Those that hold its weights.
        caveats: The keys of `CAVEATS` that are true of it.
    """

    segmenter: BaseSegmenter
    spec: dict[str, Any]
    files: Sequence[Path] = ()
    caveats: Sequence[str] = ()

    @property
    def flags(self) -> dict[str, Any]:
        """Its caveats as columns of a table, or keys of a JSON file."""
        return dict.fromkeys(self.caveats, True)

    @property
    def warnings(self) -> list[str]:
        return [CAVEATS[caveat] for caveat in self.caveats]

    def digest(self) -> str:
        """The same for the same model, wherever its files lie."""
        return digest_of(repr((self.spec, self.segmenter.labels, self.caveats)), self.files)


def digest_of(text: str, files: Iterable[Path]) -> str:
    digest = hashlib.sha256(text.encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
