"""The work on one frame, which images and loops share. Frames may be on several threads at once."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from threading import Lock

import numpy as np

from thyroid_dl.core.objects import Object, Segmentation
from thyroid_dl.core.prompt import Prompt
from thyroid_dl.core.scan import Scan
from thyroid_dl.evaluation.measurement.measurements import Measured, measure_objects
from thyroid_dl.inference.classifying.found_nodules import NoduleColumns
from thyroid_dl.inference.predicting.label_next import doubt_of
from thyroid_dl.models.segmentation.base import BaseEnsemble, BaseSegmenter


@dataclass(frozen=True)
class Segmented:
    """
    Attributes:
        probabilities: `(labels, *scan.shape)`.
        overlaps: Between an ensemble's members, and otherwise empty.
    """

    scan: Scan
    probabilities: np.ndarray
    overlaps: np.ndarray
    found: Segmentation
    doubt: float


class Steps:
    def __init__(self, model: BaseSegmenter, nodule_columns: NoduleColumns | None = None) -> None:
        self.model = model
        self._nodule_columns = nodule_columns
        # A network in torch takes one frame at a time, while other threads decode, measure and write.
        self._turn: AbstractContextManager[object] = nullcontext() if model.is_parallel else Lock()

    def probabilities(self, scan: Scan, prompts: Sequence[Prompt] = ()) -> tuple[np.ndarray, np.ndarray]:
        with self._turn:
            if isinstance(self.model, BaseEnsemble):
                return self.model.segment_with_overlaps(scan, prompts)
            return self.model.segment(scan, prompts), np.zeros(0)

    def segment(self, scan: Scan, prompts: Sequence[Prompt] = ()) -> Segmented:
        return self.objects(scan, *self.probabilities(scan, prompts))

    def objects(self, scan: Scan, probabilities: np.ndarray, overlaps: np.ndarray) -> Segmented:
        found = self.model.objects_in(probabilities, scan)
        return Segmented(scan, probabilities, overlaps, found, doubt_of(probabilities))

    def without(self, segmented: Segmented, dropped: Sequence[Object]) -> Segmentation:
        """The gland beneath a dropped nodule stays."""
        if not dropped:
            return segmented.found
        probabilities = segmented.probabilities.copy()
        for one in dropped:
            probabilities[self.model.labels.names.index(one.label)][one.window][one.region] = 0
        return self.model.objects_in(probabilities, segmented.scan)

    def measure(self, scan: Scan, found: Segmentation) -> list[Measured]:
        measured = measure_objects(scan, found.label_map, self.model.labels, objects=found.objects)
        if self._nodule_columns:
            row_at = {(one.box, one.row.get("first_slice")): one.row for one in measured}
            for one, cells in self._nodule_columns.of(scan, found.objects).items():
                row_at[one.box, one.window[0].start if scan.pixels.ndim == 3 else None].update(cells)
        return measured
