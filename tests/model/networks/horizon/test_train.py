import numpy as np
import pandas as pd
import pytest
import torch

from scanpath3d.evaluation.by_time.scores import score_by_time
from scanpath3d.model.networks.horizon.augment import draw_examples
from scanpath3d.model.networks.horizon.saved import load_horizon
from scanpath3d.model.networks.horizon.spec import HorizonSpec
from scanpath3d.model.networks.horizon.train import train_on_streams
from scanpath3d.model.training.run import TrainingRun
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import Hardware
from tests.helpers import build, plan_of, write_settings, write_tables
from tests.model.networks.horizon.wearers import turning, wandering


def train(folder, start_from=None, **options):
    hardware = Hardware(torch.device("cpu"), bfloat16=False)
    run = TrainingRun(None, "horizon", 0, hardware, folder, folder / "last.pt", folder / "board", start_from, [])
    streams = [turning(20, speed=speed).stream() for speed in (0.2, -0.4, 0.6, 0.5)]
    return train_on_streams(HorizonSpec(batch=64, **options), run, streams[:3], streams[3:]).curve["val_angle_deg"]


def test_it_learns_to_carry_a_turn_on(tmp_path):
    errors = train(tmp_path, width=32, blocks=1, epochs=5, learning_rate=0.005)
    assert errors.min() < 0.5 * np.degrees(0.5 * 0.2)  # holding gaze is over 0.2 s of turning off


def test_a_model_of_another_size_is_no_start(tmp_path):
    with pytest.raises(UserError, match="width = 256 and blocks = 4"):
        train(tmp_path, start_from="pretrained", width=32)


def test_examples_are_finite_whatever_the_gaps():
    samples = wandering(30).usable()
    samples.time_ns[-3:] += 300 * 10**9
    histories, truths, known = draw_examples([samples.stream()], 40, np.random.default_rng(0))
    assert np.isfinite(histories).all() and np.isfinite(truths).all() and known.any()


@pytest.mark.slow
def test_training_on_from_the_shipped_model_through_the_assets(tmp_path):
    options = {"models": ["horizon"], "start_from": {"horizon": "pretrained"}, "epochs": 2}
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables"), train=options)
    build(file)
    errors = pd.read_csv(tmp_path / "store/models/horizon/curve.csv")["val_angle_deg"]
    assert errors.min() < errors[0]
    learned_from = [
        load_horizon(model).metadata.learned_from for model in ("pretrained", tmp_path / "store/models/horizon")
    ]
    assert set(learned_from[0]) < set(learned_from[1])

    scores = score_by_time(plan_of(file)).groupby("method")["error_deg"].mean()
    assert scores["horizon"] < scores["hold"] < scores["constant_velocity"]
    assert (tmp_path / "store/report/tables/by_time.csv").exists()
    assert build(file, fixations={"threshold_m": 0.2})["models"] == 0
