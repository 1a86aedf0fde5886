"""A trained model on its own: whole recordings, live streams and ONNX."""

import json
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from scanpath3d.assets.cli import main
from scanpath3d.model.batches import CachedFeatures, make_batch, to_device
from scanpath3d.model.inference.export import export
from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.inference.live import LiveForecaster
from scanpath3d.model.inference.predict import predict
from scanpath3d.model.saved import load_model
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.encoder import Encoder
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.windows.load import load_split
from tests.helpers import NAMES, TO_WINDOWS, build, gaze_table, plan_of, write_settings, write_tables


@pytest.fixture
def models(paper_run):
    return paper_run.parent / "store/models"


def samples_of(table):
    return [(round(row[0] * 1e9), row[1:8], row[8:]) for row in table.to_numpy()]


def replay(live, samples):
    return [result for sample in samples if (result := live.push(*sample) or live.wait())]


def assert_same(results, table):
    assert [result.time_ns for result in results] == table["time_ns"].unique().tolist()
    np.testing.assert_allclose(np.concatenate([result.path[:, :3] for result in results]), table[WORLD], atol=1e-3)


@pytest.mark.parametrize("name", ["paper", "lookahead", "tppgaze_3d"])
def test_predict_and_live_give_the_stored_forecasts(paper_run, models, adt, name):
    stored = pd.read_parquet(plan_of(paper_run).store.predictions(name))
    sequence = stored["sequence"][0]
    prediction = predict(models / name, adt / sequence)
    both = stored.query("sequence == @sequence").merge(prediction.forecasts, on=["first_fixation", "step"], how="left")
    np.testing.assert_allclose(both[[f"{c}_x" for c in WORLD]], both[[f"{c}_y" for c in WORLD]], atol=1e-3)
    assert prediction.forecasts["object"].notna().all()

    points, video = prediction.gaze_points, Video(adt / sequence / "video.vrs")
    frames = [video.frame(row // 6) if row % 6 == 0 else None for row in range(len(points))]
    samples = zip(points["time_ns"], points[POSE].to_numpy(), points[XYZ].to_numpy(), frames, strict=True)
    assert_same(replay(LiveForecaster(models / name, up=[0, 1, 0]), samples), prediction.forecasts)


@pytest.mark.parametrize("name", ["lookahead_gaze", "paper_trajectory"])
def test_live_thins_fast_data_and_ignores_late_repeated_and_missing_samples(models, tmp_path, name):
    table = gaze_table(100, 72).drop(index=range(900, 930))  # more fixations than any history holds, and a gap
    table.loc[::50, "gaze_x"] = np.nan
    table.to_parquet(tmp_path / "fast.parquet")
    expected = predict(models / name, tmp_path / "fast.parquet").forecasts
    samples, live = samples_of(table), LiveForecaster(models / name)
    results = replay(live, [*samples[:500], samples[499], samples[100], *samples[500:]])
    assert_same(results, expected)
    assert live.ignored == 2 and len(results) > 520
    if name == "lookahead_gaze":
        np.testing.assert_allclose(
            results[-1].alternatives[:, -1, 0], expected["alternative_world_x"].iloc[-1], atol=1e-3
        )
        assert results[-1].contains(results[-1].path[0, :3])[0] and not results[-1].contains([500, 0, 0]).any()


def test_live_memory_does_not_grow(models):
    live, samples, sizes = LiveForecaster(models / "paper_trajectory"), samples_of(gaze_table(10)), []
    tracemalloc.start()
    for lap in range(6):
        replay(live, [(time + lap * 10**10, pose, gaze) for time, pose, gaze in samples])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[2] < 30_000  # keeping the 900 samples between would take several times that


def test_a_push_does_not_wait_for_the_encoder(models, monkeypatch):
    go, encode = threading.Event(), Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda self, images: go.wait(30) and encode(self, images))
    live, frame = LiveForecaster(models / "lookahead"), np.zeros((300, 400, 3), np.uint8)
    samples = samples_of(gaze_table(10))
    assert not any(live.push(*sample, frame) for sample in samples)
    assert len(live._coming) <= 2
    go.set()
    assert live.wait().time_ns > samples[-40][0]


def test_slower_data_is_refused_with_the_way_to_train_for_it(models, tmp_path):
    gaze_table(20, 10).to_csv(tmp_path / "slow.csv")
    with pytest.raises(UserError, match="rate_hz = 10"):
        predict(models / "lookahead_gaze", tmp_path / "slow.csv")
    with pytest.raises(UserError, match="rate_hz = 10"):
        replay(LiveForecaster(models / "lookahead_gaze"), samples_of(gaze_table(20, 10)))


def test_the_real_mps_recording_gives_forecasts(mps, tmp_path):
    source, train = write_tables(tmp_path / "tables"), {"models": ["lookahead"], "epochs": 1}
    build(write_settings(tmp_path, source=source, fixations={"rate_hz": 10}, train=train), [*TO_WINDOWS, "models"])
    prediction = predict(tmp_path / "store/models/lookahead", mps / "gen1")
    assert len(prediction.fixations) > 30 and prediction.forecasts["time_ns"].nunique() > 5


def test_the_predict_command(models, adt, tmp_path, capsys):
    import imageio_ffmpeg

    outputs = ["--out", tmp_path / "a.csv", "--video", tmp_path / "a.mp4", "--rerun", tmp_path / "a.rrd"]
    assert main(list(map(str, ["predict", models / "lookahead_gaze", adt / NAMES[0], *outputs]))) == 0
    assert len(json.loads(pd.read_csv(tmp_path / "a.csv")["alternative_probability"][0])) == 6
    _, *frames = imageio_ffmpeg.read_frames(tmp_path / "a.mp4")
    pink = np.abs(np.frombuffer(b"".join(frames[-10:]), np.uint8).reshape(-1, 3) - [255, 95, 162]).max(axis=1) < 40
    assert len(frames) == 40 and pink.sum() > 200
    assert b"forecast" in (tmp_path / "a.rrd").read_bytes()

    gaze_table().to_csv(tmp_path / "mine.csv")
    for model, out, message in (("lookahead_gaze", "mine.csv", "overwritten"), ("paper", "b.csv", "has no video")):
        assert main(["predict", str(models / model), str(tmp_path / "mine.csv"), "--out", str(tmp_path / out)]) == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["lookahead", "paper", *(pytest.param(n, marks=pytest.mark.slow) for n in ("tppgaze_3d", "paper_causal"))]
)
def test_onnx_runtime_gives_torch_s_forecast(paper_run, models, tmp_path, name):
    import onnxruntime

    plan, model = plan_of(paper_run), load_model(models / name)
    windows = load_split(plan, "test", with_samples=True)
    features = CachedFeatures(plan.store, windows.names, windows.tracks)
    session = onnxruntime.InferenceSession(export(models / name, tmp_path / "model.onnx"))
    assert json.loads(session.get_modelmeta().custom_metadata_map["card"])["rule"]["rate_hz"] == 30
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()
    for last in windows.last[:, None]:
        batch = to_device(make_batch(model, windows.tracks, last, features), "cpu")
        expected = forecast(model, windows.tracks, last, features)
        outputs = session.run(list(expected), {key: value.numpy() for key, value in batch.items()})
        for output, (key, values) in zip(outputs, expected.items(), strict=True):
            np.testing.assert_allclose(output, values, atol=1e-3, err_msg=key)
