"""What a case teaches: its annotations as one label map, and the pixels at which each label is known."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

import numpy as np

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.labels import Labels
from thyroid_dl.data.cases import Case, Example

UNKNOWN = 255

_MASKS_THAT_TEACH_AN_OUTLINE = 50
_BOX_CORE = 0.8


def outlined_labels(cases: Sequence[Case], marked: Callable[[Case], set[str]]) -> list[str]:
    """The labels that enough masks show to learn their outline from. `marked` gives those that a case has."""
    masks = Counter(name for case in cases for name in marked(case) if case.annotation(name) == "mask")
    return [name for name, count in masks.items() if count >= _MASKS_THAT_TEACH_AN_OUTLINE]


def training_label_map(example: Example, names: Sequence[str], outlined: Collection[str] = ()) -> np.ndarray:
    """The labels numbered from 1 in the order of `names`, and `UNKNOWN` where nothing is known.

    A box stands for its inscribed ellipse. For an `outlined` label it stands for that ellipse's core, so
    that masks alone teach the outline.
    """
    regions = {name: example.region(name) for name in names}
    unknown = np.zeros(example.scan.shape, bool) if example.unknown is None else example.unknown.copy()
    for box in example.case.boxes:
        if box.label in regions:
            core = _BOX_CORE if box.label in outlined else 1
            inside, possible = _outline_bounds(box, example.scan.shape, core)
            regions[box.label] |= inside
            unknown |= possible & ~regions[box.label]
    label_map = Labels.numbered(names).paint(regions)
    label_map[unknown] = UNKNOWN
    return label_map


def _outline_bounds(box: Box, shape: tuple[int, ...], core: float) -> tuple[np.ndarray, np.ndarray]:
    """A nodule is round: it holds its box's inscribed ellipse, and may bulge some way into the corners."""
    rows, columns = (np.arange(length, dtype=np.float32) + 0.5 for length in shape[-2:])
    y = np.abs((2 * rows - box.top - box.bottom) / (box.bottom - box.top))[:, None]
    x = np.abs((2 * columns - box.left - box.right) / (box.right - box.left))
    return x**2 + y**2 <= core**2, x**3 + y**3 <= 1


def mask_and_valid(label_map: np.ndarray, labels: Labels, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both boolean `(labels, *size)`. `known` says which labels the case was annotated for.

    A label that was not annotated is still known where another implies it, as a nodule does the gland.
    """
    mask = np.array(list(labels.regions(label_map).values()))
    is_annotated = known.reshape(-1, *[1] * label_map.ndim)
    return mask, (is_annotated | mask) & (label_map != UNKNOWN)
