"""Pascal VOC's XML file for one image, as labelImg writes it."""

from pathlib import Path
from xml.etree.ElementTree import Element

from thyroid_dl.core.boxes import Box
from thyroid_dl.io.annotations.outlines import (
    Outlines,
    Polygon,
    drawn_size,
    label_name,
    numbers,
    points,
    well_formed,
)

VOC = "Pascal VOC"


def read_voc(path: Path, root: Element) -> Outlines:
    """Each object is a box, unless it has the `polygon` that Roboflow adds."""
    with well_formed(path, VOC):
        marks = [_mark(item) for item in root.findall("object")]
        size = drawn_size(root.findtext("size/height"), root.findtext("size/width"))
    return Outlines(path, VOC, size, marks)


def _mark(item: Element) -> Polygon | Box:
    label = label_name(item.findtext("name", ""))
    if corners := item.findall("polygon/*"):
        return Polygon.from_corner(label, points([corner.text for corner in corners]))
    edges = [item.findtext(f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax")]
    left, top, right, bottom = numbers(edges).tolist()
    # VOC counts pixels from 1, and a box includes its last. Some tools write 0 for the image's edge.
    left, top = (start - 1 if start >= 1 else start for start in (left, top))
    return Box(label, left, top, right, bottom)
