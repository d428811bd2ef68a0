"""The input that a network trains on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import cv2
import numpy as np

from thyroid_dl.core.counts import Count
from thyroid_dl.core.field_of_view import (
    WHOLE,
    Window,
    image_windows,
    without_margins,
)
from thyroid_dl.core.labels import UNNAMED, Labels
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.transforms.calipers import erase_calipers
from thyroid_dl.data.transforms.roi_crops import training_crop
from thyroid_dl.errors import InputError

Pair = tuple[np.ndarray, np.ndarray]

_CROP_SOURCE_SIDES = 2.25
_STRIDE = 32


class View:
    """Whole frames at their own size. Subclasses resize them or draw patches."""

    draws_per_epoch = 1
    crop_to_field = False
    close_ups: bool | list[str] = False

    def prepare(self, scan: Scan, label_map: np.ndarray) -> Iterator[Pair]:
        """The pairs of pixels and label map that a case gives. They are made once and cached."""
        for frame, labels in frames_of(scan, label_map):
            frame, _ = without_margins(frame)
            for window in self.windows(frame):
                yield frame.pixels[window], labels[window]

    def draw(
        self, pixels: np.ndarray, label_map: np.ndarray, labels: Labels, rng: np.random.Generator
    ) -> Pair:
        """One sample of a prepared pair, before augmentation. All samples must have one shape."""
        return pixels, label_map

    def for_prediction(self) -> list[Any]:
        """The views whose probabilities are averaged."""
        return [self]

    @property
    def prediction_sizes(self) -> list[int]:
        return [one.size for one in self.for_prediction()]

    def second_pass_labels(self, labels: Labels) -> list[str]:
        if isinstance(self.close_ups, list):
            return [name for name in labels.names if name in (*self.close_ups, UNNAMED)]
        return labels.names if self.close_ups else []

    def windows(self, frame: Scan) -> list[Window]:
        """The parts that the network is shown of a frame whose `tissue` is its field of view."""
        return image_windows(frame.tissue) if self.crop_to_field and frame.tissue is not None else [WHOLE]


@dataclass(frozen=True)
class Resized(View):
    """Each frame stretched to `size` by `size` pixels.

    Attributes:
        crop_to_field: Crop to the field of view first, or to each of several images side by side.
        close_ups: Also show ROI crops around objects: the reference's in training, and in a second pass those
            that were found. True is for all labels, and a list for some.
        negative_fraction: Of the training samples, to be cut from beside those objects.
        oversample_large: Train on a frame once for each fifth of its width or height that its labels span.
        dual_view_fraction: Of the samples with objects, to show them twice, side by side.
        erase_calipers_fraction: Of the training samples, to have their calipers erased.
        close_up_weight: Of the second pass, in its mean with the first.
        scales: Multi-scale TTA: predict at each of these multiples of `size`, and average.
    """

    size: Count
    crop_to_field: bool = False
    close_ups: bool | list[str] = False
    negative_fraction: float = 0
    oversample_large: bool = False
    dual_view_fraction: float = 0
    erase_calipers_fraction: float = 0
    close_up_weight: float = 0.5
    scales: Sequence[float] = (1.0,)

    def __post_init__(self) -> None:
        if self.size < 32 or self.size % 16:
            raise InputError(f"model.view.size is {self.size}. Use a multiple of 16, from 32 up.")
        if self.negative_fraction > (0.5 if self.close_ups else 0):
            raise InputError(
                "model.view.negative_fraction must be at most 0.5, and needs model.view.close_ups."
            )
        if not self.scales or not all(0.5 <= scale <= 2 for scale in self.scales):
            raise InputError(f"model.view.scales is {list(self.scales)}. List factors from 0.5 to 2.")
        for key in ("dual_view_fraction", "erase_calipers_fraction", "close_up_weight"):
            if getattr(self, key) > 1:
                raise InputError(f"model.view.{key} is {getattr(self, key)}. Use a fraction from 0 to 1.")
        for key in ("oversample_large", "dual_view_fraction", "erase_calipers_fraction"):
            if getattr(self, key) and not self.close_ups:
                raise InputError(f"model.view.{key} needs model.view.close_ups.")

    @property
    def draws_per_epoch(self) -> int:  # type: ignore[override]
        return 2 if self.close_ups else 1

    def for_prediction(self) -> list["Resized"]:
        """Sizes change by whole strides of an encoder, so that a network which fits `size` fits them too."""
        steps = [round((scale - 1) * self.size / _STRIDE) for scale in self.scales]
        return [replace(self, size=max(_STRIDE, self.size + _STRIDE * step)) for step in steps]

    def prepare(self, scan: Scan, label_map: np.ndarray) -> Iterator[Pair]:
        for pixels, values in super().prepare(scan, label_map):
            if not self.close_ups:
                yield self.resize(pixels), self.resize_labels(values)
                continue
            # Crops are cut from a copy that is fine enough for them, and small enough to keep thousands of.
            scale = min(1, _CROP_SOURCE_SIDES * self.size / max(pixels.shape))
            size = max(1, round(scale * pixels.shape[1])), max(1, round(scale * pixels.shape[0]))
            small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            pair = np.rint(255 * small).astype(np.uint8), _resize_labels(values, size)
            yield from repeat(pair, _fifths_spanned(pair[1]) if self.oversample_large else 1)

    def draw(
        self, pixels: np.ndarray, label_map: np.ndarray, labels: Labels, rng: np.random.Generator
    ) -> Pair:
        if not self.close_ups:
            return pixels, label_map
        objects = [label_map == labels.values[name] for name in self.second_pass_labels(labels)]
        objects = objects or [np.zeros(label_map.shape, bool)]
        part = training_crop(objects, self.negative_fraction, self.dual_view_fraction, rng)
        if self.erase_calipers_fraction and rng.random() < self.erase_calipers_fraction:
            pixels = erase_calipers(pixels)
        return self.resize(pixels[part] / np.float32(255)), _resize_labels(label_map[part], (self.size,) * 2)

    def resize_labels(self, label_map: np.ndarray) -> np.ndarray:
        values = np.unique(label_map)
        coverage = [self.resize((label_map == value).astype(np.float32)) for value in values]
        return values[np.argmax(coverage, axis=0)]

    def resize(self, pixels: np.ndarray) -> np.ndarray:
        interpolation = cv2.INTER_AREA if pixels.size > self.size**2 else cv2.INTER_LINEAR
        return cv2.resize(pixels, (self.size, self.size), interpolation=interpolation)

    def restore(self, probabilities: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Put `(labels, size, size)` back on the frame's own grid."""
        return np.array([cv2.resize(channel, shape[::-1]) for channel in probabilities])


def frames_of(scan: Scan, label_map: np.ndarray) -> Iterator[tuple[Scan, np.ndarray]]:
    if scan.pixels.ndim == 2:
        yield scan, label_map
    else:
        yield from ((scan.frame(index), labels) for index, labels in enumerate(label_map))


def _fifths_spanned(label_map: np.ndarray) -> int:
    span = max(label_map.any(axis=0).mean(), label_map.any(axis=1).mean())
    return max(1, int(np.ceil(5 * span)))


def _resize_labels(label_map: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(label_map, size, interpolation=cv2.INTER_NEAREST_EXACT)
