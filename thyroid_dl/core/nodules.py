"""A nodule as a classifier gets it: one frame, and where in it the nodule lies."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from thyroid_dl.core.boxes import Box, inscribed_ellipses
from thyroid_dl.core.field_of_view import Window, bounding_window, field_or_whole
from thyroid_dl.core.labels import NODULE, THYROID
from thyroid_dl.core.scan import Scan

Outline = Literal["image", "box", "mask"]
OUTLINES: tuple[Outline, ...] = ("image", "box", "mask")  # From the least detail to the most.


@dataclass(frozen=True, eq=False)
class Nodule:
    """
    Attributes:
        pixels: uint8 `(height, width)`. All outside the field of view is black, burnt-in text included.
        field: The bounding box of the field of view.
        box: None where nothing marks the nodule, and the whole image stands for it.
        mask: Its pixels within `window`, if it was outlined.
        pixel_aspect: A pixel's height over its width.
        truth: Its class, where that is known.
    """

    pixels: np.ndarray
    field: Window
    box: Box | None = None
    mask: np.ndarray | None = None
    pixel_aspect: float = 1
    truth: str | None = None

    @classmethod
    def whole(cls, scan: Scan) -> "Nodule":
        """An image, or the middle frame of a stack."""
        return cls.in_box(scan if scan.pixels.ndim == 2 else scan.frame(len(scan.pixels) // 2), None)

    @classmethod
    def in_region(cls, scan: Scan, window: tuple[slice, ...], region: np.ndarray) -> "Nodule":
        """`region` lies within `window`. In a stack, the nodule is its largest cross-section."""
        if region.ndim == 3:
            largest = int(region.sum((1, 2)).argmax())
            scan, region = scan.frame(window[0].start + largest), region[largest]
        rows, columns = bounding_window(region)
        top, left = window[-2].start, window[-1].start
        box = Box(NODULE, left + columns.start, top + rows.start, left + columns.stop, top + rows.stop)
        return cls.in_box(scan, box, region[rows, columns].copy())

    @classmethod
    def in_box(cls, frame: Scan, box: Box | None, mask: np.ndarray | None = None) -> "Nodule":
        field = field_or_whole(frame)
        if box:
            field[_window(box, frame.shape)] = True
        height, width = frame.spacing_mm or (1, 1)
        pixels = cv2.convertScaleAbs(frame.pixels, alpha=255) * field
        return cls(pixels, bounding_window(field), box, mask, height / width)

    @property
    def outline(self) -> Outline:
        if self.box is None:
            return "image"
        return "box" if self.mask is None else "mask"

    @property
    def window(self) -> Window:
        return _window(self.box, self.pixels.shape) if self.box else whole_window(self.pixels.shape)

    @property
    def region(self) -> np.ndarray:
        """Boolean, within `window`. A box counts as its inscribed ellipse."""
        if self.mask is not None:
            return self.mask
        height, width = self.pixels[self.window].shape
        return inscribed_ellipses([Box(NODULE, 0, 0, width, height)], (height, width))

    def at_most(self, outline: Outline) -> "Nodule":
        """With no more detail than a classifier has learnt to use."""
        if outline == "mask":
            return self
        return replace(self, mask=None, box=self.box if outline == "box" else None)

    def geometry(self) -> dict[str, float]:
        """The box's size, shape and place, in widths of the field of view. None of it changes in a mirror."""
        (rows, columns), (field_rows, field_columns) = self.window, self.field
        unit = field_columns.stop - field_columns.start
        height, width = (rows.stop - rows.start) * self.pixel_aspect, columns.stop - columns.start
        off_centre = (columns.start + columns.stop - field_columns.start - field_columns.stop) / 2
        return {
            "width": width / unit,
            "height": height / unit,
            "height_over_width": height / width,
            "depth": ((rows.start + rows.stop) / 2 - field_rows.start) * self.pixel_aspect / unit,
            "off_centre": abs(off_centre) / unit,
        }


def classified_labels(names: list[str]) -> list[str]:
    """The labels whose objects are nodules: `nodule`, or without that all but the gland."""
    return [NODULE] if NODULE in names else [name for name in names if name != THYROID]


def _window(box: Box, shape: tuple[int, ...]) -> Window:
    """At least one pixel, within the image."""
    top, left = (
        int(np.clip(round(edge), 0, n - 1)) for edge, n in zip((box.top, box.left), shape, strict=True)
    )
    bottom, right = min(shape[0], round(box.bottom)), min(shape[1], round(box.right))
    return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))


def whole_window(shape: tuple[int, ...]) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])
