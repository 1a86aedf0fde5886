from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from scanpath3d.evaluation.by_time.errors import scored_forecasts
from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.forecast import forecast_along
from scanpath3d.model.networks.horizon.knots import forecast_knots
from scanpath3d.model.networks.horizon.network import HorizonNetwork
from scanpath3d.model.networks.horizon.saved import load_horizon
from scanpath3d.model.weights import SHIPPED
from scanpath3d.pipeline.geometry import angle
from tests.model.networks.horizon.wearers import facing, turning, unpredictable, wandering

AHEAD_S = np.array([0, 0.27, 2])


@pytest.fixture(scope="module")
def layers():
    return load_horizon("pretrained").layers


def test_the_shipped_model_is_under_3_mb():
    assert 1e5 < sum(file.stat().st_size for file in SHIPPED.iterdir()) < 3e6


def test_numpy_and_torch_forecast_alike(layers):
    history = wandering().usable().stream().history(np.arange(0, 900, 30))
    model = load_horizon("pretrained")
    network = HorizonNetwork(model.spec).eval()
    network.take_weights(model)
    with torch.no_grad():
        expected = network(torch.from_numpy(history))
    for name, values in vars(forecast_knots(np, layers, history)).items():
        np.testing.assert_allclose(values, getattr(expected, name), atol=2e-4, err_msg=name)


def test_head_columns_agree_with_scipy():
    turns, up = Rotation.random(20, rng=0), np.array([0.6, 0.0, -0.8])
    level = stream.level_axes(np, up)
    columns = stream.head_columns(np, np.column_stack([np.ones((20, 3)), turns.as_quat()]), level)
    assert np.linalg.det(level) == pytest.approx(1) and up @ level == pytest.approx([0, 0, 1])
    np.testing.assert_allclose(columns[:, :3] @ level.T, turns.apply([0, 0, 1]), atol=1e-9)
    np.testing.assert_allclose(columns[:, 3], turns.apply([1, 0, 0]) @ up, atol=1e-9)


def test_no_forecast_changes_when_later_samples_do(layers):
    one, other = wandering(8).usable(), wandering(8).usable()
    other.time_ns[200:] += 10**7
    other.directions[200:], other.poses[200:, :3] = [0, 0.6, 0.8], 5
    first, second = (forecast_along(layers, samples, AHEAD_S) for samples in (one, other))
    for name in vars(first):
        np.testing.assert_allclose(getattr(first, name)[:200], getattr(second, name)[:200], atol=1e-9)
    assert not np.allclose(first.direction[200], second.direction[200])


def test_forecasts_turn_and_move_with_the_world(layers):
    samples, turn, shift = wandering(8).usable(), Rotation.random(rng=1), np.array([4e5, -3e5, 100])
    poses = np.column_stack(
        [turn.apply(samples.poses[:, :3]) + shift, (turn * Rotation.from_quat(samples.poses[:, 3:])).as_quat()]
    )
    moved = replace(samples, poses=poses, directions=turn.apply(samples.directions), up=turn.apply(samples.up))
    here, there = (forecast_along(layers, one, AHEAD_S) for one in (samples, moved))
    np.testing.assert_allclose(there.point, here.point @ turn.as_matrix().T + shift, atol=2e-3)
    np.testing.assert_allclose(there.radius_deg, here.radius_deg, rtol=2e-3)


@pytest.mark.parametrize("rate_hz", [10, 72, 200])
def test_a_steady_turn_is_carried_on_at_any_rate(layers, rate_hz):
    samples = turning(5, rate_hz, speed=0.5)
    rays = forecast_along(layers, samples, np.array([0.5]), np.array([4 * rate_hz]))
    assert angle(rays.direction[0, 0], facing(np.array(0.5 * 4.5))) < 0.17  # holding is 0.25 off


def test_it_falls_back_on_holding_and_fixes_its_cones_where_the_network_is_wrong(layers):
    samples = unpredictable()
    scored = scored_forecasts(layers, samples, np.array([0.3]))
    late = scored[scored["time_ns"] > samples.time_ns[500]]
    whole = samples.stream()
    knots = forecast_knots(np, layers, whole.history(np.arange(500, 890)))
    unblended = np.degrees(angle(knots.direction[:, 5], whole.rows[503:893, stream.GAZE]))
    assert unblended.mean() > 1.3 * late["hold_error_deg"].mean()
    assert late["error_deg"].mean() < 1.02 * late["hold_error_deg"].mean()
    assert 0.86 < (late["error_deg"] <= late["radius_deg"]).mean() < 0.95
