"""Cut a gland into its two lobes."""

import numpy as np
from scipy import ndimage

# An isthmus is at most this thick, against the thinner of the lobes that it joins.
ISTHMUS_THICKNESS = 2 / 3
SMALLEST_LOBE_SHARE = 0.1
PEELING_STEPS = 12


def split_lobes(gland: np.ndarray, spacing: tuple[float, ...]) -> list[np.ndarray]:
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
            return lobes
    return [gland]
