"""The input that a network trains on."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from thyroid_dl.errors import InputError
from thyroid_dl.geometry.scan import Scan

Pair = tuple[np.ndarray, np.ndarray]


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
    """Each frame stretched to `size` by `size` pixels."""

    size: int

    def __post_init__(self) -> None:
        if self.size < 32 or self.size % 16:
            raise InputError(f"model.view.size is {self.size}. Use a multiple of 16, from 32 up.")

    def prepare(self, scan: Scan, label_map: np.ndarray) -> Iterator[Pair]:
        for pixels, labels in super().prepare(scan, label_map):
            values = np.unique(labels)
            coverage = [self.resize((labels == value).astype(np.float32)) for value in values]
            yield self.resize(pixels), values[np.argmax(coverage, axis=0)]

    def resize(self, pixels: np.ndarray) -> np.ndarray:
        interpolation = cv2.INTER_AREA if pixels.size > self.size**2 else cv2.INTER_LINEAR
        return cv2.resize(pixels, (self.size, self.size), interpolation=interpolation)

    def restore(self, probabilities: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Put `(labels, size, size)` back on the frame's own grid."""
        return np.array([cv2.resize(channel, shape[::-1]) for channel in probabilities])
