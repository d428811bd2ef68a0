"""YOLO's text file for one image: a row for each box or polygon, in fractions of the image's size."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import yaml

from thyroid_dl.core.boxes import Box
from thyroid_dl.errors import InputError
from thyroid_dl.io.annotations.outlines import Outlines, Polygon, label_name, numbers, points, well_formed
from thyroid_dl.io.tables import read_any_text

YOLO = "YOLO"
_NAMES_FILES = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names", "_darknet.labels")
_FOLDERS_UP = 4
_ROUNDING = 0.02


def read_yolo(path: Path, size: tuple[int, int]) -> Outlines:
    if (source := names_file(path)) is None:
        raise InputError(
            f"{path} numbers its classes, as YOLO does, but nothing names them. Add a data.yaml above its "
            "folder, as in 'names: [nodule]'."
        )
    names, extent = _class_names(source, source.stat().st_mtime_ns), np.array(size[::-1])
    marks: list[Polygon | Box] = []
    with well_formed(path, YOLO):
        for line, text in enumerate(read_any_text(path).splitlines(), start=1):
            if not text.strip():
                continue
            number, *fractions = numbers(text.split()).tolist()
            if number not in names:
                raise ValueError(f"line {line} has the class {number:g}, which {source} does not name")
            pairs = points(fractions)
            if len(pairs) < 2 or pairs.min() < -_ROUNDING or pairs.max() > 1 + _ROUNDING:
                raise ValueError(f"line {line} is no box or polygon in fractions of the image, from 0 to 1")
            if len(pairs) == 2:
                centre, sides = pairs * extent
                marks.append(
                    Box(names[number], *(centre - sides / 2).tolist(), *(centre + sides / 2).tolist())
                )
            else:
                marks.append(Polygon.from_corner(names[number], pairs * extent))
    return Outlines(path, YOLO, size, marks)


def names_file(path: Path) -> Path | None:
    """The nearest list of class names, beside a label file or above it."""
    files = (folder / name for folder in path.absolute().parents[:_FOLDERS_UP] for name in _NAMES_FILES)
    return next(filter(Path.is_file, files), None)


@lru_cache(maxsize=8)
def _class_names(path: Path, modified: int) -> dict[float, str]:
    text = read_any_text(path)
    with well_formed(path, YOLO):
        try:
            names = (
                yaml.safe_load(text)["names"] if path.suffix.startswith(".y") else text.strip().splitlines()
            )
        except (yaml.YAMLError, RecursionError) as error:
            raise ValueError("it is not valid YAML") from error
        if not isinstance(names, dict | list):
            raise ValueError("its names are no list")
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): label_name(str(name)) for number, name in numbered}
