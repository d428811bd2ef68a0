"""The user's own masks, for a generator to draw images of."""

from pathlib import Path

import numpy as np

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.labels import NODULE, Labels
from thyroid_dl.core.nodules import Nodule, whole_window
from thyroid_dl.core.regions import windowed_components
from thyroid_dl.data.catalogue import mask_digest
from thyroid_dl.data.labelling import LabelRequest, resolve_labelling
from thyroid_dl.data.transforms.preprocessing import Resized
from thyroid_dl.errors import InputError, bullet_list
from thyroid_dl.io.files import case_names, list_files
from thyroid_dl.io.images import is_image
from thyroid_dl.io.masks import Paint, read_image_mask
from thyroid_dl.io.scans import is_mask
from thyroid_dl.parallel import map_in_order

_KEY = "mask_labels"


class GivenMasks:
    """Each mask stands for the whole ultrasound field. Its values are the run's unless `request` names them.

    Attributes:
        digests: Of those that are not empty, to tell later whether one is a held-out case's.
    """

    def __init__(self, folder: Path, labels: Labels, view: Resized, request: LabelRequest) -> None:
        self._paths = list_files(folder, is_mask) if folder.is_dir() else []
        if not self._paths:
            raise InputError(f"masks: {folder} is no folder with masks in it. Give one of PNG masks.")
        self.names = case_names(self._paths, folder)
        found = list(map_in_order(_examine, self._paths, "Checking masks"))
        if problems := [problem for problem in found if isinstance(problem, InputError)]:
            raise InputError(f"masks: mend or remove these:{bullet_list(problems)}")
        examined = [one for one in found if not isinstance(one, InputError)]
        self.digests = sorted({digest for paints, digest in examined if paints})
        self._labelling = resolve_labelling([one[0] for one in examined], request, labels.values, key=_KEY)
        for path, (paints, _) in zip(self._paths, examined, strict=True):
            self._labelling.values(paints, path)
        self._own_names = labels.match(self._labelling.labels)
        if undrawn := set(self._labelling.labels.names) - set(self._own_names.values()):
            raise InputError(
                f"{_KEY} names {undrawn.pop()}, but the run draws {', '.join(labels.names)}. Use those."
            )
        self._labels, self._view = labels, view

    def __len__(self) -> int:
        return len(self._paths)

    def subject(self, index: int) -> str:
        """Its subfolder, or itself."""
        return self.names[index].partition("/")[0]

    def label_map(self, index: int) -> np.ndarray:
        """At the generator's size, with its label values."""
        return self._view.resize_labels(self._as_given(index))

    def nodule(self, index: int) -> Nodule:
        """The largest one, in a blank frame."""
        marked = self._as_given(index) > 0
        window, region = max(windowed_components(marked), key=lambda part: part[1].sum())
        blank = np.zeros(marked.shape, np.uint8)
        return Nodule(blank, whole_window(blank.shape), Box.around(NODULE, window), region)

    def require_nodules(self) -> None:
        if empty := [path for index, path in enumerate(self._paths) if not self._as_given(index).any()]:
            raise InputError(f"masks: these have no nodule to draw. Remove them:{bullet_list(empty)}")

    def _as_given(self, index: int) -> np.ndarray:
        given = self._labelling.label_map(read_image_mask(self._paths[index]), self._paths[index])
        regions = {name: self._labelling.labels.region(given, own) for name, own in self._own_names.items()}
        return self._labels.paint(regions)


def _examine(path: Path) -> tuple[tuple[Paint, ...], str] | InputError:
    if not is_image(path):
        return InputError(f"{path} is no 2D image. Save its slices as PNG.")
    try:
        mask = read_image_mask(path)
    except InputError as error:
        return error
    return mask.paints, mask_digest(mask.indices)
