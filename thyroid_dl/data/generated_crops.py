"""A generated crop as a nodule in a frame, so that a classifier crops and measures it as a real one."""

import cv2
import numpy as np

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.field_of_view import bounding_window
from thyroid_dl.core.labels import NODULE
from thyroid_dl.core.nodules import Nodule, whole_window
from thyroid_dl.data.cases import Example
from thyroid_dl.errors import InputError

_COLUMNS = ("field_left", "field_top", "field_width")


def field_cells(size: int, field_width: float, depth: float, off_centre: float) -> dict[str, int]:
    """For the manifest: where the field of view would lie, in the pixels of a crop of this size."""
    values = size / 2 - (0.5 + off_centre) * field_width, size / 2 - depth * field_width, field_width
    return dict(zip(_COLUMNS, map(round, values), strict=True))


def nodule_in_crop(example: Example) -> Nodule:
    """No field of view is looked for, which would black out a dark nodule's surroundings."""
    pixels, case = cv2.convertScaleAbs(example.scan.pixels, alpha=255), example.case
    if not example.label_map.any() or not all(map(case.metadata.get, _COLUMNS)):
        return Nodule(pixels, whole_window(pixels.shape))
    # Mirrored outwards, so that an augmentation brings in tissue, as it does around a real crop.
    border = len(pixels) // 4
    try:
        left, top, width = (round(float(case.metadata[column])) for column in _COLUMNS)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"The manifest's {', '.join(_COLUMNS)} of {case.name} are not numbers. Restore them."
        ) from error
    region = np.pad(example.label_map > 0, border)
    window = bounding_window(region)
    field = slice(top + border, top + border + width), slice(left + border, left + border + max(1, width))
    return Nodule(np.pad(pixels, border, mode="reflect"), field, Box.around(NODULE, window), region[window])
