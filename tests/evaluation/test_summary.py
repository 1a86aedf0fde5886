import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scanpath3d.evaluation.metrics import PAPER_METRICS, POINTS
from scanpath3d.evaluation.summary import interval, paired_differences, summarise, summarise_by_time

STUDIES = 4000
PEOPLE = {  # how the mean errors of people are spread, and their true mean
    "normal": (stats.norm(2, 0.3), 2),
    "skewed": (stats.lognorm(0.4), np.exp(0.4**2 / 2)),
}


def coverage(groups, people, size_spread):
    """The share of simulated studies whose interval holds the true mean. Each column is one study."""
    random = np.random.default_rng([groups, round(10 * size_spread)])
    distribution, true_mean = PEOPLE[people]
    held = []
    for _ in range(40):
        sizes = np.ceil(15 * random.lognormal(0, size_spread, groups)).astype(int)
        person = np.repeat(np.arange(groups), sizes)
        means = distribution.rvs((groups, STUDIES // 40), random_state=random)
        errors = means[person] * random.gamma(3, 1 / 3, (len(person), STUDIES // 40))
        low, high = interval(errors, person)
        held.append((low <= true_mean) & (true_mean <= high))
    return np.mean(held)


@pytest.mark.parametrize("size_spread", [0, 1], ids=["equal_sizes", "unequal_sizes"])
@pytest.mark.parametrize("people", PEOPLE)
@pytest.mark.parametrize("groups", [3, 6, 19])
def test_intervals_hold_the_true_mean_with_few_groups(groups, people, size_spread):
    assert 0.92 <= coverage(groups, people, size_spread) <= 0.995


def test_with_equal_groups_the_interval_is_student_s_widened_by_the_jackknife_s_factor():
    means = np.random.default_rng(1).normal(size=6)
    low, high = interval(np.repeat(means, 50)[:, None], np.repeat(list("abcdef"), 50))
    student = stats.ttest_1samp(means, 0).confidence_interval()
    assert (low + high)[0] == pytest.approx(student.low + student.high)
    assert (high - low)[0] == pytest.approx((student.high - student.low) * (6 / 5) ** 0.5)


def test_a_weight_counts_as_that_many_rows():
    values, groups, counts = np.array([[1.0], [2], [5], [3]]), np.array(list("aabc")), np.array([2, 1, 4, 3])
    repeated = interval(values.repeat(counts, axis=0), groups.repeat(counts))
    np.testing.assert_allclose(interval(values, groups, counts), repeated)


def test_two_groups_give_no_interval():
    assert np.isnan(interval(np.arange(40.0)[:, None], np.arange(40) % 2)).all()


@pytest.fixture
def scores():
    errors = np.array([1.0, 2, 5, 6, 9, 13])
    base = pd.DataFrame({"window": range(6), "group": list("aabbcc"), "space": "3d", "coverage": [1, 1, 1, 1, 0, 1]})
    runs = [("last_point", 0, 0), ("paper", 0, -0.4), ("paper", 1, -0.6), ("mine", 0, -0.75)]
    return pd.concat(
        base.assign(method=name, seed=seed, **dict.fromkeys(PAPER_METRICS, errors + gain)) for name, seed, gain in runs
    )


def test_differences_are_paired_and_seeds_averaged(scores):
    row = summarise(POINTS, scores).set_index("method").loc["paper"]
    assert [row[f"euc_minus_last_point{end}"] for end in ("", "_low", "_high")] == pytest.approx([-0.5] * 3)
    assert (row["n_windows"], row["euc_seed_sd"]) == (6, pytest.approx(0.02**0.5))
    assert row["euc_high"] - row["euc_low"] > 5


def test_intervals_stay_within_what_a_score_can_be(scores):
    row = summarise(POINTS, scores).iloc[0]
    assert (row["euc_low"], row["coverage_high"]) == (0, 1)


def test_any_two_methods_are_compared_on_every_metric(scores):
    pairs = paired_differences(POINTS, scores).set_index(["method", "reference"])
    assert len(pairs) == 6
    assert list(pairs.loc[("mine", "paper"), ["euc", "dtw_low", "fre_high"]]) == pytest.approx([-0.25] * 3)
    assert pairs.loc[("paper", "mine"), "euc"] == pytest.approx(0.25)


def test_errors_by_time_are_means_over_moments_and_seeds():
    base = pd.DataFrame({"sequence": list("abc"), "group": list("abc"), "ahead_s": 0.3, "moments": [1, 1, 2]})
    runs = [("hold", 0, [4, 8, 14]), ("horizon", 0, [3, 7, 13]), ("horizon", 1, [1, 5, 11])]
    scores = pd.concat(
        base.assign(method=name, seed=seed, error_deg=errors, coverage=0.9) for name, seed, errors in runs
    )
    row = summarise_by_time(scores).set_index("method").loc["horizon"]
    assert list(row[["error_deg", "error_deg_ratio", "error_deg_minus_hold_high"]]) == pytest.approx([8, 0.8, -2])
