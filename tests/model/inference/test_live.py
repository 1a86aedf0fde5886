"""Live forecasts from a tracker that blinks, misses, gives no distance, or has a faulty clock."""

import numpy as np
import pytest
import torch

from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.inference.live import LiveForecaster
from scanpath3d.model.inference.predict import predict
from scanpath3d.model.inference.stream import SampleStream
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.model.saved import Model, WindowMetadata, save_model
from scanpath3d.model.specs import NAMED
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule
from tests.gaze import GAZE, directions_of, times_of, with_blinks
from tests.helpers import gaze_table
from tests.pipeline.recordings.test_quality import dirty_table, fixed_to_head

HOUR_NS = 3600 * 10**9


@pytest.fixture
def model_with(tmp_path):
    """Saves a `lookahead_gaze` with random weights, whose forecasts depend on all of its inputs."""

    def save(**rule):
        torch.manual_seed(0)
        spec, sizes = NAMED["lookahead_gaze"], Sizes(10, 10, 0)
        network = spec.build(sizes)
        for parameter in network.parameters():
            torch.nn.init.normal_(parameter, std=0.1)
        rule = Rule(**{"threshold_m": 0.05, "rate_hz": 30, "max_blink_s": 0.5} | rule)
        save_model(Model(WindowMetadata(name="random", seed=0, spec=spec, sizes=sizes, rule=rule), network), tmp_path)
        return tmp_path

    return save


def samples_of(table):
    values = table.to_numpy()
    return list(zip(times_of(table).tolist(), values[:, 1:8], values[:, 8:], strict=True))


def replay(live, samples):
    return [result for sample in samples if (result := live.push(*sample) or live.wait())]


def assert_same(results, table):
    assert [result.time_ns for result in results] == table["time_ns"].unique().tolist()
    np.testing.assert_allclose(np.concatenate([result.path[:, :3] for result in results]), table[WORLD], atol=1e-3)


def predicted(model, table):
    table.to_parquet(model / "table.parquet")
    return predict(model, model / "table.parquet").forecasts


@pytest.mark.parametrize(("rate_hz", "rule"), [(30, {}), (72, {}), (200, {}), (72, {"method": "ivt"})])
def test_live_equals_batch_through_blinks(model_with, rate_hz, rule):
    model, table = model_with(**rule), with_blinks(gaze_table(20, rate_hz))
    results = replay(LiveForecaster(model), samples_of(table))
    assert_same(results, predicted(model, table))
    assert np.diff([result.time_ns for result in results]).max() < 1.6e9


def test_a_model_keeps_the_rule_that_it_was_trained_with(model_with):
    model, table = model_with(max_blink_s=0), with_blinks(gaze_table(20), drag_s=0)
    results = replay(LiveForecaster(model), samples_of(table))
    assert_same(results, predicted(model, table))
    assert len(results) < 0.7 * len(replay(LiveForecaster(model_with()), samples_of(table)))


def test_live_and_predict_reject_the_same_samples(model_with, caplog):
    model, table = model_with(), dirty_table()
    assert_same(replay(LiveForecaster(model), samples_of(table)), predicted(model, table))
    assert "1 of 600 samples have their gaze behind the head" in caplog.text
    with pytest.raises(UserError, match="the eye tracker was off"):
        predicted(model, fixed_to_head(gaze_table()))


@pytest.mark.parametrize("distance_m", [None, 3.0])
def test_directions_may_be_pushed(model_with, caplog, distance_m):
    model, table = model_with(distance_m=distance_m), with_blinks(gaze_table(10), drag_s=0)
    live = LiveForecaster(model)
    pushed = [live.push(time_ns, pose, direction=3 * ray) for time_ns, pose, ray in samples_of(directions_of(table))]
    expected = predicted(model, directions_of(table))
    assert_same(list(filter(None, pushed)), expected)
    assert ("has learned from gaze with distances" in caplog.text) == (distance_m is None)
    if distance_m:  # such a model drops the distances that it is given
        assert_same(replay(LiveForecaster(model), samples_of(table)), expected)
        np.testing.assert_allclose(predicted(model, table)[WORLD], expected[WORLD], atol=1e-3)


@pytest.mark.parametrize("lost", [None, np.nan, np.zeros(7), np.full(7, np.nan), [0, 0, 0, np.inf, 0, 0, 1], [-1] * 7])
def test_a_lost_pose_is_skipped_like_a_lost_gaze(model_with, lost):
    model, table = model_with(), gaze_table(6)
    samples = samples_of(table)
    samples[100:105] = [(time_ns, lost, gaze) for time_ns, _, gaze in samples[100:105]]
    table.loc[100:104, GAZE] = np.nan
    assert_same(replay(LiveForecaster(model), samples), predicted(model, table))


@pytest.mark.parametrize("unit_ns", [100, 10**3, 10**6, 10**9])
def test_times_in_another_unit_are_named(model_with, unit_ns):
    live = LiveForecaster(model_with())
    samples = [(time_ns // unit_ns, pose, gaze) for time_ns, pose, gaze in samples_of(gaze_table(3))]
    for some in (samples[:64], samples[64:65]):
        with pytest.raises(UserError, match="not nanoseconds"):
            replay(live, some)


@pytest.mark.parametrize("row", [20, 100])
@pytest.mark.parametrize("error_ns", [HOUR_NS, -HOUR_NS])
def test_one_wrong_stamp_costs_only_its_sample(model_with, row, error_ns):
    model, table = model_with(), gaze_table(6)
    live, samples = LiveForecaster(model), samples_of(table)
    samples[row] = (samples[row][0] + error_ns, *samples[row][1:])
    assert_same(replay(live, samples), predicted(model, table.drop(index=row)))
    assert live.ignored == 1


def test_a_pause_is_believed_and_a_clock_that_is_set_back_starts_afresh(model_with):
    model, table = model_with(), gaze_table(10)
    expected = predicted(model, table)
    table.loc[150:, "time_s"] += 3600
    live = LiveForecaster(model)
    assert_same(replay(live, samples_of(table)), predicted(model, table))
    assert_same(replay(live, samples_of(gaze_table(10))), expected)
    assert live.ignored == 0


def test_samples_that_are_stamped_in_bursts_are_not_taken_for_another_unit():
    stream = SampleStream()
    times_ns = [burst * 10**8 + index for burst in range(30) for index in range(6)]
    assert sum(len(stream.push(time_ns, None)) for time_ns in times_ns) == 180


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ((0.5, None, None), "whole nanoseconds"),
        ((0, [0, 0, 0], None), "a pose"),
        ((0, [0, 0, 0, 10, 20, 30, 1], None), "unit quaternion"),
        ((0, None, [1, 2]), "a gaze point"),
        ((0, None, None, "up"), "a direction"),
    ],
)
def test_a_malformed_sample_is_named(sample, message):
    with pytest.raises(UserError, match=message):
        SampleStream().push(*sample)
