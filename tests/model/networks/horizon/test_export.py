import numpy as np
import onnxruntime
import pytest

from scanpath3d.model.inference.export import export
from scanpath3d.model.networks.horizon.adapt import Correction
from scanpath3d.model.networks.horizon.forecast import rays_at
from scanpath3d.model.networks.horizon.knots import forecast_knots
from scanpath3d.model.networks.horizon.saved import load_horizon
from scanpath3d.model.networks.horizon.stream import level_axes
from tests.model.networks.horizon.wearers import wandering

pytestmark = pytest.mark.slow


def test_the_graph_forecasts_from_raw_samples_as_the_network_does(tmp_path):
    session = onnxruntime.InferenceSession(export("pretrained", tmp_path / "horizon.onnx"))
    raw = wandering()
    raw = raw.taking(np.isfinite(raw.poses).all(axis=1))
    samples, layers, ahead_s = raw.usable(), load_horizon("pretrained").layers, np.array([0, 0.27, 2])
    whole = samples.stream()
    for last in (0, 1, 85, 333, 500, 700, len(whole.time_s) - 1):  # the first sample, a blink, a gap, a full memory
        now_ns = samples.time_ns[last]
        given = raw.taking((raw.time_ns <= now_ns) & (raw.time_ns > now_ns - 21e9))
        inputs = {
            "time_s": (given.time_ns - now_ns) / 1e9,
            "pose": given.poses,
            "direction": np.nan_to_num(given.directions),
            "distance_m": np.nan_to_num(given.distances),
            "up": given.up,
            "ahead_s": ahead_s,
        }
        outputs = session.run(None, {name: np.float32(values) for name, values in inputs.items()})
        knots = forecast_knots(np, layers, whole.history(np.array([last])))
        rays = rays_at(np, knots, whole.rows[[last]], Correction(1, 0), ahead_s, level_axes(np, samples.up))
        for found, expected in zip(outputs, vars(rays).values(), strict=True):
            np.testing.assert_allclose(found, expected[0], rtol=2e-3, atol=2e-3)
