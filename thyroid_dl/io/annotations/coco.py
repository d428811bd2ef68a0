"""COCO's JSON file for a whole set, as CVAT, Roboflow and Label Studio export it."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as run_lengths

from thyroid_dl.core.boxes import Box
from thyroid_dl.io.annotations.outlines import (
    MODEL_LABELLED,
    Outlines,
    Polygon,
    Raster,
    Shape,
    drawn_size,
    label_name,
    numbers,
    points,
    well_formed,
)
from thyroid_dl.io.annotations.set_file import SetFile

COCO = "COCO"


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations"} <= content.keys()


def read_coco(path: Path, content: dict[str, Any]) -> SetFile:
    """An annotation with a `bbox` and no `segmentation` is a box."""
    with well_formed(path, COCO):
        names = {category["id"]: category["name"] for category in content["categories"]}
        images = {image["id"]: image for image in content["images"]}
        if len(images) < len(content["images"]):
            raise ValueError("two images have one id")
        items = defaultdict(list)
        for item in content["annotations"]:
            if item["image_id"] not in images or item["category_id"] not in names:
                raise ValueError(f"annotation {item.get('id')} names an image or category that is not listed")
            items[item["image_id"]].append(item)
        entries = [
            (image["file_name"], partial(_outlines, path, image, items[number], names))
            for number, image in images.items()
        ]
        return SetFile(path, COCO, entries)


def _outlines(
    path: Path, image: dict[str, Any], items: list[dict[str, Any]], names: dict[Any, str]
) -> Outlines:
    marks = [_mark(label_name(names[item["category_id"]]), item) for item in items]
    size = drawn_size(image.get("height"), image.get("width"))
    return Outlines(path, COCO, size, marks, is_model_labelled=MODEL_LABELLED in image)


def _mark(label: str, item: dict[str, Any]) -> Shape | Box:
    segmentation = item.get("segmentation")
    if isinstance(segmentation, dict) and segmentation:
        return Raster(label, partial(_decoded, label, segmentation["counts"], segmentation.get("size")))
    if rings := [points(ring) for ring in segmentation or () if ring != []]:
        return Polygon.from_corner(label, *rings)
    left, top, width, height = numbers(item["bbox"]).tolist()
    return Box(label, left, top, left + width, top + height)


def _decoded(label: str, counts: list[int] | str, own_size: Any, size: tuple[int, int]) -> np.ndarray:
    wrong_size = ValueError(f"a mask of {label} is not of the image's size")
    if tuple(own_size or size) != size:
        raise wrong_size
    encoded: Any = {"size": list(size), "counts": counts}
    if isinstance(counts, list):
        if sum(counts) != size[0] * size[1] or min(counts) < 0:
            raise wrong_size
        encoded = run_lengths.frPyObjects(encoded, *size)
    region = run_lengths.decode(encoded)
    # pycocotools does not notice runs that stop short, but they do not encode back to the same text.
    if isinstance(counts, str) and run_lengths.encode(region)["counts"] != counts.encode():
        raise wrong_size
    return region.astype(bool)
