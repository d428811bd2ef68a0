from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from thyroid_dl.evaluation.statistics import Mean, holm, least_p_value, paired_p_value, resampled, summarise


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


def auc(truth, probability):
    return stats.mannwhitneyu(probability[truth == 1], probability[truth == 0]).statistic / (
        truth.sum() * (1 - truth).sum()
    )


def quick_auc(truth, probability):
    return (probability[truth == 1][:, None] > probability[truth == 0]).mean()


def test_any_statistic_gets_an_interval_over_subjects():
    rng = np.random.default_rng(0)
    truth = np.arange(60) % 2
    rows = pd.DataFrame({"subject": range(60), "truth": truth, "probability": truth + rng.normal(size=60)})

    def summary_of(rows):
        truth, probability = rows["truth"].to_numpy(), rows["probability"].to_numpy()
        return resampled(lambda taken: quick_auc(truth[taken], probability[taken]), rows["subject"], (0, 1))

    summary = summary_of(rows)
    columns = rows["truth"].to_numpy(), rows["probability"].to_numpy()
    expected = stats.bootstrap(
        columns, quick_auc, paired=True, method="percentile", n_resamples=3000, random_state=1
    )
    assert summary["mean"] == pytest.approx(auc(*columns))
    assert summary["ci95"] == pytest.approx(list(expected.confidence_interval), abs=0.015)
    assert summary_of(pd.concat([rows] * 3))["ci95"] == pytest.approx(summary["ci95"])


@pytest.mark.parametrize("subjects", [5, 11])
def test_a_mean_taken_as_any_statistic_has_the_same_interval_and_p_value(subjects):
    rng = np.random.default_rng(0)
    first = pd.DataFrame({"subject": np.arange(55) % subjects, "value": rng.uniform(0.4, 0.8, 55)})
    second = first.assign(value=first["value"] + rng.normal(0.02, 0.1, 55)).iloc[::-1]
    fast, gaps = Mean("value").difference(first, second), (first["value"] - second["value"]).to_numpy()
    general = resampled(lambda taken: gaps[taken].mean(), first["subject"], (-1, 1))
    swapped = np.array(list(product((-1, 1), repeat=subjects)))[:, first["subject"]] @ gaps
    p = np.mean(np.abs(swapped) >= abs(gaps.sum()) - 1e-12)
    assert (general["mean"], p) == pytest.approx((fast["mean"], fast["p"]))
    assert general["ci95"] == pytest.approx(fast["ci95"], abs=0.003)


def test_a_ratio_weighs_each_case_by_its_count():
    rows = pd.DataFrame({"subject": list("abc"), "found": [1, 1, 0], "boxes": [1, 3, 0]})
    summary = Mean("found", per="boxes").summarise(rows)
    assert (summary["mean"], summary["cases"]) == (0.5, 2)
