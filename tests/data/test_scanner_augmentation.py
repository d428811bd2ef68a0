import numpy as np
import pytest

from thyroid_dl.data.transforms import CoarseSpeckle, SpeckleReduction
from thyroid_dl.data.transforms.augmentation import augment_sample
from thyroid_dl.data.transforms.calipers import erase_calipers


def changed(transform, pixels, seed):
    image, _ = augment_sample(
        transform, pixels, np.zeros(pixels.shape, np.uint8), np.random.default_rng(seed)
    )
    assert image.dtype == np.float32 and image.shape == pixels.shape and 0 <= image.min() <= image.max() <= 1
    return image


def roughness(image, axis):
    return np.diff(image, axis=axis).std() / image.std()


def test_coarse_speckle_has_grains_that_are_wider_than_high():
    images = [changed(CoarseSpeckle(p=1), np.full((64, 96), 0.5, np.float32), seed) for seed in range(10)]
    assert np.mean([roughness(image, 1) / roughness(image, 0) for image in images]) < 0.85
    assert np.mean(images) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_speckle_reduction_smooths_and_stretches_the_contrast(seed):
    speckled = np.random.default_rng(seed).uniform(0.3, 0.6, (64, 96)).astype(np.float32)
    image = changed(SpeckleReduction(p=1), speckled, seed)
    assert roughness(image, 1) < 0.7 * roughness(speckled, 1) and np.ptp(image) > 0.95


def test_a_caliper_is_erased_and_a_bright_layer_of_tissue_stays():
    clean = np.full((80, 80), 60, np.uint8)
    clean[10:20] = 230
    marked = clean.copy()
    marked[50, 35:46] = marked[45:56, 40] = 255
    assert np.abs(erase_calipers(marked).astype(int) - clean).max() <= 5
