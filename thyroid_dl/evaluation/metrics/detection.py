"""Nodules one by one: which were found, and which predictions were false positives."""

import math
from dataclasses import dataclass

import numpy as np

from thyroid_dl.core.regions import numbered_components, windowed_components

LEAST_IOU = 0.1


@dataclass(frozen=True)
class Nodule:
    """A reference nodule. `dice` is against the predicted components that touch it."""

    size_class: str
    found: bool
    dice: float


def size_classes(in_mm: bool) -> dict[str, float]:
    """Each class with its upper bound: a diameter, or without a spacing a fraction of the image."""
    if in_mm:
        return {"under 10 mm": 10, "10 to 20 mm": 20, "over 20 mm": math.inf}
    return {
        "under 2% of the image": 0.02,
        "2 to 10% of the image": 0.1,
        "over 10% of the image": math.inf,
    }


def match_nodules(
    predicted: np.ndarray, reference: np.ndarray, spacing_mm: tuple[float, ...] | None
) -> tuple[list[Nodule], int]:
    """The reference's nodules, and the number of predicted components that match none of them."""
    components = numbered_components(predicted)
    component_sizes = np.bincount(components.ravel())[1:]
    matched = np.zeros(len(component_sizes), bool)
    results = []
    for window, nodule in windowed_components(reference):
        under = components[window][nodule]
        overlaps = np.bincount(under, minlength=len(component_sizes) + 1)[1:]
        matches = overlaps >= LEAST_IOU * (under.size + component_sizes - overlaps)
        matched |= matches
        dice = 2 * overlaps.sum() / (under.size + component_sizes[overlaps > 0].sum())
        size = under.size / reference.size if spacing_mm is None else _round_diameter(under.size, spacing_mm)
        size_class = next(
            name for name, bound in size_classes(spacing_mm is not None).items() if size < bound
        )
        results.append(Nodule(size_class, bool(matches.any()), float(dice)))
    return results, int((~matched).sum())


def _round_diameter(pixel_count: int, spacing_mm: tuple[float, ...]) -> float:
    """Of the disc with the same area, or the ball with the same volume."""
    size = pixel_count * math.prod(spacing_mm)
    return math.sqrt(4 * size / math.pi) if len(spacing_mm) == 2 else math.cbrt(6 * size / math.pi)
