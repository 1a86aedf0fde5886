"""The paper's step rule, and thinning."""

import numpy as np
import pandas as pd
import pytest

from scanpath3d.pipeline.fixations.detect import Rule, Samples, detect_fixations, thinned
from scanpath3d.pipeline.recordings.recording import POSE, XYZ

RULE = Rule(0.05, 30)
STILL = [0, 0, 0, 0, 0, 0, 1.0]


def at_depths(depths, ticks=None):
    ticks = np.arange(len(depths)) if ticks is None else np.array(ticks)
    return Samples(ticks * RULE.period_ns, np.outer(depths, [0, 0, 1.0]), np.tile(STILL, (len(depths), 1)))


def test_position_is_the_mean_and_duration_runs_to_the_end_of_the_last_sample():
    table = detect_fixations(at_depths([1.0, 1.04, 1.08, 2.0, 3.0, 3.02]), RULE)
    assert table["z"].tolist() == pytest.approx([1.04, 2.0, 3.01])
    assert table["duration_s"].tolist() == pytest.approx([3 / 30, 1 / 30, 2 / 30])


def test_a_hand_crossing_the_ray_leaves_no_fixation_in_between():
    table = detect_fixations(at_depths([0.7] * 10 + [0.3] * 3 + [0.7] * 10), RULE)
    assert table["z"].tolist() == pytest.approx([0.7, 0.3, 0.7])


def test_only_a_gap_over_three_periods_breaks_a_fixation():
    table = detect_fixations(at_depths([1.0] * 4, ticks=[0, 3, 7, 8]), RULE)
    assert (table["samples"].tolist(), table["segment"].tolist()) == ([2, 2], [0, 1])


@pytest.mark.parametrize(("source_hz", "kept_hz"), [(10, 10), (30.005, 30.005), (60, 30), (72, 30), (90, 30)])
def test_faster_sources_are_thinned_and_others_lose_nothing(source_hz, kept_hz):
    count = round(100 * source_hz)
    time_ns = (np.arange(count) * 1e9 / source_hz + np.random.default_rng(0).uniform(0, 1e6, count)).astype(int)
    points = pd.DataFrame({"time_ns": time_ns, "valid": True} | dict.fromkeys([*XYZ, *POSE], 0.0))
    assert len(thinned(points, RULE).time_ns) == pytest.approx(100 * kept_hz, abs=1)
