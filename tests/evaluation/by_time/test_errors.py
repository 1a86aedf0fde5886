import numpy as np
import pytest

from scanpath3d.evaluation.by_time.errors import scored_forecasts
from scanpath3d.model.networks.horizon.saved import load_horizon
from tests.model.networks.horizon.wearers import turning, walking_past


@pytest.fixture(scope="module")
def layers():
    return load_horizon("pretrained").layers


@pytest.mark.parametrize("rate_hz", [None, 10])
def test_rules_on_a_steady_turn(layers, rate_hz):
    scored = scored_forecasts(layers, turning(speed=0.5), rate_hz=rate_hz)
    for rule in ("hold", "head_direction"):
        np.testing.assert_allclose(scored[f"{rule}_error_deg"], np.degrees(0.5 * scored["ahead_s"]), atol=0.01)
    assert scored.query("time_ns > time_ns.min() + 2e8")["constant_velocity_error_deg"].max() < 0.05


def test_holding_a_point_is_right_for_someone_who_walks_past_it(layers):
    scored = scored_forecasts(layers, walking_past(np.array([1.5, 0, 2])))
    assert scored["hold_error_deg"].max() < 0.01 and scored["head_direction_error_deg"].mean() > 10


def test_blinks_gaps_and_the_end_are_not_scored(layers):
    samples = turning(6, 10)
    samples.directions[20:23] = np.nan
    samples = samples.taking(np.r_[:40, 45:60])
    scored = scored_forecasts(layers, samples, np.array([0.15]))
    made_at = (scored["time_ns"] - samples.time_ns[0]) // 10**8
    assert made_at.tolist() == [*range(18), *range(23, 38), *range(45, 58)]
