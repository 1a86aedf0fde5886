import os
import shutil
import tarfile
import tomllib
from pathlib import Path

import pytest

from scanpath3d.assets.run import run
from scanpath3d.pipeline.recordings.simulator.write import write_models, write_sequence
from scanpath3d.pipeline.recordings.sources.simulated import SimulatedSource
from tests.helpers import NAMES, ROOT, SMALL_PAPER, write_settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # tests load ONNX Runtime themselves too


@pytest.fixture(scope="session", autouse=True)
def _own_environment():
    for name in ("SCANPATH3D_SETTINGS", "DAGSTER_HOME"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SCANPATH3D_REAL_DATA"):
        pytest.skip("SCANPATH3D_REAL_DATA is not set")
    return Path(os.environ["SCANPATH3D_REAL_DATA"])


@pytest.fixture(scope="session")
def adt_sample(real_data):
    return real_data / "adt-sample/Apartment_sample_M1292"


def _unpack(archive, tmp_path_factory):
    if not archive.exists():
        pytest.skip(f"{archive.name} is not in SCANPATH3D_REAL_DATA")
    folder = tmp_path_factory.mktemp("real")
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def mps(real_data, tmp_path_factory):
    return _unpack(real_data / "aria-mps.tar.xz", tmp_path_factory) / "aria-mps"


@pytest.fixture(scope="session")
def cafe(real_data, tmp_path_factory):
    return _unpack(real_data / "cafe.tar.xz", tmp_path_factory) / "cafe"


@pytest.fixture(scope="session")
def eyenavgs(real_data, tmp_path_factory):
    return _unpack(real_data / "eyenavgs.tar.xz", tmp_path_factory) / "eyenavgs"


@pytest.fixture(scope="session")
def trackers(real_data, tmp_path_factory):
    """The folder that holds `tracker-cases` and `real-trackers`."""
    return _unpack(real_data / "trackers.tar.xz", tmp_path_factory)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A DINOv2 with random weights, small enough to cost nothing."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("encoder")
    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=1, image_size=224, patch_size=14)
    Dinov2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def adt(tmp_path_factory):
    """Four simulated sequences and their object models, as a user's ADT folder. Tests leave it unchanged."""
    folder = tmp_path_factory.mktemp("ADT")
    for name in NAMES:
        write_sequence(folder / name, SimulatedSource(seconds=8))
    write_models(folder / "models")
    return folder


@pytest.fixture
def sequence(adt, tmp_path):
    """A copy of one sequence, to damage."""
    return Path(shutil.copytree(adt / NAMES[0], tmp_path / "ADT" / NAMES[0]))


@pytest.fixture(scope="session")
def paper_run(adt, encoder, tmp_path_factory):
    """The settings file of a finished run of examples/paper.toml, on simulated data with narrow networks."""
    example = tomllib.loads((ROOT / "examples/paper.toml").read_text())
    models = [*example["train"]["models"], "lookahead_gaze"]
    file = write_settings(
        tmp_path_factory.mktemp("paper"),
        source={"path": adt, "models": adt / "models"},
        split={"val": 0.25, "test": 0.49},
        fixations={"mean_duration_s": 0.08},
        features={"encoder": encoder},
        train={"models": models, "epochs": 1, "variants": {name: SMALL_PAPER for name in models if "paper" in name}},
    )
    run(file)
    return file


@pytest.fixture
def threads():
    """Sets torch's number of threads for one test."""
    import torch

    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def own_recording(adt, tmp_path):
    folder = tmp_path / "own/mps_walk_vrs"
    shutil.copytree(adt / NAMES[0] / "mps", folder)
    (folder / "eye_gaze").mkdir()
    shutil.copy(adt / NAMES[0] / "video.vrs", tmp_path / "own/walk.vrs")
    shutil.copy(adt / NAMES[0] / "aria_trajectory.csv", folder / "slam/closed_loop_trajectory.csv")
    shutil.copy(adt / NAMES[0] / "eyegaze.csv", folder / "eye_gaze/general_eye_gaze.csv")
    return folder
