"""Rules on samples, and verdicts on whole recordings."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from scanpath3d.assets.cli import main
from scanpath3d.pipeline.fixations.find import find_fixations
from scanpath3d.pipeline.gaze_points.stage import is_direction_only
from scanpath3d.pipeline.geometry import rotation
from scanpath3d.pipeline.recordings.quality import assess, rays_of
from scanpath3d.pipeline.recordings.recording import DIRECTION, POSE, XYZ
from scanpath3d.pipeline.recordings.sample_rules import Fault, SampleRules
from scanpath3d.pipeline.recordings.sources.cafe import CafeSource
from scanpath3d.pipeline.recordings.sources.eyenavgs import EyeNavGSSource
from scanpath3d.pipeline.recordings.sources.table import TableSource
from scanpath3d.pipeline.windows.load import rule_of
from tests.gaze import GAZE, directions_of, recording_of
from tests.helpers import TO_WINDOWS, build, gaze_table, plan_of, write_settings, write_tables

HEAD = ["head_x", "head_y", "head_z"]


def fixed_to_head(table, noise_deg=0.0):
    """Gaze 18 degrees below the head's forward direction, whatever the wearer looks at."""
    angles = np.random.default_rng(0).normal([-18, 0], noise_deg, (len(table), 2))
    in_head = Rotation.from_euler("xy", angles, degrees=True).apply([0, 0, 2])
    poses = table.to_numpy(copy=True)[:, 1:8]
    return table.assign(**dict(zip(GAZE, (poses[:, :3] + rotation(poses).apply(in_head)).T, strict=True)))


def scaled(table, rows, factor):
    """The points of `rows`, at a multiple of their offset from the head."""
    heads = table[HEAD].to_numpy()
    table.loc[rows, GAZE] = (heads + factor * (table[GAZE].to_numpy() - heads))[rows]


def dirty_table():
    table = gaze_table(20)
    table.loc[10, GAZE], table.loc[11, GAZE], table.loc[12, GAZE] = 0, -1, -9999
    scaled(table, [20], -1)
    scaled(table, [30], 500)
    scaled(table, [40], 0.015)
    table.loc[50, GAZE] = np.nan
    table.loc[60, "head_qw"] = np.nan
    table.loc[100:199, GAZE] = table.loc[100, GAZE].to_numpy()
    return table


def test_each_fault_is_found_and_no_other():
    expected = np.zeros(600)
    expected[10:13] = Fault.SENTINEL
    expected[[20, 30, 40, 50, 60]] = Fault.BEHIND_HEAD, Fault.MISSED, Fault.INSIDE_HEAD, Fault.NO_GAZE, Fault.NO_POSE
    expected[161:200] = Fault.FROZEN
    quality = assess(recording_of(dirty_table()))
    assert quality.faults.tolist() == expected.tolist()
    assert quality.left_out is None and quality.counts()["frozen"] == 39


def test_a_sentinel_is_known_in_the_source_s_own_axes_and_unit():
    table = gaze_table(1)
    table.loc[5, GAZE] = [-0.01, 0.01, -0.01]
    recording = recording_of(table)
    in_centimetres = replace(recording, setup=replace(recording.setup, to_source=[100, -100, 100]))
    assert assess(in_centimetres).faults[5] == Fault.SENTINEL != assess(recording).faults[5]


@pytest.mark.parametrize("size", [1, 7, 150])
def test_rules_on_samples_use_no_later_one(size):
    recording = recording_of(dirty_table())
    rules = SampleRules()
    blocks = [rules.check(rays_of(recording.samples[start : start + size])) for start in range(0, 600, size)]
    assert np.concatenate(blocks).tolist() == assess(recording).faults.tolist()


def test_directions_in_the_head_agree_with_scipy():
    rays = rays_of(recording_of(gaze_table(5)).samples)
    np.testing.assert_allclose(rays.in_head(), rotation(rays.poses).inv().apply(rays.directions.copy()), atol=1e-12)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (fixed_to_head, "off"),
        (lambda table: fixed_to_head(table, 1.0), "follows_head"),
        (lambda table: table.assign(gaze_x=0.3, gaze_y=-1.0, gaze_z=2.0), "frozen"),
        (lambda table: table.assign(gaze_y=-1.6, head_qx=0.0, head_qz=0.0), None),  # targets on one line
        (lambda table: fixed_to_head(table.assign(head_qx=0, head_qy=0, head_qz=0, head_qw=1.0), 1.0), None),  # quiet
    ],
)
def test_verdicts_are_for_recordings_over_ten_seconds(spoil, cause):
    assert assess(recording_of(spoil(gaze_table(20)))).cause == cause
    assert assess(recording_of(spoil(gaze_table(9.9)))).cause is None


@pytest.mark.parametrize("cap_m", [1.0, 2.0, 2.8, 10.0])
def test_capped_distances_count_as_unknown(cap_m):
    recording = recording_of(gaze_table(60))
    beyond = recording.samples["distance_m"] >= cap_m
    recording.samples.loc[beyond, "distance_m"] = cap_m
    quality = assess(recording)
    assert quality.cap_m == (cap_m if beyond.any() else None)
    capped = quality.faults == Fault.CAPPED
    assert capped[beyond].all() and not capped[recording.samples["distance_m"] < cap_m - 0.003].any()


