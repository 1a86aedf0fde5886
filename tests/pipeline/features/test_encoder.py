"""The encoder in each precision, and the stage that fills the cache."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
import zarr

from scanpath3d.pipeline.engine.receipts import Receipt
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features import encode, hardware
from scanpath3d.pipeline.features import encoder as encoders
from scanpath3d.pipeline.features.encoder import Encoder, normalise
from scanpath3d.pipeline.features.hardware import Hardware, choose_hardware
from scanpath3d.pipeline.features.int8 import Int8Linear
from scanpath3d.pipeline.features.threads import one_core_each, spread
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.settings import Compute, load_settings
from scanpath3d.pipeline.store import Store
from tests.helpers import ROOT, overwrite

CPU = torch.device("cpu")
FLOAT32, BFLOAT16, INT8 = Hardware(CPU, False), Hardware(CPU, True), Hardware(CPU, False, int8=True)
IMAGES = np.random.default_rng(0).integers(256, size=(11, 224, 224, 3), dtype="u1")


def stock(name, images):
    with torch.no_grad():
        return transformers.AutoModel.from_pretrained(name)(normalise(torch.from_numpy(images))).last_hidden_state


def cosines(found, expected):
    """Of each image's global feature, and the mean of its patches'."""
    whole, patches = (torch.tensor(part).float() for part in found)
    similar = torch.cosine_similarity
    return torch.cat([similar(whole, expected[:, 0]), similar(patches, expected[:, -256:], dim=2).mean(1)])


@pytest.mark.parametrize(("kind", "options"), [("Dinov2", {"use_swiglu_ffn": True}), ("Dinov2WithRegisters", {})])
@pytest.mark.parametrize(("precision", "least"), [(FLOAT32, 0.999999), (BFLOAT16, 0.999), (INT8, 0.999)])
def test_each_kind_of_dinov2_agrees_with_the_stock_model(tmp_path, kind, options, precision, least):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 518, "patch_size": 14}
    config = getattr(transformers, f"{kind}Config")(**sizes, **options, initializer_range=0.1)
    network = transformers.AutoModel.from_config(config).requires_grad_(False)
    for parameter in network.parameters():  # so that biases are not 0, nor scales 1
        parameter += 0.05 * torch.randn_like(parameter)
    network.save_pretrained(tmp_path)
    encoder = Encoder(str(tmp_path), precision)
    assert (encoder.precision == "int8") == precision.int8
    assert cosines(encoder(IMAGES), stock(tmp_path, IMAGES)).min() > least


def test_int8_keeps_real_frames_and_does_not_depend_on_batch_or_threads(adt_sample, threads):
    name, images = "facebook/dinov2-small", np.stack([*map(Video(adt_sample / "video.vrs").frame, range(3))])
    images[2] //= 8  # a dim room
    threads(3)
    encoder = Encoder(name, INT8)
    together, alone = encoder(images), encoder(images[1:2])
    assert encoder.precision == "int8" and torch.get_num_threads() == 3
    assert 0.99 < cosines(together, stock(name, images)).min() < 0.9999
    threads(1)
    assert np.array_equal(alone[1], together[1][1:2]) and np.array_equal(Encoder(name, INT8)(images)[1], together[1])


def test_bfloat16_keeps_real_frames_dim_ones_too(adt_sample):
    name, frame = "facebook/dinov2-small", Video(adt_sample / "video.vrs").frame(0)
    images = np.stack([frame, frame // 8])
    encoder = Encoder(name, BFLOAT16)
    least = cosines(encoder(images), stock(name, images)).min()
    assert least > 0.999
    assert (least < 0.99999) == (encoder.precision == "bfloat16") == hardware.has_bfloat16(CPU)


@pytest.mark.parametrize("precision", [FLOAT32, BFLOAT16])
def test_a_frame_s_features_depend_on_neither_its_batch_nor_the_cores(encoder, precision, threads):
    threads(3)
    together = Encoder(encoder, precision)(IMAGES)[1]
    live = Encoder(encoder, precision, live=True)(IMAGES[4:5])[1]
    threads(1)
    assert np.array_equal(Encoder(encoder, precision)(IMAGES[4:5])[1], together[4:5])
    np.testing.assert_allclose(live, together[4:5], atol=0.02)


def test_a_caller_s_autocast_does_not_reach_the_features(encoder):
    with torch.inference_mode(), torch.autocast("cpu"):
        found = Encoder(encoder, FLOAT32)(IMAGES)
    assert np.array_equal(found[1], Encoder(encoder, FLOAT32)(IMAGES)[1])


def test_threads_may_load_encoders_at_once(encoder):
    def features(number):
        return encoders.load_encoder(encoder, FLOAT32, identity=f"thread {number}")(IMAGES)[1]

    expected = Encoder(encoder, FLOAT32)(IMAGES)[1]
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(features, range(4)):
            np.testing.assert_allclose(found, expected, atol=0.01)


def test_another_architecture_is_refused(tmp_path):
    config = transformers.ViTConfig(hidden_size=16, num_hidden_layers=1, num_attention_heads=1, patch_size=14)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="not a complete DINOv2"):
        Encoder(str(tmp_path), FLOAT32)


@pytest.mark.parametrize("width", [64, 37])
def test_int8_products_do_not_clip_on_the_largest_values_or_fail_on_flat_rows(width):
    torch.manual_seed(0)
    layer = torch.nn.Linear(width, 3).requires_grad_(False)
    layer.weight[:] = torch.tensor([[1.0], [-1.0], [0.0]])
    x = torch.stack([torch.ones(width), -torch.ones(width), torch.zeros(width), 1e4 * torch.rand(width)])
    torch.testing.assert_close(Int8Linear(layer, torch.ones(width))(x), layer(x), rtol=0.01, atol=1e-4)


def test_an_encoder_that_loses_too_much_in_int8_runs_in_float32(encoder, monkeypatch, caplog):
    monkeypatch.setattr(encoders, "MIN_INT8_COSINE", 1.5)
    assert np.array_equal(Encoder(encoder, INT8)(IMAGES)[1], Encoder(encoder, FLOAT32)(IMAGES)[1])
    assert "loses too much in int8" in caplog.text


@pytest.mark.parametrize(
    ("has_bfloat16", "precision", "chosen"),
    [
        (False, "auto", INT8),
        (True, "auto", BFLOAT16),
        (True, "int8", Hardware(CPU, True, int8=True)),
        (False, "float32", FLOAT32),
    ],
)
def test_precision_follows_the_cpu(monkeypatch, has_bfloat16, precision, chosen):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: has_bfloat16)
    assert choose_hardware(Compute(device="cpu", precision=precision)) == chosen


def test_the_caller_s_other_threads_keep_their_cores(threads):
    threads(3)
    with one_core_each(), ThreadPoolExecutor(1) as other:
        assert [torch.get_num_threads(), *spread(lambda _: torch.get_num_threads(), range(9))] == [1] * 10
        assert other.submit(torch.get_num_threads).result() == 3


def test_a_gpu_never_takes_int8(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert not choose_hardware(Compute(device="mps")).int8
    with pytest.raises(UserError, match="is for CPUs"):
        choose_hardware(Compute(device="mps", precision="int8"))


def test_a_gpu_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(UserError, match="the last GPU is cuda:1"):
        choose_hardware(Compute(device="cuda:2"))


@pytest.mark.slow
def test_onnx_runtime_is_loaded_with_its_telemetry_off(encoder, tmp_path):
    """With it on, the library keeps a device identifier in the user's home."""
    code = "from scanpath3d.pipeline.features.encoder import *\n"
    code += f"Encoder({encoder!r}, Hardware(torch.device('cpu'), False, True))"
    home = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(ROOT / "src")}
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=home, check=True)
    assert not list(tmp_path.rglob("Microsoft"))


