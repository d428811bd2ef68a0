"""Where the echoes are in a screenshot that also has black margins and burnt-in text."""

import cv2
import numpy as np

_SIDE = 128
_MARGIN = 3


def field_box(pixels: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of a `(height, width)` picture that hold its ultrasound field or fields.

    The box errs on the large side, since nothing outside it can be segmented. It is the whole picture
    when no broad field stands out.
    """
    height, width = pixels.shape
    lit_share = cv2.resize(
        (pixels > 0.025 * pixels.max()).astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
    )
    # Text has gaps, and rulers and grey bars are narrower than the opening.
    broad = cv2.morphologyEx((lit_share > 0.8).astype(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    if broad.mean() < 0.15:
        return slice(0, height), slice(0, width)
    left, top, box_width, box_height = cv2.boundingRect(broad)
    return _span(top, box_height, height), _span(left, box_width, width)


def _span(start: int, length: int, full_length: int) -> slice:
    scale = full_length / _SIDE
    stop = int(np.ceil((start + length + _MARGIN) * scale))
    return slice(max(0, int((start - _MARGIN) * scale)), min(full_length, stop))
