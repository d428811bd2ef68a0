"""The feature sets that are measured on a nodule without a network."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from thyroid_dl.classical.radiomics import radiomics
from thyroid_dl.classical.texture.features import EXTRACTORS
from thyroid_dl.core.nodules import Nodule

_PATCH = 20  # As in Poudel (2019).
_MOST_PATCHES = 16


def nodule_texture(nodule: Nodule, name: str) -> dict[str, float]:
    """`NAME_N_mean` and `NAME_N_sd` for each of the extractor's features, over patches in the nodule."""
    features = EXTRACTORS[name](_patches(nodule) / np.float32(255))
    return {
        f"{name}_{number}_{statistic}": value
        for statistic, values in (("mean", features.mean(axis=0)), ("sd", features.std(axis=0)))
        for number, value in enumerate(values, start=1)
    }


def _patches(nodule: Nodule) -> np.ndarray:
    """Spread over the places where a patch lies in the nodule or, in a small one, most nearly so."""
    half = _PATCH // 2
    depth = cv2.distanceTransform(np.pad(nodule.region, 1).astype(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    centres = np.argwhere(depth >= np.clip(depth.max() - 1, 1, half))
    centres = centres[np.unique(np.random.default_rng(0).integers(len(centres), size=_MOST_PATCHES))]
    rows, columns = (centres + [span.start for span in nodule.window]).T
    return sliding_window_view(np.pad(nodule.pixels, half), (_PATCH, _PATCH))[rows, columns]


MEASURES: dict[str, Callable[[Nodule], dict[str, float]]] = {
    "radiomics": radiomics,
    "ar": partial(nodule_texture, name="ar"),
    "hosa": partial(nodule_texture, name="hosa"),
}
