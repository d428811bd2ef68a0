"""Erasing burnt-in calipers, which a network would otherwise learn in place of the nodule between them."""

import cv2
import numpy as np

_LEAST_GREY = 165
_LEAST_CONTRAST = 70
_STROKE_PIXELS = 5  # Wider than a caliper's strokes in a frame of some 400 pixels.


def erase_calipers(pixels: np.ndarray) -> np.ndarray:
    """Inpaint the thin, bright marks of a uint8 frame. The brightest calcifications go with them."""
    contrast = cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((_STROKE_PIXELS,) * 2, np.uint8))
    marks = (contrast > _LEAST_CONTRAST) & (pixels > _LEAST_GREY)
    with_edges = cv2.dilate(marks.astype(np.uint8), np.ones((3, 3), np.uint8))
    return cv2.inpaint(pixels, with_edges, 2, cv2.INPAINT_TELEA)
