"""A folder of masks as a method: another tool's predictions, or ours read back."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from thyroid_dl.data.cases import Case, Example
from thyroid_dl.data.labelling import Labelling, LabelRequest, resolve_labelling
from thyroid_dl.data.module import DataModule
from thyroid_dl.data.sources.layouts.pairing import MaskIndex, places_in
from thyroid_dl.errors import InputError, bullet_list
from thyroid_dl.evaluation.scorer import Prediction
from thyroid_dl.io.masks import Paint
from thyroid_dl.io.references import read_mask
from thyroid_dl.io.scans import mask_suffix
from thyroid_dl.parallel import map_in_order

MASKS = "masks"

_KEY = "prediction_labels"


class SavedMasks:
    """Masks named after their cases. Their values are the data's, unless `labels` names their own."""

    model = None
    is_parallel = True

    def __init__(
        self, folder: Path, data: DataModule, cases: Sequence[Case], labels: LabelRequest = None
    ) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds the predicted masks.")
        index = MaskIndex(places_in(folder))
        found = {case.name: index.find(case.name) for case in cases}
        if missing := [name for name, path in found.items() if path is None]:
            raise InputError(
                f"{folder} has no mask for these cases. Add one named after each, all black if the tool "
                f"found nothing:{bullet_list(missing)}"
            )
        self._paths = {name: path for name, path in found.items() if path is not None}
        paints = list(map_in_order(self._paints, cases, "Checking masks"))
        if problems := [problem for problem in paints if isinstance(problem, InputError)]:
            raise InputError(f"These masks in {folder} cannot be scored:{bullet_list(problems)}")
        self._labelling = _labelling([p for p in paints if not isinstance(p, InputError)], data, labels)
        self.names = data.labels.match(self._labelling.labels)

    def predict(self, example: Example) -> Prediction:
        path = self._paths[example.case.name]
        label_map = self._labelling.label_map(read_mask(path, example.scan, example.case.image), path)
        return Prediction(
            {name: self._labelling.labels.region(label_map, own) for name, own in self.names.items()}
        )

    def _paints(self, case: Case) -> tuple[Paint, ...] | InputError:
        try:
            return read_mask(self._paths[case.name], case.read_scan(), case.image).paints
        except InputError as error:
            return error


def _labelling(paints: list[tuple[Paint, ...]], data: DataModule, labels: LabelRequest) -> Labelling:
    of_data = data.labelling
    if labels is not None:
        known = None if isinstance(labels, Mapping) else data.labels.values
        return resolve_labelling(paints, labels, known, key=_KEY)
    if of_data.is_binary:
        return resolve_labelling(paints, None, key=_KEY)
    return of_data.for_predictions(_KEY)


def read_own_mask(folder: Path, example: Example) -> np.ndarray:
    """The label map that an evaluation wrote for this case."""
    path = folder / f"{example.case.name}{mask_suffix(example.scan)}"
    mask = read_mask(path, example.scan, example.case.image)
    return np.array([0, *(paint.value for paint in mask.paints)], np.uint8)[mask.indices]
