"""Outlines drawn over a scan."""

from collections.abc import Mapping

import cv2
import numpy as np

from thyroid_dl.geometry.labels import Labels
from thyroid_dl.geometry.scan import Scan
from thyroid_dl.io.masks import Colour, label_colour

Regions = Mapping[str, np.ndarray]

REFERENCE_COLOUR = (60, 255, 120)


def overlay(
    scan: Scan, labels: Labels, regions: Regions, reference: Regions | None = None, width: int | None = None
) -> np.ndarray:
    """uint8 RGB, with each region in its label's colour and the reference in green.

    It is at the scan's own size unless a `width` is given. A stack shows its frame with the most marked.
    """
    outlines = [(region, REFERENCE_COLOUR) for region in (reference or {}).values()]
    outlines += [(region, label_colour(labels.values[name])) for name, region in regions.items()]
    if scan.pixels.ndim == 3:
        index = int(np.argmax(sum(region.sum((1, 2)) for region, _ in outlines)))
        scan, outlines = scan.frame(index), [(region[index], colour) for region, colour in outlines]
    pixels = scan.pixels if scan.tissue is None else scan.pixels * scan.tissue
    return draw_outlines(pixels, outlines, _size(scan, width))


def draw_outlines(
    pixels: np.ndarray, outlines: list[tuple[np.ndarray, Colour]], size: tuple[int, int]
) -> np.ndarray:
    """Resize `(height, width)` grey values to `size`, which is width first, and outline each region."""
    grey = np.rint(_resize(pixels, size) * 255).astype(np.uint8)
    canvas = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    for region, colour in outlines:
        inside = (_resize(region, size) >= 0.5).astype(np.uint8)
        contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(canvas, contours, -1, colour, 1 + max(size) // 700, cv2.LINE_AA)
    return canvas


def _size(scan: Scan, width: int | None) -> tuple[int, int]:
    rows, columns = scan.shape
    if width is None:
        return columns, rows
    row_mm, column_mm = scan.spacing_mm or (1, 1)
    return width, int(np.clip(width * rows * row_mm / (columns * column_mm), 1, 3 * width))


def _resize(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    interpolation = cv2.INTER_AREA if size[0] < values.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(values.astype(np.float32), size, interpolation=interpolation)
