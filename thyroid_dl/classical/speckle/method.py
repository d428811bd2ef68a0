"""The method's stages, in order."""

import numpy as np

from thyroid_dl.classical.speckle.carotid import carotid_candidates
from thyroid_dl.classical.speckle.frame import analyse
from thyroid_dl.classical.speckle.longitudinal import longitudinal_organs
from thyroid_dl.classical.speckle.parameters import SpeckleParameters
from thyroid_dl.classical.speckle.tracking import track_carotids
from thyroid_dl.classical.speckle.transverse import transverse_organs
from thyroid_dl.classical.working_grid import resize_frames
from thyroid_dl.core.field_of_view import field_of_view
from thyroid_dl.core.regions import window_around

ORGANS = {"thyroid": 1, "carotid": 2, "muscle": 3, "trachea": 4}


def speckle(pixels: np.ndarray, parameters: SpeckleParameters) -> np.ndarray:
    """Label maps, with the values of `ORGANS`, for the `(frames, height, width)` of one sweep in [0, 1]."""
    label_maps = np.zeros(pixels.shape, np.uint8)
    field = field_of_view(pixels.mean(axis=0))
    if not field.any():
        return label_maps
    window = window_around(field, 0)
    frames = [analyse(frame[window], field[window], parameters) for frame in pixels]
    if parameters.view == "transverse":
        candidates = [carotid_candidates(frame, parameters) for frame in frames]
        tracked = zip(frames, track_carotids(candidates, parameters.depth_px), strict=True)
        organs = (transverse_organs(frame, carotids, parameters) for frame, carotids in tracked)
    else:
        organs = (longitudinal_organs(frame, parameters) for frame in frames)
    for label_map, masks in zip(label_maps, organs, strict=True):
        for organ, mask in masks.items():  # A later one covers an earlier one.
            label_map[window][resize_frames(mask, field[window].shape) > 0.5] = ORGANS[organ]
    # A track may bridge a frame in which the probe lost contact, but nothing is to be seen there.
    return label_maps * field * (np.ptp(pixels, axis=(1, 2), keepdims=True) > 0)
