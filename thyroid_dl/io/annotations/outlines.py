"""The shapes and boxes that a labelling tool holds for one image, and the mask that they make."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage.measure import points_in_poly

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.scan import size_text
from thyroid_dl.errors import InputError
from thyroid_dl.io.masks.paints import BACKGROUND, UNKNOWN, Paint, PaintedMask, smaller_on_top

MODEL_LABELLED = "model_labelled"
RESERVED_NAMES = (BACKGROUND.name, UNKNOWN.name)


@dataclass(frozen=True, eq=False)
class Raster:
    """A painted shape. `region` decodes its pixels in an image of `(height, width)`, as booleans."""

    label: str
    region: Callable[[tuple[int, int]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Polygon:
    """The pixels whose centres lie inside any of the rings.

    Attributes:
        rings: Each is `(points, 2)`, as `(x, y)` from the first pixel's centre.
        with_outline: The points name pixels, and those under the line between them belong to the shape too.
    """

    label: str
    rings: tuple[np.ndarray, ...]
    with_outline: bool = False

    @classmethod
    def from_corner(cls, label: str, *rings: np.ndarray) -> "Polygon":
        """For tools that count from the first pixel's corner."""
        return cls(label, tuple(ring - 0.5 for ring in rings))

    def region(self, size: tuple[int, int]) -> np.ndarray:
        region, extent = np.zeros(size, np.uint8), np.array(size[::-1])
        for ring in self.rings:
            if len(ring) < 3:
                raise ValueError(f"a polygon of {self.label} has fewer than three points")
            is_beside = (ring.max(axis=0) < -1).any() or (ring.min(axis=0) > extent).any()
            if is_beside or (np.abs(ring) > 3 * extent).any():
                raise ValueError(f"a shape of {self.label} lies outside the image, of {size_text(size)}")
            region |= self._filled(ring, size)
        return region.astype(bool)

    def _filled(self, ring: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        corners = [np.rint(ring).astype(np.int32)]
        filled = cv2.fillPoly(np.zeros(size, np.uint8), corners, 1)
        # OpenCV takes whole pixels, so those along the line are decided one by one.
        if not self.with_outline:
            rows, columns = np.nonzero(cv2.polylines(np.zeros(size, np.uint8), corners, True, 1, thickness=3))
            filled[rows, columns] = points_in_poly(np.column_stack([columns, rows]), ring)
        return filled


Shape = Polygon | Raster


@dataclass(frozen=True, eq=False)
class Outlines:
    """One image's shapes and boxes, from the file at `path`.

    Attributes:
        tool: The file's format, for messages.
        size: The `(height, width)` that they were drawn at, if the file says.
        question: See `PaintedMask`.
        is_model_labelled: The image was looked at, so having no shape makes it a negative.
    """

    path: Path
    tool: str
    size: tuple[int, int] | None = None
    marks: Sequence[Shape | Box] = ()
    question: str | None = None
    is_model_labelled: bool = False

    def __str__(self) -> str:
        return str(self.path)

    @property
    def shapes(self) -> list[Shape]:
        return [one for one in self.marks if not isinstance(one, Box)]

    @property
    def boxes(self) -> list[Box]:
        return [one for one in self.marks if isinstance(one, Box)]

    def require_size(self, shape: tuple[int, ...]) -> None:
        if self.size not in (None, shape) or (self.marks and len(shape) != 2):
            drawn_on = f"an image of {size_text(self.size)}" if self.size else "a single image"
            raise InputError(
                f"{self.path} was drawn on {drawn_on}, but the scan is {size_text(shape)}. "
                "Use the image that was annotated."
            )

    def draw(self, shape: tuple[int, ...]) -> PaintedMask:
        """The mask of the shapes. Boxes are no part of it."""
        self.require_size(shape)
        size = shape[-2], shape[-1]
        with well_formed(self.path, self.tool):
            mask = smaller_on_top(((Paint(name=one.label), one.region(size)) for one in self.shapes), shape)
            if not mask.paints and any(one.label not in RESERVED_NAMES for one in self.shapes):
                raise ValueError("its shapes cover no pixel")
        return replace(mask, question=self.question)


def label_name(text: str) -> str:
    if not (name := text.strip().casefold()):
        raise ValueError("a shape has no label")
    return name


def numbers(values: Any) -> np.ndarray:
    """An array of finite floats, from numbers or their text."""
    try:
        array = np.array(values, float)
    except (TypeError, ValueError, OverflowError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise ValueError(f"the points {str(values)[:60]} are not all numbers")
    return array


def points(values: Any) -> np.ndarray:
    """`(points, 2)`, from pairs or from a flat list."""
    array = numbers(values)
    if array.size % 2 or (array.ndim > 1 and array.shape[1:] != (2,)):
        raise ValueError(f"the points {str(values)[:60]} are not pairs of x and y")
    return array.reshape(-1, 2)


def ellipse(centre: np.ndarray, radii: np.ndarray | float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    return centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])


def drawn_size(height: Any, width: Any) -> tuple[int, int] | None:
    """Some tools write 0, or nothing, for a size that they do not know."""
    rows, columns = (int(side) for side in numbers([height or 0, width or 0]))
    return (rows, columns) if rows and columns else None


def placed(patch: np.ndarray, left: int, top: int, size: tuple[int, int]) -> np.ndarray:
    """The region of a boolean patch whose first pixel lies at `(left, top)`."""
    rows, columns = np.nonzero(patch)
    rows, columns = rows + top, columns + left
    is_inside = (rows >= 0) & (rows < size[0]) & (columns >= 0) & (columns < size[1])
    region = np.zeros(size, bool)
    region[rows[is_inside], columns[is_inside]] = True
    return region


@contextmanager
def well_formed(path: Path, tool: str) -> Iterator[None]:
    """Turn what goes wrong in picking a file apart into a message that names it."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not a usable {tool} file: {cause}. Mend it, or export it again."
        ) from error
