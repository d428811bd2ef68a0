"""A probe's calibration: a PLUS configuration, or a plain matrix."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from thyroid_dl.errors import InputError
from thyroid_dl.io.files import parse_xml, read_text

_PLUS_WORDS = {"nearest_neighbor": "nearest", "on": True, "true": True, "off": False, "false": False}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Calibration:
    """Fixed 4×4 transforms by (from, to), and what the file says of the keys of `reconstruct`."""

    transforms: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    image: str = "Image"
    reference: str | None = None


def read_calibration(path: Path) -> Calibration:
    text = read_text(path)
    if text.lstrip().startswith("<"):
        return _from_plus(parse_xml(text.lstrip(), path), path)
    return Calibration({("Image", "Probe"): _matrix(_plain_numbers(text, path), str(path))})


def _plain_numbers(text: str, path: Path) -> list[float]:
    """Lines that are not mostly numbers are titles."""
    numbers: list[float] = []
    for line_number, line in enumerate(text.splitlines(), start=1):
        line = re.sub(r"""[\[\]"']""", " ", line.partition("#")[0]).replace("−", "-").strip(" \t,;|")
        cells = [cell.strip(",") for cell in re.split(r"[\s;|]+", line)]
        decimal_commas = len(cells) > 1 and all(cell.count(",") <= 1 for cell in cells)
        cells = [cell.replace(",", ".") for cell in cells] if decimal_commas else re.split(r"[\s;|,]+", line)
        cells = [cell for cell in cells if cell]
        wrong = [cell for cell in cells if not _NUMBER.fullmatch(cell)]
        if 2 * len(wrong) >= len(cells):
            continue
        if wrong:
            raise InputError(f"{path}, line {line_number}: '{wrong[0]}' is not a number. Mend or remove it.")
        numbers += map(float, cells)
    return numbers


def _matrix(numbers: list[float], where: str) -> np.ndarray:
    if len(numbers) != 16:
        raise InputError(
            f"{where} holds {len(numbers)} numbers. Give a 4×4 matrix, row by row, "
            "such as the one from (column, row, 0, 1) in pixels to the probe's millimetres."
        )
    matrix = np.reshape(numbers, (4, 4))
    if not np.allclose(matrix[3], (0, 0, 0, 1)):
        raise InputError(
            f"{where} does not end in the row 0 0 0 1. If the matrix is by columns, transpose it."
        )
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :2]) < 2:
        raise InputError(f"{where} does not map the image onto a plane. Check its first two columns.")
    return matrix


def _from_plus(root: ElementTree.Element, path: Path) -> Calibration:
    transforms = {}
    for element in root.iterfind(".//CoordinateDefinitions/Transform"):
        ends = element.get("From", ""), element.get("To", "")
        where = f"{path}, in the transform from {ends[0]} to {ends[1]},"
        transforms[ends] = _matrix(_attribute_numbers(element, "Matrix", 16, path), where)
    volume = root.find(".//VolumeReconstruction")
    if volume is None:
        return Calibration(transforms)
    image, reference = volume.get("ImageCoordinateFrame", "Image"), volume.get("ReferenceCoordinateFrame")
    return Calibration(transforms, _settings(volume, path), image, reference)


def _settings(element: ElementTree.Element, path: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    names = {"interpolation": "Interpolation", "compounding": "CompoundingMode", "fill_holes": "FillHoles"}
    for key, attribute in names.items():
        if word := element.get(attribute, "").strip().lower():
            settings[key] = _PLUS_WORDS.get(word, word)
    if spacing := _attribute_numbers(element, "OutputSpacing", 3, path):
        settings["spacing"] = spacing
    size = _attribute_numbers(element, "ClipRectangleSize", 2, path)
    if any(size):  # PLUS takes "0 0" for the whole frame.
        settings["clip"] = [*(_attribute_numbers(element, "ClipRectangleOrigin", 2, path) or (0, 0)), *size]
    return settings


def _attribute_numbers(element: ElementTree.Element, name: str, count: int, path: Path) -> list[float]:
    words = element.get(name, "").split()
    if words and (len(words) != count or not all(map(_NUMBER.fullmatch, words))):
        raise InputError(f'{path} has {name}="{" ".join(words)}". Give {count} numbers with spaces between.')
    return [float(word) for word in words]
