"""The texture features of a whole image, and their cache on disk."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from thyroid_dl.classical.patches import PatchGrid
from thyroid_dl.classical.texture.autoregressive import ArFeatures
from thyroid_dl.classical.texture.bispectrum import HosaFeatures
from thyroid_dl.classical.texture.method import Texture
from thyroid_dl.io.files import atomic

Extractor = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Brightness:
    """The null ablation of the texture features: each patch's mean grey, `(count, 1)`."""

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        return patches.mean(axis=(1, 2))[:, None]


EXTRACTORS: dict[str, Extractor] = {
    "ar": ArFeatures(),
    "hosa": HosaFeatures(),
    "hosa_cumulant": HosaFeatures(cumulant=True),
    "brightness": Brightness(),
}

# Batches this small keep every intermediate array in the processor's cache.
BATCH = 64


def measure_texture(
    image: np.ndarray, grid: PatchGrid, extractors: Sequence[Extractor], cache_dir: Path | None = None
) -> Texture:
    """The features of a `(height, width)` image. Each extractor is cached apart, so sets reuse entries."""
    features = [
        extract(image, grid, extractor)
        if cache_dir is None
        else extract_once(image, grid, extractor, cache_dir)
        for extractor in extractors
    ]
    return Texture(np.concatenate(features, axis=2), is_lit(grid.cut(image)))


def is_lit(patches: np.ndarray) -> np.ndarray:
    return patches.max(axis=(2, 3)) > 0


def extract(image: np.ndarray, grid: PatchGrid, extractor: Extractor) -> np.ndarray:
    """Features as `(rows, columns, features)`. All black patches are alike, so only one is measured."""
    patches = grid.cut(image)
    black = extractor(np.zeros((1, grid.size, grid.size))).astype(np.float32)
    features = np.tile(black, (*patches.shape[:2], 1))
    rows, columns = is_lit(patches).nonzero()
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH], columns[start : start + BATCH]
        features[batch] = extractor(patches[batch])
    return features


def extract_once(image: np.ndarray, grid: PatchGrid, extractor: Extractor, cache_dir: Path) -> np.ndarray:
    recipe = repr((image.shape, image.dtype, grid, extractor)).encode() + image.tobytes()
    return cached(cache_dir, recipe, (type(grid), type(extractor)), lambda: extract(image, grid, extractor))


def cached(folder: Path, recipe: bytes, code: Sequence[Any], measure: Callable[[], np.ndarray]) -> np.ndarray:
    """An entry is named by the recipe and the source files of `code`, so it cannot go stale."""
    source = "".join(_source_text(inspect.getfile(one)) for one in code)
    entry = folder / f"{hashlib.sha256(source.encode() + recipe).hexdigest()}.npy"
    if entry.exists():
        return np.load(entry)
    features = measure()
    with atomic(entry) as partial:
        np.save(partial, features)
    return features


@cache
def _source_text(file: str) -> str:
    return Path(file).read_text(encoding="utf-8")
