"""Freehand reconstruction: a volume, and its mask, from the frames of a tracked sweep."""

from collections.abc import Iterable
from dataclasses import dataclass

import numba
import numpy as np
from tqdm import tqdm

from thyroid_dl.errors import InputError, nearest
from thyroid_dl.geometry.between_frames import interpolate_between
from thyroid_dl.geometry.labels import Labels
from thyroid_dl.geometry.scan import Scan
from thyroid_dl.geometry.track import Track

# As in PLUS: a pixel that barely touches a voxel must not set its maximum.
_LEAST_WEIGHT_FOR_MAXIMUM = 1 / 8


@dataclass(frozen=True)
class Compounding:
    """How a pixel is shared among voxels, how a voxel joins its pixels, and whether gaps are filled."""

    interpolation: str = "linear"
    compounding: str = "mean"
    fill_holes: bool = True

    def __post_init__(self) -> None:
        for key, valid in (("interpolation", ["linear", "nearest"]), ("compounding", ["mean", "maximum"])):
            if (value := getattr(self, key)) not in valid:
                raise InputError(f"{key}={value} is not supported. {nearest(str(value), valid)}")
        if not isinstance(self.fill_holes, bool):
            raise InputError(f"fill_holes={self.fill_holes} is not understood. Give true or false.")


def compound(frames: np.ndarray, track: Track, method: Compounding) -> Scan:
    """The volume of `(frames, height, width)` pixels, which are uint8 or else lie in [0, 1]."""
    # The last axis holds a voxel's value and weight. The margin saves a bounds check for each pixel.
    gathered = np.zeros((*(length + 1 for length in track.shape), 2), np.float32)
    spread = _spread_linear if method.interpolation == "linear" else _spread_nearest
    for index in tqdm(track.valid, desc="Compounding", unit="frame", leave=False, disable=None, delay=2):
        frame = np.ascontiguousarray(track.clipped(frames[index]), np.float32)
        to_voxel = track.plane_mm(index) / track.spacing_mm[:, None]
        spread(gathered, frame, np.ascontiguousarray(to_voxel), method.compounding == "maximum")
    values, weights = np.moveaxis(gathered[:-1, :-1, :-1], -1, 0)
    covered = weights > 1e-4
    pixels = np.divide(values, weights, out=np.zeros(track.shape, np.float32), where=covered)
    if method.fill_holes:
        (between,), swept = interpolate_between((frames[index, None] for index in track.valid), track)
        np.copyto(pixels, between, where=~covered)
        covered |= swept
    if frames.dtype == np.uint8:
        pixels /= 255
    return track.volume(pixels.clip(0, 1, out=pixels), covered)


def compound_probabilities(
    frames: Iterable[np.ndarray], track: Track, labels: Labels
) -> tuple[Scan, np.ndarray]:
    """The swept space and its label map, from each valid frame's `(labels, height, width)` probabilities."""
    probabilities, swept = interpolate_between(frames, track)
    return track.volume(swept.astype(np.float32), swept), labels.label_map(probabilities)


def compound_label_maps(label_maps: np.ndarray, track: Track, labels: Labels) -> tuple[Scan, np.ndarray]:
    """The swept space and its label map, from a `(frames, height, width)` label map."""
    regions = (np.stack([labels.region(label_maps[i], name) for name in labels.names]) for i in track.valid)
    return compound_probabilities(regions, track, labels)


@numba.njit(cache=True, fastmath=True)
def _spread_nearest(gathered: np.ndarray, frame: np.ndarray, to_voxel: np.ndarray, maximum: bool) -> None:
    for row in range(frame.shape[0]):
        for column in range(frame.shape[1]):
            x, y, z = _position(to_voxel, column, row)
            _add(gathered, int(z + 0.5), int(y + 0.5), int(x + 0.5), frame[row, column], 1.0, maximum)


@numba.njit(cache=True, fastmath=True)
def _spread_linear(gathered: np.ndarray, frame: np.ndarray, to_voxel: np.ndarray, maximum: bool) -> None:
    for row in range(frame.shape[0]):
        for column in range(frame.shape[1]):
            x, y, z = _position(to_voxel, column, row)
            i, j, k = int(x), int(y), int(z)
            value = frame[row, column]
            for corner in range(8):
                di, dj, dk = corner & 1, corner >> 1 & 1, corner >> 2
                weight = abs(i + 1 - di - x) * abs(j + 1 - dj - y) * abs(k + 1 - dk - z)
                _add(gathered, k + dk, j + dj, i + di, value, weight, maximum)


@numba.njit(inline="always")
def _position(to_voxel: np.ndarray, column: int, row: int) -> tuple[float, float, float]:
    return (
        to_voxel[0, 0] * column + to_voxel[0, 1] * row + to_voxel[0, 2],
        to_voxel[1, 0] * column + to_voxel[1, 1] * row + to_voxel[1, 2],
        to_voxel[2, 0] * column + to_voxel[2, 1] * row + to_voxel[2, 2],
    )


@numba.njit(inline="always")
def _add(gathered: np.ndarray, k: int, j: int, i: int, value: float, weight: float, maximum: bool) -> None:
    z, y, x = np.uint64(k), np.uint64(j), np.uint64(i)  # Unsigned indices skip the test for negative ones.
    if not maximum:
        gathered[z, y, x, 0] += value * np.float32(weight)
        gathered[z, y, x, 1] += np.float32(weight)
    elif weight >= _LEAST_WEIGHT_FOR_MAXIMUM:
        gathered[z, y, x, 0] = max(gathered[z, y, x, 0], value)
        gathered[z, y, x, 1] = 1
