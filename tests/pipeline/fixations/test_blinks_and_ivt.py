"""Blinks, I-VT, fixations found live, and `scanpath3d.find_fixations`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule, Samples, blinks, detect_fixations, thinned
from scanpath3d.pipeline.fixations.find import find_fixations
from scanpath3d.pipeline.fixations.stream import FixationStream
from scanpath3d.pipeline.geometry import pose_of
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.windows.cut import window_starts
from scanpath3d.pipeline.windows.tracks import Tracks
from tests.gaze import GAZE, points_of, with_blinks
from tests.helpers import gaze_table

RULE = Rule(0.05, 30, max_blink_s=0.5)
IVT = replace(RULE, method="ivt")
STILL = [0, 0, 0, 0, 0, 0, 1.0]


def count_windows(table, **options):
    return len(window_starts(find_fixations(points_of(table), **options)["segment"].to_numpy(), 20, 1))


@pytest.mark.parametrize("drag_s", [0, 0.06])
@pytest.mark.parametrize("rate_hz", [30, 60, 72, 120, 200])
def test_blinks_cost_few_windows(rate_hz, drag_s):
    clean = gaze_table(300, rate_hz)
    blinking = with_blinks(clean, drag_s=drag_s)
    assert 0.85 < count_windows(blinking) / count_windows(clean) <= 1
    assert count_windows(blinking, max_blink_s=0) / count_windows(clean) < 0.3


@pytest.mark.parametrize("method", ["step", "ivt"])
@pytest.mark.parametrize("rate_hz", [30, 72, 200])
def test_no_fixation_lies_in_a_blink_or_is_dragged_by_the_eyelid(rate_hz, method):
    points = points_of(with_blinks(gaze_table(100, rate_hz)))
    fixations = find_fixations(points, method=method)
    assert fixations["y"].max() < 0.1 and fixations["segment"].max() == 0
    found = blinks(thinned(points, RULE), RULE)
    assert len(found) == np.count_nonzero(np.diff(points["valid"].to_numpy(int)) == -1)
    for before_ns, after_ns in found:
        assert not ((fixations["start_ns"] <= before_ns) & (fixations["last_ns"] >= after_ns)).any()
    if method == "step":
        assert find_fixations(points, max_blink_s=0)["y"].max() > 1


def test_carrying_on_across_blinks_needs_no_other_frames():
    points = points_of(with_blinks(gaze_table(60, 72)))
    assert find_fixations(points)["last_ns"].isin(find_fixations(points, max_blink_s=0)["last_ns"]).all()


@pytest.mark.parametrize("rate_hz", [30, 90, 200])
@pytest.mark.parametrize(("lost_s", "segments"), [(0.5, 1), (0.56, 2)])
def test_only_a_gap_longer_than_a_blink_breaks_windows(rate_hz, lost_s, segments):
    for first in range(100, 107):
        table = gaze_table(5, rate_hz)
        table.loc[first : first + round(lost_s * rate_hz) - 1, GAZE] = np.nan
        assert find_fixations(points_of(table))["segment"].nunique() == segments


@pytest.mark.parametrize("seed", range(3))
def test_ivt_agrees_with_pymovements(seed):
    pymovements = pytest.importorskip("pymovements")
    random = np.random.default_rng(seed)
    time_ms = np.cumsum(random.integers(7, 10, 5000))
    speeds = np.where(random.random(5000) < 0.05, random.uniform(20, 300, 5000), random.uniform(0, 25, 5000))
    velocities = speeds[1:] * random.choice([-1, 1], 4999)
    yaw = np.radians(np.append(0, np.cumsum(velocities * np.diff(time_ms) / 1000)))
    points = 2 * np.column_stack([np.sin(yaw), np.zeros(5000), np.cos(yaw)])

    ours = detect_fixations(Samples(time_ms * 10**6, points, np.tile(STILL, (5000, 1))), replace(IVT, rate_hz=125))
    planar = np.column_stack([np.append(np.nan, velocities), np.zeros(5000)])
    theirs = pymovements.events.ivt(planar, timesteps=time_ms, minimum_duration=100, velocity_threshold=30).frame
    assert len(ours) > 100
    assert (ours["start_ns"] // 10**6).tolist() == theirs["onset"].to_list()
    assert (ours["last_ns"] // 10**6).tolist() == theirs["offset"].to_list()


def test_turning_and_walking_do_not_break_an_ivt_fixation():
    time = np.arange(30) / 30
    heads = np.column_stack([1.4 * time - 0.7, 0 * time, 0 * time])  # the point passes at up to 80 degrees a second
    poses = pose_of(heads, Rotation.from_euler("y", 90 * (time[:, None] - 0.5), degrees=True))
    fixations = detect_fixations(Samples((time * 1e9).astype(int), np.tile([0, 0, 1.0], (30, 1)), poses), IVT)
    assert fixations["samples"].tolist() == [29]

    one_direction = Samples((time * 1e9).astype(int), heads + np.array([0, 0, 2]), poses)
    assert detect_fixations(one_direction, replace(IVT, distance_m=2))["samples"].tolist() == [29]
    assert detect_fixations(one_direction, IVT).empty


def broken_points(seed, rate_hz):
    """Blinks, and losses of every length."""
    random = np.random.default_rng(seed)
    table = with_blinks(gaze_table(20, rate_hz, seed), seed)
    table[GAZE] += random.normal(0, 0.012 * (seed % 2), (len(table), 3))
    for start in random.integers(0, len(table), 25):
        table.loc[start : start + random.exponential(0.12 * rate_hz), GAZE] = np.nan
    return points_of(table)


@pytest.mark.parametrize("rule", [RULE, IVT, Rule(0.05, 30), replace(IVT, ivt_min_duration_s=0, rate_hz=10)])
@pytest.mark.parametrize(("seed", "rate_hz"), [(0, 30), (1, 30), (2, 72), (3, 200)])
def test_a_stream_gives_each_fixation_as_soon_as_it_is_certain(rule, seed, rate_hz):
    points = broken_points(seed, rate_hz)
    valid = points[points["valid"]]
    stream = FixationStream(rule, history=4)
    rows = zip(valid["time_ns"], valid[XYZ].to_numpy(), valid[POSE].to_numpy(), strict=True)
    found = {row[0]: fixation for row in rows if (fixation := stream.push(*row, None))}

    samples = thinned(points, rule)
    expected = detect_fixations(samples, rule, finished=False)
    assert [fixation.last_ns for fixation in found.values()] == expected["last_ns"].tolist()
    values = [[*fixation.position, fixation.duration_s, fixation.segment] for fixation in found.values()]
    np.testing.assert_allclose(values, expected[[*XYZ, "duration_s", "segment"]])
    for count in range(1, len(samples), 23):
        given = [fixation.last_ns for time_ns, fixation in found.items() if time_ns <= samples.time_ns[count - 1]]
        assert detect_fixations(samples[:count], rule, finished=False)["last_ns"].tolist() == given

    tracks = Tracks.join([expected] * 2, np.eye(3)[:2], [None] * 2, [samples] * 2)
    assert (tracks.samples.time_ns[tracks.last_sample] == tracks.last_ns).all()
    assert (tracks.last_sample[len(expected) :] >= len(samples)).all()


def test_find_fixations_takes_a_plain_table():
    table = pd.DataFrame({"time_ns": np.arange(6) * 10**8, "x": 0.0, "y": 0.0, "z": [1, 1.02, np.nan, 1.04, 2, 2]})
    fixations = find_fixations(table, max_blink_s=0)
    assert fixations["z"].tolist() == pytest.approx([1.02, 2])
    assert fixations["duration_s"].tolist() == pytest.approx([0.4, 0.2])
    assert len(find_fixations(table, threshold_m=2)) == 1
    assert find_fixations(table.assign(valid=False)).empty and find_fixations(table[:0]).empty


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.drop(columns="z"), {}, "lacks z"),
        (lambda table: table.drop(columns=POSE), {"method": "ivt"}, "lacks camera_x"),
        (lambda table: table.assign(time_ns=table["time_ns"] / 1e9), {}, "whole nanoseconds"),
        (lambda table: table.assign(time_ns=table["time_ns"] // 10**6), {}, "Give nanoseconds"),
        (lambda table: table[::-1], {}, "rise"),
        (lambda table: table, {"threshold_m": -1}, "threshold_m"),
    ],
)
def test_find_fixations_names_bad_input(change, options, message):
    with pytest.raises(UserError, match=message):
        find_fixations(change(points_of(gaze_table(1))), **options)
