"""Training-time changes to an image and its label map, on albumentations."""

from collections.abc import Callable
from typing import Any

import albumentations as A
import cv2
import numpy as np

from thyroid_dl.errors import InputError

Augment = Callable[[np.ndarray, np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]


class Pipeline(A.Compose):
    """albumentations' `Compose` with named steps, so that an override can reach each. None is left out.

    Example:
        >>> Pipeline(flip=A.HorizontalFlip(), gain=GainField(0.2))
    """

    def __init__(self, **steps: Any) -> None:
        super().__init__([step for step in steps.values() if step is not None])


class SymmetricAffine(A.Affine):
    """`Affine` with one number for each range, which a sweep can vary: `zoom=1` is from half to double."""

    def __init__(
        self,
        rotation_degrees: float = 0,
        zoom: float = 0,
        stretch: bool = False,
        shift: float = 0,
        p: float = 0.5,
    ) -> None:
        super().__init__(
            scale=(1 / (1 + zoom), 1 + zoom),
            keep_ratio=not stretch,
            rotate=(-rotation_degrees, rotation_degrees),
            translate_percent=(-shift, shift),
            p=p,
        )


class SymmetricGamma(A.RandomGamma):
    """`RandomGamma` with an exponent from `1 / (1 + strength)` to `1 + strength`."""

    def __init__(self, strength: float, p: float = 0.5) -> None:
        super().__init__(gamma_limit=(100 / (1 + strength), 100 * (1 + strength)), p=p)


class GainField(A.ImageOnlyTransform):
    """Multiply by a smooth random field, as uneven gain, contact and attenuation do."""

    def __init__(self, strength: float, p: float = 0.5) -> None:
        super().__init__(p=p)
        self.strength = strength

    def apply(self, img: np.ndarray, **params: Any) -> np.ndarray:
        knots = self.random_generator.normal(0, self.strength, (4, 4)).astype(np.float32)
        gain = np.exp(cv2.resize(knots, img.shape[1::-1], interpolation=cv2.INTER_CUBIC))
        return np.clip(img * gain.reshape(img.shape), 0, 1)


class CoarseSpeckle(A.ImageOnlyTransform):
    """An older scanner: lateral blur, less contrast, and speckle with wide grains."""

    def apply(self, img: np.ndarray, **params: Any) -> np.ndarray:
        rng, (height, width) = self.random_generator, img.shape[:2]
        grains = np.ceil(rng.uniform((0.6, 0.3), (1, 0.8)) * (height, width)).astype(int)
        noise = cv2.resize(
            rng.standard_normal(grains, np.float32), (width, height), None, 0, 0, cv2.INTER_CUBIC
        )
        blurred = cv2.GaussianBlur(img, (0, 0), rng.uniform(0.3, 1.2), sigmaY=rng.uniform(0.3, 0.7))
        faded = blurred + rng.uniform(0, 0.25) * (blurred.mean() - blurred)
        return np.clip(faded * (1 + rng.uniform(0.04, 0.18) * noise), 0, 1).reshape(img.shape)


class SpeckleReduction(A.ImageOnlyTransform):
    """A scanner that filters its speckle away, and shows the rest at full contrast."""

    def apply(self, img: np.ndarray, **params: Any) -> np.ndarray:
        rng = self.random_generator
        smooth = cv2.GaussianBlur(cv2.medianBlur(img, 3), (0, 0), rng.uniform(0.3, 1))
        black, white = np.quantile(smooth[::4, ::4], [rng.uniform(0, 0.25), 0.995]).tolist()
        stretched = np.clip((smooth - black) / (white - black + 1e-3), 0, 1)
        return (stretched ** rng.uniform(0.6, 1.1)).reshape(img.shape)


def augment_sample(
    augment: Any, pixels: np.ndarray, label_map: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Apply an albumentations transform, or an `Augment` function."""
    if not isinstance(augment, A.BaseCompose | A.BasicTransform):
        return augment(pixels, label_map, rng)
    if isinstance(augment, A.BaseCompose) and not augment.transforms:
        return pixels, label_map
    if pixels.ndim != 2:  # albumentations would take the depth for colour channels.
        raise InputError("This augmentation is for 2D models. Use augment=volume with a 3D model.")
    # Without a seed for each sample, every DataLoader worker would repeat one sequence.
    augment.set_random_seed(int(rng.integers(2**32)))
    changed = augment(image=pixels, mask=label_map)
    return changed["image"], changed["mask"]
