"""Cut a gland into its two lobes. Neither rule needs to know the patient's axes."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

# An isthmus is at most this thick, against the thinner of the lobes that it joins.
ISTHMUS_THICKNESS = 2 / 3
SMALLEST_LOBE_SHARE = 0.1
PEELING_STEPS = 12
# A waist's cross-section is at most this share of the lobe's, and the gland widens this much beyond it.
WAIST_SECTION = 1 / 3
WIDENING = 1.2


class Part(NamedTuple):
    """An object's pixels, and those that calipers are set on: for a lobe, all but the isthmus."""

    region: np.ndarray
    body: np.ndarray


def split_lobes(gland: np.ndarray, at_edge: np.ndarray, spacing: tuple[float, ...]) -> list[Part]:
    """One connected 2D or 3D piece of gland as two lobes, or whole if it has no isthmus."""
    return (
        _cut_between_cores(gland, spacing) or _cut_at_waist(gland, at_edge, spacing) or [Part(gland, gland)]
    )


def _cut_between_cores(gland: np.ndarray, spacing: tuple[float, ...]) -> list[Part]:
    """Peel the gland evenly until it falls into two thick cores, and give each pixel to the nearer one."""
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
    return []


def _joining_parts(thin: np.ndarray, lobes: list[np.ndarray]) -> np.ndarray:
    """The thin parts that reach into both lobes. A lobe's tips are thin too, but lie in one."""
    parts, _ = ndimage.label(thin)
    return thin & np.isin(parts, np.intersect1d(*(parts[lobe] for lobe in lobes)))


def _cut_at_waist(gland: np.ndarray, at_edge: np.ndarray, spacing: tuple[float, ...]) -> list[Part]:
    """A sweep of one lobe shows a sliver of the other, too thin for a core, which runs off the scan.

    Cut where the gland is narrowest on the way from its centre to where it leaves the scan.
    """
    points, leaving = np.argwhere(gland) * spacing, at_edge[gland]
    if gland.ndim < 3 or not leaving.any():
        return []
    way_out = points[leaving].mean(axis=0) - points.mean(axis=0)
    steps = points @ way_out / max(np.linalg.norm(way_out), 1e-9) / max(spacing)
    steps = np.rint(steps - steps.min()).astype(int)
    sections = ndimage.gaussian_filter1d(np.bincount(steps).astype(float), 2)
    narrow = (sections <= WAIST_SECTION * sections.max()) & (np.arange(len(sections)) > sections.argmax())
    widens_again = WIDENING * sections <= np.maximum.accumulate(sections[::-1])[::-1]
    if not (narrow & widens_again).any():
        return []
    lobe, body = np.zeros_like(gland), np.zeros_like(gland)
    lobe[gland] = steps <= np.where(narrow & widens_again, sections, np.inf).argmin()
    body[gland] = steps < narrow.argmax()
    return [Part(lobe, body), Part(gland & ~lobe, gland & ~lobe)]
