"""ROI crops: windows around the objects in a frame, for a network to see each of them larger."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from thyroid_dl.core.field_of_view import WHOLE, Window
from thyroid_dl.data.transforms.negatives import columns_beside, columns_with_a_seam, window_beside

_REACH_PER_OBJECT_SIDE = 0.7
_REACH_PER_FRAME_SIDE = 0.06
_LEAST_FRACTION_OF_LARGEST = 0.1
_MOST_FRACTION_OF_FRAME = 0.6
_MOST_WINDOWS = 4
_ROI_FRACTION = 0.45
_SEAM_FRACTION = 0.3
_DUAL_VIEW_WIDTHS = 0.4, 0.8

DESCRIPTION = (
    f"Take each label's {_MOST_WINDOWS} largest 8-connected components above 0.5, of at least "
    f"{_LEAST_FRACTION_OF_LARGEST} of its largest's area. Around the middle of each one's bounding box, cut "
    f"from the frame a square that reaches {_REACH_PER_OBJECT_SIDE} of the box's longer side plus "
    f"{_REACH_PER_FRAME_SIDE} of the frame's. Unless that is over {_MOST_FRACTION_OF_FRAME} of the frame, "
    "segment it in the same way, and average that label's probabilities in it with those so far"
)


def close_up_windows(region: np.ndarray) -> list[Window]:
    """For the main components of a boolean `(height, width)`, unless a window would be most of the frame."""
    _, _, boxes, _ = cv2.connectedComponentsWithStats(region.astype(np.uint8))
    largest_first = sorted(boxes[1:].tolist(), key=lambda box: -box[cv2.CC_STAT_AREA])[:_MOST_WINDOWS]
    windows = []
    for left, top, width, height, area in largest_first:
        reach = _REACH_PER_OBJECT_SIDE * max(width, height) + _REACH_PER_FRAME_SIDE * max(region.shape)
        middles = top + height / 2, left + width / 2
        rows, columns = (slice(max(0, int(middle - reach)), int(middle + reach)) for middle in middles)
        is_main = area >= _LEAST_FRACTION_OF_LARGEST * largest_first[0][cv2.CC_STAT_AREA]
        if is_main and region[rows, columns].size <= _MOST_FRACTION_OF_FRAME * region.size:
            windows.append((rows, columns))
    return windows


def dual_view_columns(findings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two strips of scan lines that each hold the findings, like two planes of a nodule side by side."""
    (first, last), width = np.flatnonzero(findings.any(0))[[0, -1]], findings.shape[1]
    strips = []
    for _ in range(2):
        length = max(last + 1 - first, int(width * rng.uniform(*_DUAL_VIEW_WIDTHS)))
        start = rng.integers(max(0, last + 1 - length), min(first, width - length) + 1)
        strips.append(np.arange(start, start + length)[:: rng.choice((1, -1))])
    return np.concatenate(strips)


def training_crop(
    objects: Sequence[np.ndarray], negative_fraction: float, dual_fraction: float, rng: np.random.Generator
) -> Any:
    """An index into a frame: all of it or a crop, with or without its objects, or two views of them.

    `objects` are boolean `(height, width)`, one for each label.
    """
    findings = np.any(objects, axis=0)
    is_negative, is_crop = rng.random(2) < (negative_fraction, _ROI_FRACTION)
    if not findings.any():  # Whole frames are what teaches the gland.
        return (
            (window_beside(findings, rng) or WHOLE)
            if is_crop and rng.random() < 2 * negative_fraction
            else WHOLE
        )
    if dual_fraction and rng.random() < dual_fraction:
        return slice(None), dual_view_columns(findings, rng)
    if is_negative:
        if not is_crop and (columns := columns_beside(findings)) is not None:
            return slice(None), columns
        return window_beside(findings, rng) or WHOLE
    if is_crop and (windows := [window for region in objects for window in close_up_windows(region)]):
        return windows[rng.integers(len(windows))]
    if negative_fraction and rng.random() < _SEAM_FRACTION:
        return slice(None), columns_with_a_seam(findings, rng)
    return WHOLE
