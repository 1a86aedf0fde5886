"""DINOv2-B alone, once it is loaded: stock tools on the stock model, and ours."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.inputs import ENCODER, KEPT, sample_video
from benchmarks.measure import best_seconds, cosine, in_worker, print_table
from benchmarks.plain_torch import StockEncoder, features
from scanpath3d.pipeline.features.cache import PATCHES
from scanpath3d.pipeline.features.compiled import load_openvino
from scanpath3d.pipeline.features.encoder import Encoder, normalise
from scanpath3d.pipeline.features.hardware import Hardware, take_hardware
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.settings import Compute
from scanpath3d.pipeline.streams import chunks

IMAGES = 16
BATCH = 4  # for the stock tools, which are faster on a CPU with this than with the plain recipe's 32
ROUNDS = 3
Encode = Callable[[Array], Array]  # uint8 images `[n, 224, 224, 3]` -> patch features `[n, 256, width]`


def _stock(network: Any, bfloat16: bool = False, batch_size: int = BATCH) -> Encode:
    def encode(images: Array) -> Array:
        with torch.autocast("cpu", enabled=bfloat16):
            return features(network, images, batch_size)[:, 1:]

    return encode


def _compiled(bfloat16: bool) -> Encode:
    """Freezing lets the compiler lay the weights out once."""
    return _stock(torch.compile(StockEncoder(), options={"freezing": True}, dynamic=False), bfloat16)


def _exported() -> Path:
    file = KEPT / "dinov2.onnx"
    if not file.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        example = (torch.zeros(BATCH, 3, 224, 224),)
        torch.onnx.export(StockEncoder(), example, file, input_names=["pixels"], verbose=False)
    return file


def _openvino(bfloat16: bool) -> Encode:
    """In its throughput mode, in which each core takes whole batches."""
    openvino = load_openvino()
    options = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32"}
    requests = openvino.AsyncInferQueue(openvino.Core().compile_model(_exported(), "CPU", options))
    requests.set_callback(lambda request, out: np.copyto(out, request.get_output_tensor().data[:, 1:]))

    def encode(images: Array) -> Array:
        patches = np.empty((len(images), PATCHES, requests[0].get_output_tensor().shape[2]), np.float32)
        for rows in chunks(len(images), BATCH):
            requests.start_async(normalise(torch.from_numpy(images[rows])).contiguous().numpy(), patches[rows])
        requests.wait_all()
        return patches

    return encode


def _onnx_runtime(int8: bool) -> Encode:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    exported, quantized = _exported(), KEPT / "dinov2-int8.onnx"
    if not quantized.exists():
        quantize_dynamic(exported, quantized, op_types_to_quantize=["MatMul"], per_channel=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its idle threads slow the next in turn
    session = onnxruntime.InferenceSession(quantized if int8 else exported, options, ["CPUExecutionProvider"])
    return _stock(lambda pixels: torch.from_numpy(session.run(None, {"pixels": pixels.contiguous().numpy()})[0]))


def our_encoder(hardware: Hardware, live: bool = False) -> Encode:
    encoder = Encoder(ENCODER, hardware, live)
    return lambda images: encoder(images)[1]


def contenders() -> dict[str, Encode]:
    warnings.simplefilter("ignore")
    hardware = take_hardware(Compute(device="cpu"))
    precision = "bfloat16" if hardware.bfloat16 else "float32"
    found = {"Stock, float32": _stock(StockEncoder(), batch_size=32)}
    if hardware.bfloat16:
        found["Stock, bfloat16"] = _stock(StockEncoder().bfloat16(), bfloat16=True)
    found[f"`torch.compile`, {precision}"] = _compiled(hardware.bfloat16)
    found["ONNX Runtime, float32"] = _onnx_runtime(int8=False)
    found["ONNX Runtime, int8"] = _onnx_runtime(int8=True)
    found[f"OpenVINO, {precision}"] = _openvino(hardware.bfloat16)
    found["Ours, float32"] = our_encoder(Hardware(hardware.device, bfloat16=False))
    found["Ours, int8"] = our_encoder(replace(hardware, int8=True))
    if hardware.bfloat16:
        found["Ours, bfloat16"] = our_encoder(hardware)
    return found


def sample_images(count: int) -> Array:
    video = Video(sample_video())
    return np.stack([video.frame(number % 3) for number in range(count)])


def encoder() -> list[list[object]]:
    images = sample_images(IMAGES)
    encoders = contenders()
    outputs = {name: encode(images[:BATCH]) for name, encode in encoders.items()}
    seconds = best_seconds({name: partial(encode, images) for name, encode in encoders.items()}, ROUNDS)
    plain = "Stock, float32"
    return [
        [name, IMAGES / taken, seconds[plain] / taken, f"{cosine(outputs[name], outputs[plain]):.4f}"]
        for name, taken in seconds.items()
    ]


if __name__ == "__main__":
    print_table(["Encoder", "Frames a second", "Speed-up", "Cosine with stock"], in_worker(encoder))
