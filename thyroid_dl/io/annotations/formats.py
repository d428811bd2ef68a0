"""Telling annotation formats apart, and the one way in for an image's outlines."""

from functools import lru_cache
from pathlib import Path

from thyroid_dl.errors import InputError
from thyroid_dl.io.annotations.coco import is_coco, read_coco
from thyroid_dl.io.annotations.cvat import read_cvat
from thyroid_dl.io.annotations.labelme import read_labelme
from thyroid_dl.io.annotations.outlines import Outlines
from thyroid_dl.io.annotations.set_file import SetFile
from thyroid_dl.io.annotations.voc import read_voc
from thyroid_dl.io.annotations.yolo import read_yolo
from thyroid_dl.io.files import parse_xml, read_bytes, read_json
from thyroid_dl.io.images import image_shape, is_image
from thyroid_dl.io.scans import read_scan

# Where one image has several, the first is taken: it is likeliest to be what the others were made from.
ANNOTATION_SUFFIXES = (".json", ".xml", ".txt")


def is_annotation(path: Path) -> bool:
    return path.suffix.lower() in ANNOTATION_SUFFIXES


def read_annotation(path: Path, image: Path) -> Outlines:
    """An image's outlines, from a file of its own or from one for its whole set."""
    if path.suffix.lower() == ".txt":
        shape = scan_shape(image)
        return read_yolo(path, (shape[-2], shape[-1]))
    found = parse_annotation(path)
    if found is None:
        raise InputError(f"{path} is no labelme, COCO, CVAT or Pascal VOC file. Export it as one of those.")
    if isinstance(found, Outlines):
        return found
    if (name := found.name_of(image)) is None:
        raise InputError(f"{path} does not list {image}. Annotate it and export again, or remove it.")
    return found.outlines(name)


def parse_annotation(path: Path) -> Outlines | SetFile | None:
    """What a JSON or XML file holds. None if it is no labelling tool's."""
    return _parse(path, path.absolute(), path.stat().st_mtime_ns if path.is_file() else None)


def scan_shape(path: Path) -> tuple[int, ...]:
    return image_shape(path) if is_image(path) else read_scan(path).shape


@lru_cache(maxsize=8)
def _parse(path: Path, absolute: Path, modified: int | None) -> Outlines | SetFile | None:
    """One file may serve every image of a set, so it is parsed once for each time that it changes."""
    if path.suffix.lower() == ".xml":
        root = parse_xml(read_bytes(path), path)
        if root.tag == "annotations":
            return read_cvat(path, root)
        return read_voc(path, root) if root.tag == "annotation" else None
    content = read_json(path)
    if is_coco(content):
        return read_coco(path, content)
    if isinstance(content, dict) and "shapes" in content:
        return read_labelme(path, content)
    task = content[0] if isinstance(content, list) and content else content
    if isinstance(task, dict) and ({"data", "annotations"} <= task.keys() or "annotation_id" in task):
        raise InputError(f"{path} is Label Studio's own JSON, which is not read. Export the project as COCO.")
    return None
