"""A segmentation as objects: the connected components of each label, with their confidence."""

from dataclasses import dataclass

import numpy as np

from thyroid_dl.core.boxes import Box
from thyroid_dl.core.labels import NODULE, THYROID, Labels
from thyroid_dl.core.regions import windowed_components


@dataclass(frozen=True, eq=False)
class Object:
    """One 8-connected component.

    Attributes:
        window: Its bounding box, as a slice for each axis.
        region: Its pixels within `window`.
        confidence: The mean probability of its pixels.
        kept: Whether it is confident enough to be in the label map.
    """

    label: str
    window: tuple[slice, ...]
    region: np.ndarray
    confidence: float
    kept: bool

    @property
    def box(self) -> Box:
        """In a stack, over all frames."""
        return Box.around(self.label, self.window[-2:])


@dataclass(frozen=True, eq=False)
class Segmentation:
    label_map: np.ndarray
    objects: list[Object]


def find_objects(probabilities: np.ndarray, labels: Labels, min_confidence: float = 0) -> Segmentation:
    """From `(labels, *grid)`. The gland is always kept: the threshold is for findings."""
    label_map, objects = labels.label_map(probabilities), []
    # Nodules come first, since the gland's region includes those that are kept.
    for name in sorted(labels.names, key=lambda name: name != NODULE):
        channel = probabilities[labels.names.index(name)]
        for window, region in windowed_components(labels.region(label_map, name)):
            confidence = float(channel[window][region].mean())
            kept = name == THYROID or confidence >= min_confidence
            objects.append(Object(name, window, region, confidence, kept))
            if not kept:
                label_map[window][region] = _beneath(probabilities[:, *window], labels, name)[region]
    return Segmentation(label_map, objects)


def _beneath(probabilities: np.ndarray, labels: Labels, dropped: str) -> np.ndarray:
    """What is left where an object is dropped: the gland under a nodule, else background."""
    if dropped == NODULE and THYROID in labels.values:
        return (probabilities[labels.names.index(THYROID)] > 0.5) * np.uint8(labels.values[THYROID])
    return np.zeros(probabilities.shape[1:], np.uint8)
