import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from scanpath3d import LiveForecaster, predict
from scanpath3d.assets.cli import main
from scanpath3d.model.networks.horizon.forecast import forecast_along
from scanpath3d.model.networks.horizon.saved import load_horizon
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import angle, unit
from tests.helpers import gaze_table, write_settings
from tests.model.networks.horizon.wearers import UP, facing, turning, wandering

POSE = [0, -1.6, 0, 0, 0, 0, 1]


def pushing(live, samples):
    points = samples.poses[:, :3] + samples.directions * samples.distances[:, None]
    for row, time_ns in enumerate(samples.time_ns):
        live.push(time_ns, samples.poses[row], points[row], direction=samples.directions[row])
        yield row


def staring(point, seconds=1.5):
    live = LiveForecaster(up=UP)
    for frame in range(round(seconds * 60)):
        live.push(frame * 10**9 // 60, POSE, point)
    return live


def test_live_equals_the_batch_through_blinks_gaps_and_lost_poses_however_seldom_it_is_asked():
    samples, live = wandering(), LiveForecaster(up=UP)
    said = {}
    for row in pushing(live, samples):
        if row % 3 == 0:
            said[samples.time_ns[row]] = live.at(0.27)
    usable = samples.usable()
    assert all((ahead is None) == (time_ns < usable.time_ns[0]) for time_ns, ahead in said.items())

    asked = np.flatnonzero(np.isin(usable.time_ns, list(said)))
    rays = forecast_along(load_horizon("pretrained").layers, usable, np.array([0.27]), asked)
    aheads = [said[time_ns] for time_ns in usable.time_ns[asked]]
    np.testing.assert_allclose([ahead.direction for ahead in aheads], rays.direction[:, 0], atol=1e-4)
    np.testing.assert_allclose([ahead.radius_deg for ahead in aheads], rays.radius_deg[:, 0], rtol=1e-3)
    points = [np.full(3, np.nan) if ahead.point is None else ahead.point for ahead in aheads]
    np.testing.assert_allclose(points, rays.point[:, 0], atol=1e-3)


def test_predict_writes_what_live_says(tmp_path):
    table = gaze_table(seconds=4)
    table.to_csv(tmp_path / "gaze.csv", index=False)
    result = predict("pretrained", tmp_path / "gaze.csv", ahead_s=[0.4, 0.1])
    live, said = LiveForecaster(up=result.recording.setup.up), []
    for time_s, *values in table.to_numpy():
        live.push(round(time_s * 1e9), values[:7], values[7:])
        said += [live.at(0.1).point, live.at(0.4).point]
    np.testing.assert_allclose(result.forecasts[["world_x", "world_y", "world_z"]], said, atol=1e-3)


def test_predict_also_writes_forecasts_in_the_source_s_own_axes_and_unit(tmp_path):
    table = gaze_table(seconds=2)
    table[table.filter(regex="_[xyz]$").columns] *= 100
    table.to_csv(tmp_path / "gaze.csv", index=False)
    source = {"kind": "table", "path": "gaze.csv", "convention": "unity", "length_unit": "cm"}
    now = predict("pretrained", tmp_path / "gaze.csv", write_settings(tmp_path, source=source), ahead_s=0).forecasts
    gaze, head = (table[[f"{name}_{axis}" for axis in "xyz"]].to_numpy() for name in ("gaze", "head"))
    np.testing.assert_allclose(now.filter(regex="^source_[xyz]"), gaze, atol=0.01)
    np.testing.assert_allclose(now.filter(like="source_direction"), unit(gaze - head), atol=1e-4)


def test_it_answers_from_the_first_valid_sample():
    live, door = LiveForecaster(), {"door": ([0.4, -1.5, 2], 0.3)}
    live.push(0, POSE, None)
    assert live.at(0.3) is None and live.chances(door, 0.3) == {"door": 0}
    live.push(10**7, POSE, [0.4, -1.5, 2])
    assert live.at(0).point == pytest.approx([0.4, -1.5, 2], abs=1e-5) and live.chances(door, 0) == {"door": 1}
    assert live.at(0.1).radius_deg < live.at(2).radius_deg and live.at(0.25).time_ns == 26 * 10**7
    live.push(2 * 10**7, POSE, direction=[0.4, 0.1, 2])
    assert live.at(0.3).point is None and np.linalg.norm(live.at(0.3).direction) == pytest.approx(1)


def test_time_counts_from_the_last_sample_even_if_it_has_no_pose():
    live, samples = LiveForecaster(up=UP), turning(2)
    list(pushing(live, samples))
    expected = live.at(0.5)
    live.push(samples.time_ns[-1] + 2 * 10**8, None, None)
    assert live.at(0.3).time_ns == expected.time_ns and live.at(0.3).direction == pytest.approx(expected.direction)


@pytest.mark.parametrize("sentinel", [-1, -9999])
def test_a_head_position_that_is_a_sentinel_is_a_lost_pose(sentinel):
    live = staring([0.4, -1.5, 2], 0.5)
    live.push(10**9 // 2, [sentinel] * 3 + [0, 0, 0, 1], [0.4, -1.5, 2])
    np.testing.assert_allclose(live.at(0.1).head, POSE[:3], atol=0.05)


def test_in_a_long_blink_it_follows_the_head():
    live, samples = LiveForecaster(up=UP), turning(5, speed=0.5)
    samples.directions[-30:] = np.nan
    list(pushing(live, samples))
    assert angle(live.at(0).direction, facing(np.array(0.5 * 5))) < 0.25  # the last gaze is 0.5 off


def test_a_clock_that_is_set_back_starts_afresh():
    used, fresh, samples = LiveForecaster(up=UP), LiveForecaster(up=UP), turning(1)
    list(pushing(used, wandering(4)))
    for live in (used, fresh):
        list(pushing(live, samples))
    assert used.at(0.3).direction == pytest.approx(fresh.at(0.3).direction)


def test_the_target_that_is_looked_at_is_likeliest_and_less_so_further_ahead():
    live = staring([0.4, -1.5, 2])
    targets = {"door": ([0.4, -1.5, 2], 0.3), "lamp": ([-0.6, -1.5, 2], 0.3), "behind": ([0, -1.5, -2], 0.3)}
    soon, later = live.chances(targets, 0.12), live.chances(targets, 2)
    assert soon["door"] > 0.8 > later["door"] > later["lamp"] > later["behind"] and sum(soon.values()) <= 1


@pytest.mark.parametrize("seconds", [-0.1, 300, float("nan"), "0.3", None])
def test_a_bad_time_ahead_is_refused(seconds):
    with pytest.raises(UserError, match="seconds, from 0 to 2"):
        LiveForecaster().at(seconds)


@pytest.mark.slow
def test_memory_is_constant():
    live, sizes = LiveForecaster(up=UP), {}
    samples = turning(200, 10)
    tracemalloc.start()
    for row in pushing(live, samples):
        if row in (700, 1999):
            sizes[row] = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert sizes[1999] - sizes[700] < 50_000  # those samples' rows alone would take 150 kB


@pytest.mark.slow
def test_the_shipped_model_needs_no_torch(tmp_path):
    gaze_table(seconds=2).to_csv(tmp_path / "gaze.csv", index=False)
    code = "import sys, scanpath3d as s; s.LiveForecaster(); s.predict('pretrained', 'gaze.csv'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "torch" not in loaded.stdout.split()


def test_the_command_takes_a_real_aria_recording_at_10_hz(mps, tmp_path):
    out = tmp_path / "forecasts.csv"
    assert (
        main(["predict", "pretrained", str(mps / "gen1"), "--out", str(out), "--rerun", str(tmp_path / "a.rrd")]) == 0
    )
    forecasts = pd.read_csv(out)
    assert forecasts["time_ns"].nunique() > 90 and forecasts[["direction_x", "radius_deg"]].notna().all(axis=None)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_forecast_that_is_not_finite_is_never_given():
    live = staring([0.4, -1.5, 2], 0.1)
    live.push(10**9, [1e60, 0, 0, 0, 0, 0, 1], direction=[0, 0.1, 1])
    with pytest.raises(UserError, match="not finite"):
        live.at(0.3)
    with pytest.raises(UserError, match="not finite"):
        live.chances({"door": ([0.4, -1.5, 2], 0.3)}, 0.3)
