"""On a GPU, each stage gives what it gives on a CPU. These tests are skipped without one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch

from scanpath3d.model.batches import CachedFeatures
from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.saved import load_model
from scanpath3d.model.training import checkpoint
from scanpath3d.pipeline.features.encoder import Encoder
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.windows.load import load_split
from tests.helpers import SMALL_PAPER, build, plan_of, write_settings
from tests.model.helpers import train_here
from tests.model.training.test_fit import stopped_at
from tests.pipeline.features.test_encoder import IMAGES, cosines, stock

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

GPU = torch.device("cuda")
MODELS = ["paper", "paper_causal", "paper_2d", "tppgaze_3d", "lookahead", "lookahead_gaze"]


def curve(folder):
    return pd.read_csv(folder / "curve.csv")


@pytest.fixture(scope="module")
def study(adt, encoder, tmp_path_factory):
    variants = {name: {"batch": 16} | (SMALL_PAPER if "paper" in name else {}) for name in MODELS}
    file = write_settings(
        tmp_path_factory.mktemp("cuda"),
        source={"path": adt},
        split={"val": 0.25, "test": 0.25},
        fixations={"mean_duration_s": 0.08},
        features={"encoder": encoder},
        train={"models": [*MODELS, "horizon"], "epochs": 2, "variants": variants},
        compute={"device": "cuda"},
    )
    build(file)
    return plan_of(file)


@pytest.mark.parametrize(("bfloat16", "least"), [(False, 0.999999), (True, 0.999)])
def test_threads_that_share_the_encoder_get_the_stock_model_s_features(encoder, bfloat16, least):
    on_gpu = Encoder(encoder, Hardware(GPU, bfloat16))
    orders = [np.random.default_rng(seed).integers(len(IMAGES), size=150) for seed in range(8)]
    expected = stock(encoder, IMAGES)
    with ThreadPoolExecutor(6) as threads:
        for order, found in zip(orders, threads.map(lambda order: on_gpu(IMAGES[order]), orders), strict=True):
            assert cosines(found, expected[order]).min() > least


def test_features_held_on_the_gpu_equal_those_on_disk(study):
    windows = load_split(study, "train")
    on_disk = CachedFeatures(study.store, windows.names, windows.tracks)
    held = CachedFeatures(study.store, windows.names, windows.tracks, GPU)
    runs = windows.last[:, None] - np.arange(9)[::-1]
    assert held.patches(windows.last).is_cuda
    assert torch.equal(held.patches(windows.last).cpu(), on_disk.patches(windows.last))
    assert torch.equal(held.globals(runs).cpu(), on_disk.globals(runs))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_from_the_gpu_forecasts_the_same_on_a_cpu(study, name):
    model = load_model(study.store.model(name))
    windows = load_split(study, "test", with_samples=True)
    features = CachedFeatures(study.store, windows.names, windows.tracks) if model.metadata.encoder else None
    on_cpu = forecast(model, windows.tracks, windows.last, features)["path"]
    model.network.to(GPU)
    on_gpu = forecast(model, windows.tracks, windows.last, features)["path"]
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["paper", "tppgaze_3d", "lookahead", "horizon"])
def test_a_stopped_training_has_the_curve_of_an_unbroken_one(study, tmp_path, monkeypatch, name):
    unbroken, _ = train_here(study, name, tmp_path / "a")
    monkeypatch.setattr(checkpoint, "CHECKPOINT_EVERY_S", 0)
    stopped_at(3, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        train_here(study, name, tmp_path / "b")
    resumed, _ = train_here(study, name, tmp_path / "b")
    pd.testing.assert_frame_equal(curve(resumed), curve(unbroken), rtol=1e-3)
