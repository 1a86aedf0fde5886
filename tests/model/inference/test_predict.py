"""A trained model on its own: along a recording, and live."""

import json
import shutil
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch

from scanpath3d.assets.cli import main
from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.inference.live import LiveForecaster
from scanpath3d.model.inference.predict import predict
from scanpath3d.model.inference.show import write_video
from scanpath3d.model.saved import load_model, save_model
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.encoder import Encoder
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from tests.helpers import NAMES, TO_WINDOWS, build, gaze_table, plan_of, write_settings, write_tables
from tests.model.inference.test_live import assert_same, replay, samples_of


@pytest.fixture
def models(paper_run):
    return paper_run.parent / "store/models"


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
    assert len(live._forecaster._coming) <= 2
    go.set()
    assert live.wait().time_ns > samples[-40][0]


def test_a_live_forecast_waits_for_no_other_thread_and_leaves_torch_as_it_was(models, threads):
    live, counts = LiveForecaster(models / "lookahead_gaze"), set()
    live._forecaster._model.network.register_forward_hook(lambda *_: counts.add(torch.get_num_threads()))
    threads(3)
    replay(live, samples_of(gaze_table(5)))
    assert counts == {1} and torch.get_num_threads() == 3


def test_a_frame_of_floats_is_refused(models):
    with pytest.raises(UserError, match="uint8"):
        LiveForecaster(models / "lookahead").push(*samples_of(gaze_table(1))[0], np.zeros((30, 40, 3)))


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


def test_predict_names_keep_video_for_a_download_without_its_video(models, adt, tmp_path):
    download = tmp_path / "downloads" / NAMES[0]
    shutil.copytree(adt / NAMES[0], download / "groundtruth")
    (download / "groundtruth/video.vrs").rename(download / "calibration.head")
    with pytest.raises(UserError, match="keep_video"):
        predict(models / "paper", download)
    with pytest.raises(UserError, match="keep_video"):
        write_video(predict(models / "lookahead_gaze", download), tmp_path / "a.mp4")


def test_a_forecast_that_is_not_finite_is_neither_written_nor_returned(models, tmp_path, capsys):
    model = load_model(models / "lookahead_gaze")
    for parameter in model.network.parameters():
        parameter.data.fill_(np.nan)
    save_model(model, tmp_path)
    gaze_table(5).to_csv(tmp_path / "mine.csv")
    assert main(["predict", str(tmp_path), str(tmp_path / "mine.csv"), "--out", str(tmp_path / "out.csv")]) == 1
    assert "not finite" in capsys.readouterr().err and not (tmp_path / "out.csv").exists()
    with pytest.raises(UserError, match="not finite"):
        replay(LiveForecaster(tmp_path), samples_of(gaze_table(5)))


def test_a_model_that_forecasts_fixations_is_not_asked_by_time(models, adt):
    with pytest.raises(UserError, match="do not add up to a clock"):
        LiveForecaster(models / "lookahead_gaze").at(0.3)
    with pytest.raises(UserError, match="takes no time ahead"):
        predict(models / "lookahead_gaze", adt / NAMES[0], ahead_s=[0.3])
