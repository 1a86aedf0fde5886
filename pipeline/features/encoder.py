"""The frozen DINOv2 image encoder."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from queue import SimpleQueue
from threading import Lock
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from scanpath3d.pipeline.camera import GRID, IMAGE_PX
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.compiled import CompiledLayers
from scanpath3d.pipeline.features.dinov2 import Dinov2, load_dinov2
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.features.int8 import int8_layers, recording_sizes, swap
from scanpath3d.pipeline.features.threads import one_core_each, spread
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.video import resize
from scanpath3d.pipeline.streams import chunks

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
MIN_INT8_COSINE = 0.99

_loading = Lock()  # torch.export keeps global state, so two encoders that compile at once would corrupt each other


def normalise(images: torch.Tensor) -> torch.Tensor:
    """uint8 `[n, h, w, 3]` -> float32 `[n, 3, h, w]`, as ImageNet models expect."""
    mean, std = (torch.tensor(values, device=images.device) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return ((images / 255 - mean) / std).permute(0, 3, 1, 2)


def _calibration_images() -> Array:
    """`[2, 224, 224, 3]` blotches of colour, dim and bright. Features then depend on no data set."""
    random = np.random.default_rng(0)
    dim, bright = (resize(Image.fromarray(random.integers(256, size=(n, n, 3), dtype="u1"))) for n in (6, 24))
    return np.stack([dim // 8, bright])


def _tokens(network: Dinov2, hardware: Hardware, images: Array) -> torch.Tensor:
    """uint8 `[n, 224, 224, 3]` -> float16 `[n, tokens, width]`, on the device."""
    with torch.inference_mode():
        pixels = normalise(torch.from_numpy(np.array(images)).to(hardware.device))
        with hardware.autocast():
            return torch.as_tensor(network(pixels)).half()


def _tokens_per_core(network: Dinov2, hardware: Hardware, images: Array) -> torch.Tensor:
    """Each core takes one image at a time.

    Batches and thread counts change last digits, which int8's roundings would magnify. One at a time, nothing does.
    """
    with one_core_each():
        return torch.cat(list(spread(partial(_tokens, network, hardware), images[:, None])))


def _try_int8(network: Dinov2, hardware: Hardware, name: str) -> bool:
    """Put int8 layers in, unless this encoder loses too much by them."""
    images = _calibration_images()
    with recording_sizes(network) as sizes:
        exact = _tokens_per_core(network, replace(hardware, bfloat16=False), images)
    floats = swap(network, int8_layers(network, sizes))
    rounded = _tokens_per_core(network, hardware, images)
    cosine = torch.cosine_similarity(exact.float(), rounded.float(), dim=2).mean().item()
    if cosine >= MIN_INT8_COSINE:
        return True
    log.warning(f"{name} loses too much in int8 (cosine {cosine:.3f}), so it runs in floating point.")
    swap(network, floats)
    return False


def _without_autocast() -> torch.autocast:
    """A caller's own autocast would change the features."""
    return torch.autocast("cpu", enabled=False)


def _compile(network: Dinov2, hardware: Hardware, live: bool) -> bool:
    """Put compiled layers in, and say whether they run in bfloat16."""
    with _without_autocast():
        example = network.embed(torch.zeros(1, 3, IMAGE_PX, IMAGE_PX))
        compiled = CompiledLayers(network.layers, example, hardware.bfloat16, live)
    network.layers = compiled
    return compiled.in_bfloat16


def _round_linear_layers(network: Dinov2) -> None:
    """To bfloat16. Autocast would otherwise convert every frozen weight again for each batch."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            layer.bfloat16()


def _turns(device: torch.device) -> list[AbstractContextManager[Any]]:
    if device.type == "cuda":
        return [torch.cuda.stream(torch.cuda.Stream(device)) for _ in range(2)]
    return [nullcontext()]


class Encoder:
    """Threads may share it. They take turns, but for two CUDA streams: one's transfers overlap the other's work.

    If `live`, it is set up to answer quickly for one image at a time.
    """

    def __init__(self, name: str, hardware: Hardware, live: bool = False) -> None:
        self._network = load_dinov2(name, hardware)
        self._hardware = hardware
        self.width = self._network.width
        self.precision = "bfloat16" if hardware.bfloat16 else "float32"
        if hardware.int8 and _try_int8(self._network, hardware, name):
            self.precision = "int8"
        elif hardware.device.type == "cpu":
            self.precision = "bfloat16" if _compile(self._network, hardware, live) else "float32"
        elif hardware.bfloat16:
            _round_linear_layers(self._network)
        self._network.to(hardware.device)
        self._turns = SimpleQueue[AbstractContextManager[Any]]()
        for turn in _turns(hardware.device):
            self._turns.put(turn)

    def _encode(self, images: Array) -> torch.Tensor:
        network, hardware = self._network, self._hardware
        if self.precision == "int8":
            return _tokens_per_core(network, hardware, images)
        return torch.cat([_tokens(network, hardware, images[rows]) for rows in chunks(len(images), 128)])

    def __call__(self, images: Array) -> tuple[Array, Array]:
        """Upright uint8 `[n, 224, 224, 3]` -> float16 global `[n, width]` and patch `[n, 256, width]` features."""
        turn = self._turns.get()
        try:
            with turn, _without_autocast():
                tokens = self._encode(images)
                if not tokens.amax().isfinite() & tokens.amin().isfinite():
                    raise UserError('the encoder gave values that are not finite. Set compute.precision = "float32".')
                found = tokens.cpu().numpy()
        finally:
            self._turns.put(turn)
        return found[:, 0], found[:, -GRID * GRID :]  # any register tokens lie between the two


@lru_cache(maxsize=1)
def load_encoder(name: str, hardware: Hardware, identity: str = "", live: bool = False) -> Encoder:
    """Kept between sequences. `identity` tells a folder's changed weights from its old ones."""
    with _loading:
        return Encoder(name, hardware, live)
