"""Segmentation by the texture of patches (Poudel 2019, chapters C to E)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.morphology import remove_small_objects
from sklearn.pipeline import Pipeline

from thyroid_dl.classical.patches import PatchGrid
from thyroid_dl.classical.texture.classifiers import classify, fit_classes
from thyroid_dl.core.regions import large_components
from thyroid_dl.errors import InputError

THRESHOLDS = np.linspace(0.1, 0.9, 41)
THRESHOLD_IMAGES = 100


@dataclass(frozen=True)
class TextureParameters:
    """The settings of `TextureBaseline`. conf/model/ar_hosa.yaml has a full set.

    Distances are in cells of the patch grid.

    Attributes:
        surroundings: If above 0, the texture this far above, below and beside a patch describes it too.
        min_coverage: A training patch shows the label if more than this fraction of its cell does.
        max_patches: How many training patches are sampled, half from inside the label and half from outside.
        smoothing: The σ that blurs the classifier's scores.
        threshold: The score above which a patch is found. None fits it to the training images.
        run: If above 0, the length of the runs that D.2.5 smooths.
        min_piece: Smaller components are dropped (E.3.4).
        min_piece_share: So are those below this fraction of the largest.
    """

    grid: PatchGrid
    surroundings: int
    min_coverage: float
    max_patches: int
    smoothing: float
    threshold: float | None
    run: int
    min_piece: int
    min_piece_share: float

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise InputError(
                f"The threshold is {self.threshold}. Use one between 0 and 1, or null to fit it."
            )
        if self.max_patches < 4:
            raise InputError(f"max_patches is {self.max_patches}. A classifier needs at least 4.")


@dataclass(frozen=True)
class Texture:
    """An image's patch features, `(rows, columns, features)`, and the patches that are not all black."""

    features: np.ndarray
    lit: np.ndarray


def segment(
    texture: Texture, classifier: Pipeline, threshold: float, params: TextureParameters
) -> np.ndarray:
    """Probabilities `(rows, columns)`, above one half where the label is found."""
    scores = score_patches(texture, classifier, params)
    found = scores > threshold
    kept = clean_up(found, params)
    return np.where(kept == found, np.interp(scores, [0, threshold, 1], [0, 0.5, 1]), kept)


def learn(
    textures: Sequence[Texture],
    coverages: Sequence[np.ndarray],
    classifier: Pipeline,
    params: TextureParameters,
    rng: np.random.Generator,
) -> float:
    """Fit the classifier to the fraction of each cell that one label covers. Returns the threshold."""
    features, inside = sample_patches(textures, coverages, params, rng)
    if not np.ptp(features, axis=0).any():
        raise InputError("All training patches have the same texture. Check that the images are not blank.")
    fit_classes(classifier, features, inside)
    if params.threshold is not None:
        return params.threshold
    step = max(1, len(textures) // THRESHOLD_IMAGES)
    scores = [score_patches(texture, classifier, params) for texture in textures[::step]]
    return best_threshold(scores, coverages[::step], params)


def describe(texture: Texture, surroundings: int) -> np.ndarray:
    """The classifier's input for every patch. Left and right are averaged, since either lobe may be shown."""
    if not surroundings:
        return texture.features
    blurred = ndimage.gaussian_filter(texture.features, 1, axes=(0, 1))
    above, below, left, right = (
        blurred.take(np.arange(blurred.shape[axis]) + step, axis, mode="clip")
        for axis in (0, 1)
        for step in (-surroundings, surroundings)
    )
    return np.concatenate([texture.features, above, below, (left + right) / 2], axis=2)


def sample_patches(
    textures: Sequence[Texture],
    coverages: Sequence[np.ndarray],
    params: TextureParameters,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Descriptions and classes of equally many patches from each class. Black patches stay out (E.3.1)."""
    classes = [
        coverage[texture.lit] > params.min_coverage
        for texture, coverage in zip(textures, coverages, strict=True)
    ]
    inside = np.concatenate(classes)
    if min(inside.sum(), (~inside).sum()) < 2:
        raise InputError(
            f"Of the training patches, {inside.sum()} lie inside the label and {(~inside).sum()} outside it, "
            "but a classifier needs at least 2 of each. Train on masks with both, "
            "or for small objects lower model.parameters.grid.stride."
        )
    count = min(params.max_patches // 2, inside.sum(), (~inside).sum())
    sampled = np.zeros_like(inside)
    for members in (inside, ~inside):
        sampled[rng.choice(np.flatnonzero(members), count, replace=False)] = True
    by_image = np.split(sampled, np.cumsum([len(patches) for patches in classes])[:-1])
    descriptions = [
        describe(texture, params.surroundings)[texture.lit][chosen]
        for texture, chosen in zip(textures, by_image, strict=True)
    ]
    return np.concatenate(descriptions), inside[sampled]


def score_patches(texture: Texture, classifier: Pipeline, params: TextureParameters) -> np.ndarray:
    scores = np.zeros(texture.lit.shape)
    if texture.lit.any():
        scores[texture.lit] = classify(classifier, describe(texture, params.surroundings)[texture.lit])
    return ndimage.gaussian_filter(scores, params.smoothing)


def clean_up(found: np.ndarray, params: TextureParameters) -> np.ndarray:
    if params.run:
        found = smooth_runs(found, params.run)
    return large_components(
        remove_small_objects(found, max_size=params.min_piece - 1), params.min_piece_share
    )


def smooth_runs(found: np.ndarray, run: int) -> np.ndarray:
    """D.2.5: in reading order, a run is found if any of its patches is. Then it votes with its neighbours.

    Patches left over after the last whole run are not found.
    """
    runs = found.ravel()[: found.size // run * run].reshape(-1, run).any(axis=1)
    padded = np.pad(runs, 1).astype(int)
    voted = padded[:-2] + padded[1:-1] + padded[2:] >= 2
    return np.pad(voted.repeat(run), (0, found.size % run)).reshape(found.shape)


def best_threshold(
    scores: Sequence[np.ndarray], coverages: Sequence[np.ndarray], params: TextureParameters
) -> float:
    """The threshold with the highest pooled Dice after the cleanup. Of equals, the nearest to one half."""
    reference = np.concatenate([coverage.ravel() for coverage in coverages])

    def merit(threshold: float) -> tuple[float, float]:
        kept = np.concatenate([clean_up(image > threshold, params).ravel() for image in scores])
        return 2 * reference[kept].sum() / max(kept.sum() + reference.sum(), 1), -abs(threshold - 0.5)

    return float(max(THRESHOLDS, key=merit))