def test_points_at_one_distance_have_none_and_a_long_look_at_a_far_wall_is_no_cap():
    table = gaze_table(20)
    ranges = np.linalg.norm(table[GAZE].to_numpy() - table[HEAD].to_numpy(), axis=1, keepdims=True)
    scaled(table, slice(None), 2 / ranges)
    assert not assess(recording_of(table.round(3))).has_distance

    table = gaze_table(20)
    table.loc[100:139, HEAD] = 0.1, -1.6, 0
    table.loc[100:139, GAZE] = np.random.default_rng(0).normal([0.1, -1.6, 6], [0.05, 0.05, 0], (40, 3))
    assert assess(recording_of(table)).counts() == {}


def test_a_run_leaves_out_bad_recordings_and_says_each_cause_once(tmp_path, caplog):
    source = write_tables(tmp_path / "tables", 3)
    for index in range(2):
        fixed_to_head(gaze_table(seed=index + 5)).to_csv(tmp_path / f"tables/off{index}.csv", index=False)
        table = gaze_table(seed=index + 7)
        scaled(table, [30, 90, 91], 500)
        table.to_csv(tmp_path / f"tables/misses{index}.csv", index=False)
    file = write_settings(tmp_path, source=source)
    build(file, TO_WINDOWS)

    plan = plan_of(file)
    assert set(plan.left_out) == {"off0", "off1"} and "tracker was off" in plan.left_out["off0"]
    assert np.flatnonzero(~pd.read_parquet(plan.store.gaze_points("misses0"))["valid"]).tolist() == [30, 90, 91]
    assert caplog.text.count("tracker was off") == caplog.text.count("hit nothing") == 1
    assert "2 of 7 recordings" in caplog.text and "6 of 3,000 samples" in caplog.text


def test_gaze_with_no_distance_is_put_along_its_rays_and_mixed_rates_work_at_the_lowest(tmp_path, caplog):
    (tmp_path / "tables").mkdir()
    for index, rate_hz in enumerate([20, 30, 90]):
        directions_of(gaze_table(20, rate_hz, index)).to_csv(tmp_path / f"tables/{'abc'[index]}.csv", index=False)
    file = write_settings(tmp_path, source={"kind": "table", "path": "tables"})
    build(file, TO_WINDOWS)

    plan = plan_of(file)
    points = pd.read_parquet(plan.store.gaze_points("c"))
    expected = directions_of(gaze_table(20, 90, 2)).to_numpy()
    np.testing.assert_allclose(points[XYZ], expected[:, 1:4] + 2 * expected[:, 8:], atol=1e-9)
    assert is_direction_only(plan) and (rule_of(plan).distance_m, rule_of(plan).rate_hz) == (2, 20)
    pd.testing.assert_frame_equal(pd.read_parquet(plan.store.fixations("c")), find_fixations(points, rate_hz=20))
    assert caplog.text.count("has no distance") == caplog.text.count("thinned to 20") == 1

    assert build(file, TO_WINDOWS, source={"exclude": ["a"]})["fixations"] == 2
    assert build(file, TO_WINDOWS[:2], intersection={"distance_m": 3})["gaze_points"] == 3


def as_table(recording, file):
    """Write a recording as a user who converts it would, and read it back."""
    samples = recording.samples
    names = ["time_s", *HEAD, "head_qx", "head_qy", "head_qz", "head_qw", "gaze_dx", "gaze_dy", "gaze_dz"]
    table = samples[["time_ns", *POSE, *DIRECTION]].set_axis(names, axis=1)
    if samples["distance_m"].notna().any():
        table[GAZE] = rays_of(samples).points()
        table = table.drop(columns=names[-3:])
    table.round(5).to_parquet(file)
    source = TableSource(path=file, time_unit="ns")
    return source.read(source.find(None)[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "kind", "expected"),
    [
        ("cafe", CafeSource, {None: 73, "off": 39}),
        ("eyenavgs", EyeNavGSSource, {None: 275, "follows_head": 12, "frozen": 1}),
    ],
)
def test_real_recordings_get_their_known_verdicts(request, tmp_path, data, kind, expected):
    source = kind(path=request.getfixturevalue(data))
    causes = Counter()
    for entry in source.find(None):
        recording = source.read(entry)
        quality = assess(recording)
        assert quality.cap_m is None
        assert assess(as_table(recording, tmp_path / "table.parquet")).cause == quality.cause
        causes[quality.cause] += 1
    assert causes == expected


def test_a_table_with_poses_and_no_gaze_is_left_out(tmp_path):
    source = write_tables(tmp_path / "tables", 1, seconds=12)
    fillers = {"zeros": 0.0, "empty": np.nan, "sentinels": -9999.0}
    for name, filler in fillers.items():
        gaze_table(12).assign(**dict.fromkeys(GAZE, filler)).to_csv(tmp_path / f"tables/{name}.csv", index=False)
    gaze_table(12).assign(**dict.fromkeys(GAZE, 0.0), valid=False).to_csv(tmp_path / "tables/flagged.csv", index=False)
    file = write_settings(tmp_path, source=source)
    assert build(file, TO_WINDOWS)["fixations"] == 1
    reason = "the eye tracker was off: its samples have a head pose, but no gaze"
    assert plan_of(file).left_out == dict.fromkeys([*fillers, "flagged"], reason)
    assert main(["inspect", str(file)]) == 0
