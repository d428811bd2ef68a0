"""Bounding boxes, as annotations and around predicted objects."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from thyroid_dl.core.regions import windowed_components


@dataclass(frozen=True)
class Box:
    """An object's bounding box in an image.

    Its edges are in pixels from the image's top left corner, so a box around the first pixel is (0, 0, 1, 1).

    Attributes:
        targets: The object's class for each classification target, as in `{"malignant": "1"}`.
    """

    label: str
    left: float
    top: float
    right: float
    bottom: float
    targets: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def around(cls, label: str, window: tuple[slice, ...]) -> "Box":
        rows, columns = window
        return cls(label, columns.start, rows.start, columns.stop, rows.stop)

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def iou(self, other: "Box") -> float:
        width = max(0, min(self.right, other.right) - max(self.left, other.left))
        height = max(0, min(self.bottom, other.bottom) - max(self.top, other.top))
        return width * height / (self.area + other.area - width * height)


def inscribed_ellipses(boxes: Iterable[Box], shape: tuple[int, ...]) -> np.ndarray:
    """The boolean `(height, width)` region that stands in for objects of which only the boxes are known."""
    rows, columns = np.arange(shape[0])[:, None] + 0.5, np.arange(shape[1]) + 0.5
    region = np.zeros(shape, bool)
    for box in boxes:
        down = (2 * rows - box.top - box.bottom) / (box.bottom - box.top)
        across = (2 * columns - box.left - box.right) / (box.right - box.left)
        region |= down**2 + across**2 <= 1
    return region


def component_boxes(region: np.ndarray, label: str) -> list[Box]:
    """The box of each 8-connected component of a boolean `(height, width)` region."""
    return [Box.around(label, window) for window, _ in windowed_components(region)]
