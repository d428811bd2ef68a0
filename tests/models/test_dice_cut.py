import numpy as np
import pytest
import torch

from thyroid_dl.models.dice_cut import centred_on_best_cut


def expected_dice(probabilities, marked):
    return 2 * probabilities[marked].sum() / (marked.sum() + probabilities.sum())


def blob(peak, width):
    rows, columns = np.mgrid[-16:16, -16:16]
    return (peak * np.exp(-(rows**2 + columns**2) / width**2)).clip(1e-6, 1 - 1e-6)


def cut(*pictures):
    return centred_on_best_cut(torch.tensor(np.array(pictures))[:, None].logit())[:, 0].numpy() > 0


@pytest.mark.parametrize("seed", range(10))
def test_no_other_cut_has_a_higher_expected_dice(seed):
    rng = np.random.default_rng(seed)
    pictures = [blob(rng.uniform(0.7, 1.5), rng.uniform(2, 9)) * rng.uniform(0.8, 1, (32, 32)) for _ in "abc"]
    for probabilities, marked in zip(pictures, cut(*pictures), strict=True):
        best = max(expected_dice(probabilities, probabilities >= level) for level in probabilities.flat)
        assert expected_dice(probabilities, marked) == pytest.approx(best, abs=1e-3)


def test_an_empty_answer_stays_empty_and_a_sure_one_stays_as_it_is():
    disc = blob(1, 6) > 0.5
    doubtful, sure = cut(blob(0.49, 6), np.where(disc, 0.999, 0.001))
    assert not doubtful.any() and np.array_equal(sure, disc)
