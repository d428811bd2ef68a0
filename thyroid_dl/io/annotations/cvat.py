"""CVAT's own XML for a whole set ("CVAT for images 1.1"), and the label map of its mask export."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from thyroid_dl.core.boxes import Box
from thyroid_dl.errors import InputError
from thyroid_dl.io.annotations.outlines import (
    Outlines,
    Polygon,
    Raster,
    Shape,
    drawn_size,
    ellipse,
    label_name,
    numbers,
    placed,
    points,
    well_formed,
)
from thyroid_dl.io.annotations.set_file import SetFile
from thyroid_dl.io.masks import Colour
from thyroid_dl.io.tables import read_any_text

CVAT = "CVAT XML"
_WITHOUT_AREA = {"polyline", "points", "skeleton", "tag"}


def read_cvat(path: Path, root: Element) -> SetFile:
    if root.find("track") is not None:
        raise InputError(
            f"{path} is in CVAT's format for video. Export as 'CVAT for images', with the images."
        )
    with well_formed(path, CVAT):
        # A project's export has a folder for each subset, and names may repeat between them.
        entries = [
            (f"{image.get('subset', '.')}/{image.attrib['name']}", partial(_outlines, path, image))
            for image in root.findall("image")
        ]
        return SetFile(path, CVAT, entries)


def read_label_map(path: Path) -> dict[str, Colour]:
    """The colour of each name in a labelmap.txt, whose lines read `name:red,green,blue::`."""
    colours = {}
    with well_formed(path, "label map"):
        for line in read_any_text(path).splitlines():
            if line.strip() and not line.startswith("#"):
                name, colour, *_ = line.split(":")
                red, green, blue = map(int, colour.split(","))
                colours[label_name(name)] = red, green, blue
    return colours


def _outlines(path: Path, image: Element) -> Outlines:
    marks = [_shape(item) for item in image if item.tag not in _WITHOUT_AREA]
    return Outlines(path, CVAT, drawn_size(image.get("height"), image.get("width")), marks)


def _shape(item: Element) -> Shape | Box:
    label = label_name(item.attrib["label"])
    match item.tag:
        case "polygon":
            pairs = [pair.split(",") for pair in item.attrib["points"].split(";")]
            return Polygon.from_corner(label, points(pairs))
        case "ellipse":
            ring = ellipse(_numbers(item, "cx", "cy"), _numbers(item, "rx", "ry"))
            return Polygon.from_corner(label, _rotated(ring, item))
        case "box":
            corners = _rotated(
                points(_numbers(item, "xtl", "ytl", "xbr", "ytl", "xbr", "ybr", "xtl", "ybr")), item
            )
            return Box(label, *corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
        case "mask":
            runs = numbers(item.attrib["rle"].split(",")).astype(int)
            box = _numbers(item, "left", "top", "width", "height")
            return Raster(label, partial(_brushed, label, runs, box))
        case other:
            raise ValueError(f"a shape of {label} is of the unknown type {other}")


def _numbers(item: Element, *names: str) -> np.ndarray:
    return numbers([item.attrib[name] for name in names])


def _rotated(ring: np.ndarray, item: Element) -> np.ndarray:
    """CVAT turns a shape clockwise about its centre."""
    if not (angle := np.radians(numbers(item.get("rotation", 0)))):
        return ring
    centre, cosine, sine = ring.mean(axis=0), np.cos(angle), np.sin(angle)
    return centre + (ring - centre) @ np.array([[cosine, sine], [-sine, cosine]])


def _brushed(label: str, runs: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Unlike COCO's, these runs go along the rows of the shape's own box."""
    left, top, width, height = map(int, box)
    if runs.sum() != height * width or height > size[0] + 1 or width > size[1] + 1:
        raise ValueError(f"a mask of {label} does not fit its box or the image")
    patch = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    return placed(patch, left, top, size)
