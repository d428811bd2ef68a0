"""Decoded cases, kept while there is room so that no file is decoded twice."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from thyroid_dl.core.scan import Scan
from thyroid_dl.io.masks import PaintedMask

Item = TypeVar("Item")


class BoundedCache(dict[str, Item]):
    """By case name. It takes no more once it is full."""

    def __init__(self, memory_bytes: float) -> None:
        self.free_bytes = memory_bytes

    def keep(self, name: str, item: Item, size_bytes: int) -> None:
        if size_bytes <= self.free_bytes:
            self.free_bytes -= size_bytes
            self[name] = item


class DecodedCases:
    """8-bit images are held as bytes, and come back exactly as they were read."""

    def __init__(self, memory_bytes: float) -> None:
        self._kept = BoundedCache[tuple[Scan, PaintedMask]](memory_bytes)

    def keep(self, name: str, scan: Scan, mask: PaintedMask) -> None:
        # A case without a mask has one zero, broadcast.
        mask_bytes = sum(a.nbytes for a in (mask.indices, mask.unknown) if a is not None and any(a.strides))
        if scan.pixels.size + mask_bytes > self._kept.free_bytes:
            return
        as_bytes = np.rint(scan.pixels * 255).astype(np.uint8)
        pixels = as_bytes if np.array_equal(_grey(as_bytes), scan.pixels) else scan.pixels
        self._kept.keep(name, (replace(scan, pixels=pixels), mask), pixels.nbytes + mask_bytes)

    def get(self, name: str) -> tuple[Scan, PaintedMask] | None:
        if name not in self._kept:
            return None
        scan, mask = self._kept[name]
        return replace(scan, pixels=_grey(scan.pixels)), mask


def _grey(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32) / np.float32(255) if pixels.dtype == np.uint8 else pixels.copy()
