import numpy as np
import pytest
from scanner_files import ellipsoid

from thyroid_dl.classical.vesselness import VesselnessParameters, find_carotid, hessian_eigenvalues


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def speckled(dark):
    speckle = np.random.default_rng(0).gamma(12, 1 / 12, dark.shape)
    return (np.where(dark, 0.03, 0.45) * speckle).clip(0, 1).astype(np.float32)


def test_the_hessian_of_a_quadratic_is_its_coefficients():
    z, y, x = np.indices((25, 25, 25)) - 12
    image = 2 * x * y + 0.5 * (x**2 + y**2) - 2.5 * z**2
    assert hessian_eigenvalues(image, 1.5)[12, 12, 12] / 1.5**2 == pytest.approx([-1, 3, -5], abs=0.15)


@pytest.mark.parametrize("axis", [0, 2])
def test_a_round_tube_is_found_and_a_cyst_and_a_flat_vein_are_not(axis):
    shape, endless = (40, 60, 100), 1e6
    artery = ellipsoid(shape, (0, 38, 50), (endless, 7, 7))
    vein, cyst = ellipsoid(shape, (0, 14, 70), (endless, 4, 18)), ellipsoid(shape, (20, 30, 18), (4, 7, 7))
    pixels, spacing = speckled(artery | vein | cyst), np.array([1.0, 0.5, 0.5])
    order = np.roll([0, 1, 2], axis)
    found = find_carotid(pixels.transpose(order), tuple(spacing[order]), VesselnessParameters())
    assert dice(found, artery.transpose(order)) > 0.85


def test_a_picture_without_a_spacing_is_a_cut_across_the_vessel():
    artery = ellipsoid((180, 200), (100, 60), (15, 15))
    pixels = speckled(artery | ellipsoid((180, 200), (60, 130), (9, 40)))
    assert dice(find_carotid(pixels, None, VesselnessParameters()), artery) > 0.85


def test_a_blank_picture_has_no_vessel():
    assert not find_carotid(np.full((64, 64), 0.5, np.float32), None, VesselnessParameters()).any()
