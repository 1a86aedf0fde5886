"""A model's files: damage is found whenever they are read."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from scanpath3d.model.inference.forecast import run_network
from scanpath3d.model.saved import load_model
from scanpath3d.model.weights import SHIPPED, WEIGHTS, weights_file
from scanpath3d.pipeline.errors import UserError
from tests.model.helpers import as_format_1, random_batch, untrained


@pytest.fixture
def file(tmp_path):
    untrained(tmp_path)
    return tmp_path / WEIGHTS


def test_a_model_comes_back_as_it_was_saved(tmp_path):
    saved = untrained(tmp_path)
    loaded = load_model(tmp_path)
    assert loaded.metadata == saved.metadata
    torch.testing.assert_close(loaded.network.state_dict(), saved.network.state_dict(), atol=0, rtol=0)


def test_any_flipped_bit_is_refused_with_the_file_s_name(file):
    intact = file.read_bytes()
    header_end = 8 + int.from_bytes(intact[:8], "little")
    random = np.random.default_rng(0)
    for offset in [*random.integers(header_end, size=300), *random.integers(header_end, len(intact), size=20)]:
        if intact[offset] == ord(" ") or intact[offset - 1 : offset + 1] == b"\\n":
            continue  # white space may become other white space, which changes nothing
        damaged = bytearray(intact)
        damaged[offset] ^= 1 << random.integers(8)
        file.write_bytes(damaged)
        with pytest.raises(UserError, match=f"{file}"):
            load_model(file.parent)


def test_weights_of_format_1_load_if_they_are_finite(file):
    as_format_1(file)
    assert load_model(file.parent).metadata.learned_from is None
    file.write_bytes(file.read_bytes()[:-8] + b"\xff" * 8)
    with pytest.raises(UserError, match=f"{file} is damaged"):
        load_model(file.parent)


def test_a_newer_format_asks_for_an_upgrade(file):
    file.write_bytes(file.read_bytes().replace(rb"format_version\": 2", rb"format_version\": 9"))
    with pytest.raises(UserError, match="Upgrade scanpath3d"):
        load_model(file)


def test_model_json_is_the_metadata_to_read(file):
    assert json.loads(file.with_name("model.json").read_text())["spec"]["width"] == 16


def test_pretrained_is_the_shipped_model_unless_the_user_has_one_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert weights_file("pretrained") == SHIPPED / WEIGHTS
    with pytest.raises(UserError, match="holds no"):
        weights_file("mistyped/pretrained")
    untrained(tmp_path / "pretrained")
    assert weights_file("pretrained").resolve() == tmp_path / "pretrained" / WEIGHTS


def test_a_forecast_that_is_not_finite_is_refused(tmp_path):
    model, batch = untrained(tmp_path), random_batch()
    batch["fixations"][1, 0, 0] = torch.inf
    with pytest.raises(UserError, match="not finite"):
        run_network(model, batch)


def test_specs_and_metadata_load_without_torch(file):
    code = f"from scanpath3d.model import stage, weights; weights.read_metadata({str(file)!r}); "
    subprocess.run([sys.executable, "-c", code + "import sys; assert 'torch' not in sys.modules"], check=True)
