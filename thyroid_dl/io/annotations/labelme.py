"""labelme's JSON file for one image."""

import base64
import io
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from thyroid_dl.errors import InputError
from thyroid_dl.io.annotations.outlines import (
    Outlines,
    Polygon,
    Raster,
    Shape,
    drawn_size,
    ellipse,
    label_name,
    placed,
    points,
    well_formed,
)

LABELME = "labelme"
_WITHOUT_AREA = {"point", "points", "line", "linestrip"}


def read_labelme(path: Path, content: Any) -> Outlines:
    """Points and lines, such as calipers, mark no area and are passed over."""
    with well_formed(path, LABELME):
        items = content["shapes"]
        shapes = tuple(_shape(item) for item in items if item.get("shape_type") not in _WITHOUT_AREA)
        if items and not shapes:
            raise InputError(f"{path} has only points and lines. Outline the object with a polygon.")
        return Outlines(
            path, LABELME, drawn_size(content.get("imageHeight"), content.get("imageWidth")), shapes
        )


def _shape(item: dict[str, Any]) -> Shape:
    """As in labelme's own masks, the pixels under an outline belong to the shape."""
    label, given = label_name(item["label"]), points(item["points"])
    (left, top), (right, bottom) = np.floor(given.min(axis=0)), np.floor(given.max(axis=0))
    match item.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            return Polygon(label, (np.floor(given),), with_outline=True)
        case "rectangle":
            corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
            return Polygon(label, (corners,), with_outline=True)
        case "circle":
            centre, on_circle = given
            return Polygon(label, (ellipse(centre, float(np.linalg.norm(on_circle - centre)) + 0.5),))
        case "mask":
            return Raster(label, partial(_bitmap, label, base64.b64decode(item["mask"]), int(left), int(top)))
        case other:
            raise ValueError(f"a shape of {label} is of the unknown type {other}")


def _bitmap(label: str, png: bytes, left: int, top: int, size: tuple[int, int]) -> np.ndarray:
    with Image.open(io.BytesIO(png), formats=["PNG"]) as patch:
        if patch.height > size[0] + 1 or patch.width > size[1] + 1:
            raise ValueError(f"a mask of {label} is larger than the image")
        return placed(np.asarray(patch.convert("L")) > 0, left, top, size)
