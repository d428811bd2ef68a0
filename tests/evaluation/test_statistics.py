import numpy as np
import pandas as pd
import pytest
from scipy import stats

from thyroid_dl.evaluation.statistics import holm, least_p_value, paired_p_value, summarise


def interval(values, subjects):
    return summarise(pd.Series(values), pd.Series(subjects))["ci95"]


def test_few_subjects_of_equal_size_get_the_t_interval_of_their_means():
    values = np.random.default_rng(0).uniform(0.4, 0.8, (5, 3))
    expected = stats.ttest_1samp(values.mean(1), 0).confidence_interval()
    assert interval(values.ravel(), np.repeat(range(5), 3)) == pytest.approx(list(expected))


def test_many_subjects_get_a_bootstrap_that_repeated_frames_do_not_narrow():
    values = np.random.default_rng(0).uniform(0.4, 0.8, 30)
    expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=1).confidence_interval
    assert interval(values, range(30)) == pytest.approx(list(expected), abs=0.004)
    assert interval(np.repeat(values, 20), np.repeat(range(30), 20)) == pytest.approx(
        interval(values, range(30))
    )


@pytest.mark.parametrize("subjects", [["a"] * 3, [None] * 3])
def test_one_subject_or_unknown_subjects_have_no_interval(subjects):
    assert interval([0.1, 0.5, 0.9], subjects) is None


def test_the_paired_test_counts_subjects_not_frames():
    gains = pd.Series(np.random.default_rng(0).uniform(0.1, 0.2, 200))
    assert paired_p_value(gains, pd.Series(np.arange(200) % 4)) == least_p_value(4) == 0.125
    assert paired_p_value(gains, pd.Series(np.arange(200) % 40)) < 0.001
    assert paired_p_value(gains - gains.mean(), pd.Series(np.arange(200) % 40)) > 0.9


def test_holm_steps_down_and_keeps_order():
    corrected = holm(np.array([0.04, np.nan, 0.01, 0.03]))
    assert corrected == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)
