"""The input that a network trains on."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from thyroid_dl.errors import InputError
from thyroid_dl.geometry.field import field_box
from thyroid_dl.geometry.scan import Scan

Pair = tuple[np.ndarray, np.ndarray]
Box = tuple[slice, slice]


class View:
    """Whole frames at their own size. Subclasses resize them or draw patches."""

    draws_per_epoch = 1

    def prepare(self, scan: Scan, label_map: np.ndarray) -> Iterator[Pair]:
        """The pairs of pixels and label map that a case gives. They are made once and cached."""
        size = scan.shape[-2:]
        yield from zip(scan.pixels.reshape(-1, *size), label_map.reshape(-1, *size), strict=True)

    def draw(self, pixels: np.ndarray, label_map: np.ndarray, rng: np.random.Generator) -> Pair:
        """One sample of a prepared pair, before augmentation. All samples must have one shape."""
        return pixels, label_map


@dataclass(frozen=True)
class Resized(View):
    """Each frame, or only its ultrasound field, stretched to `size` by `size` pixels."""

    size: int
    crop_to_field: bool = False

    def __post_init__(self) -> None:
        if self.size < 32 or self.size % 16:
            raise InputError(f"model.view.size is {self.size}. Use a multiple of 16, from 32 up.")

    def prepare(self, scan: Scan, label_map: np.ndarray) -> Iterator[Pair]:
        for pixels, labels in super().prepare(scan, label_map):
            box = self.box(pixels)
            values = np.unique(labels[box])
            coverage = [self.resize((labels[box] == value).astype(np.float32)) for value in values]
            yield self.resize(pixels[box]), values[np.argmax(coverage, axis=0)]

    def box(self, pixels: np.ndarray) -> Box:
        return field_box(pixels) if self.crop_to_field else (slice(None), slice(None))

    def resize(self, pixels: np.ndarray) -> np.ndarray:
        shrinks = pixels.size > self.size**2
        interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        return cv2.resize(pixels, (self.size, self.size), interpolation=interpolation)

    def restore(self, probabilities: np.ndarray, box: Box, shape: tuple[int, ...]) -> np.ndarray:
        """Put `(labels, size, size)` back on the frame's own grid."""
        restored = np.zeros((len(probabilities), *shape), np.float32)
        for channel, small in zip(restored, probabilities, strict=True):
            channel[box] = cv2.resize(small, channel[box].shape[::-1], interpolation=cv2.INTER_LINEAR)
        return restored
