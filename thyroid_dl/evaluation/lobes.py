"""Cut a gland into its two lobes."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

# An isthmus is at most this thick, against the thinner of the lobes that it joins.
ISTHMUS_THICKNESS = 2 / 3
SMALLEST_LOBE_SHARE = 0.1
PEELING_STEPS = 12


class Part(NamedTuple):
    """An object's pixels, and those on which calipers are set: for a lobe, all but its half of the isthmus."""

    region: np.ndarray
    body: np.ndarray


def split_lobes(gland: np.ndarray, spacing: tuple[float, ...]) -> list[Part]:
    """One connected 2D or 3D piece of gland as two lobes, or whole if it has no isthmus.

    The piece is peeled evenly until it falls into two thick cores, and each pixel goes to the nearer
    core. So the cut lies midway along the isthmus, and needs no knowledge of the patient's axes.
    """
    inner = (slice(1, -1),) * gland.ndim
    depth = ndimage.distance_transform_edt(np.pad(gland, 1), sampling=spacing)[inner]
    for peeled in np.linspace(0, ISTHMUS_THICKNESS * depth.max(), PEELING_STEPS + 1)[1:]:
        cores, _ = ndimage.label(depth > peeled, np.ones((3,) * gland.ndim))
        thick = np.unique(cores[depth >= peeled / ISTHMUS_THICKNESS])
        if len(thick) < 2:
            continue
        largest = thick[np.argsort(np.bincount(cores.ravel())[thick])[-2:]]
        first, second = (ndimage.distance_transform_edt(cores != core, sampling=spacing) for core in largest)
        lobes = [gland & (first <= second), gland & (first > second)]
        if min(lobe.sum() for lobe in lobes) >= SMALLEST_LOBE_SHARE * gland.sum():
            isthmus = _joining_parts(gland & (np.minimum(first, second) > peeled + max(spacing)), lobes)
            return [Part(lobe, lobe & ~isthmus) for lobe in lobes]
    return [Part(gland, gland)]


def _joining_parts(thin: np.ndarray, lobes: list[np.ndarray]) -> np.ndarray:
    """The thin parts that reach into both lobes. A lobe's tips are thin too, but lie in one."""
    parts, _ = ndimage.label(thin)
    return thin & np.isin(parts, np.intersect1d(*(parts[lobe] for lobe in lobes)))