def test_openvino_is_loaded_with_its_telemetry_off(encoder):
    Encoder(encoder, FLOAT32)
    assert sys.modules["openvino.tools.ovc.telemetry_utils"].tm.__name__ == "openvino.tools.ovc.telemetry_stub"


@pytest.mark.parametrize("seed", [0, 1])
def test_each_fixation_gets_its_own_frame_s_features_across_blocks(encoder, tmp_path, seed, threads):
    random, store = np.random.default_rng(seed), Store(tmp_path)
    rows = np.where(random.random(400) < 0.1, -1, np.sort(random.integers(len(IMAGES), size=400)))
    rows[128:256] = -1
    frames = zarr.open_group(store.frames("a"), mode="w")
    frames["images"], frames["fixation_frame"] = IMAGES, rows
    changes = {"store": tmp_path, "features": {"encoder": encoder}, "compute": {"precision": "float32"}}
    encode.store_features(load_settings(None, changes), store, "a", "id")
    cache, expected = zarr.open(store.features("a"), mode="r"), stock(encoder, IMAGES).numpy()[rows]
    expected[rows < 0] = 0
    np.testing.assert_allclose(cache["global"][:], expected[:, 0], atol=3e-3)
    np.testing.assert_allclose(cache["patches"][:], expected[:, 1:], atol=3e-3)
    assert np.array_equal(cache["frame_id"][:] == 0, rows < 0)


def test_stored_features_are_reused_unless_a_byte_of_them_has_changed(encoder, tmp_path, threads):
    store = Store(tmp_path)
    frames = zarr.open_group(store.frames("a"), mode="w")
    frames["images"], frames["fixation_frame"] = IMAGES[:3], np.arange(3)
    settings = load_settings(None, {"store": tmp_path, "features": {"encoder": encoder}})
    outputs = [store.relative(store.features("a"))]

    def encoded_frames():
        scratch = store.new_scratch()
        summary = encode.store_features(settings, scratch, "a", "id")
        store.publish(scratch, "features", "a", outputs, Receipt("any", scratch.records(outputs), summary.model_dump()))
        return summary.encoded

    assert [encoded_frames(), encoded_frames()] == [3, 0]
    chunk = store.features("a") / "patches/c.0.0.0"
    good = chunk.read_bytes()
    overwrite(chunk, 100, bytes([good[100] ^ 1]))
    assert encoded_frames() == 3 and chunk.read_bytes() == good


def test_values_that_are_not_finite_are_refused(encoder):
    broken = Encoder(encoder, FLOAT32)
    broken._network.norm.bias[3] = torch.nan
    for _ in range(2):  # the first refusal gives its turn back
        with pytest.raises(UserError, match="not finite"):
            broken(IMAGES[:1])
