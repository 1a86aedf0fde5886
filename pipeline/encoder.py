"""The frozen DINOv2 image encoder."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from queue import SimpleQueue
from typing import Any

import numpy as np
import torch
from PIL import Image

from pipeline.camera import GRID, IMAGE_PX
from pipeline.errors import UserError
from pipeline.geometry import Array
from pipeline.hardware import Hardware
from pipeline.int8 import int8_layers, recording_sizes, swap
from pipeline.streams import chunks
from pipeline.threads import one_core_each, spread
from pipeline.video import resize

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MIN_INT8_COSINE = 0.99


def normalise(images: torch.Tensor) -> torch.Tensor:
    """uint8 `[n, h, w, 3]` -> float32 `[n, 3, h, w]`, as ImageNet models expect."""
    mean, std = (torch.tensor(values, device=images.device) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return ((images / 255 - mean) / std).permute(0, 3, 1, 2)


def _pretrained(name: str) -> Any:
    from transformers import AutoModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        network, report = AutoModel.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"features.encoder: {name} cannot be loaded ({cause}). Give a hub name or a folder.") from None
    if report["missing_keys"] or getattr(network.config, "patch_size", None) != IMAGE_PX // GRID:
        raise UserError(f"features.encoder: {name} is not a whole DINOv2 model with 14 px patches. Choose another.")
    embeddings = network.eval().requires_grad_(False).embeddings  # it would resample its position code at every call
    tokens = torch.empty(1, 1 + GRID * GRID, network.config.hidden_size)
    embeddings.position_embeddings.data = embeddings.interpolate_pos_encoding(tokens, IMAGE_PX, IMAGE_PX)
    return network


def _calibration_images() -> Array:
    """`[2, 224, 224, 3]` blotches of colour, dim and bright. Features then depend on no data set."""
    random = np.random.default_rng(0)
    dim, bright = (resize(Image.fromarray(random.integers(256, size=(n, n, 3), dtype="u1"))) for n in (6, 24))
    return np.stack([dim // 8, bright])


def _tokens(network: Any, images: Array) -> torch.Tensor:
    """uint8 `[n, 224, 224, 3]` -> float16 `[n, tokens, width]`, on the network's device."""
    with torch.inference_mode():
        pixels = normalise(torch.from_numpy(np.array(images)).to(network.device))
        return torch.as_tensor(network(pixel_values=pixels).last_hidden_state).half()


def _tokens_one_by_one(network: Any, images: Array) -> torch.Tensor:
    """Batches and thread counts change last digits, which int8's roundings would magnify. This way nothing does."""
    with one_core_each():
        return torch.cat(list(spread(partial(_tokens, network), images[:, None])))


def _try_int8(network: Any, name: str) -> bool:
    """Put int8 layers in, unless this encoder loses too much by them."""
    images = _calibration_images()
    with recording_sizes(network) as sizes:
        exact = _tokens_one_by_one(network, images)
    floats = swap(network, int8_layers(network, sizes))
    cosine = torch.cosine_similarity(exact.float(), _tokens_one_by_one(network, images).float(), dim=2).mean().item()
    if cosine >= MIN_INT8_COSINE:
        return True
    print(f"{name} loses too much in int8 (cosine {cosine:.3f}), so it runs in floating point.", file=sys.stderr)
    swap(network, floats)
    return False


class Encoder:
    """Threads may share it. They take turns, but for two CUDA streams: one's transfers overlap the other's work."""

    def __init__(self, name: str, hardware: Hardware) -> None:
        self._network, self._hardware, device = _pretrained(name), hardware, hardware.device
        self.width = int(self._network.config.hidden_size)
        self.precision = "bfloat16" if hardware.bfloat16 else "float32"
        if hardware.int8 and _try_int8(self._network, name):
            self.precision = "int8"
        if hardware.bfloat16:  # autocast would otherwise convert every frozen weight again for each batch
            for layer in self._network.modules():
                if isinstance(layer, torch.nn.Linear):
                    layer.bfloat16()
        self._network.to(device)
        self._turns = SimpleQueue[AbstractContextManager[Any]]()
        for _ in range(2 if device.type == "cuda" else 1):
            self._turns.put(torch.cuda.stream(torch.cuda.Stream(device)) if device.type == "cuda" else nullcontext())

    def _encode(self, images: Array) -> torch.Tensor:
        if self.precision == "int8":
            return _tokens_one_by_one(self._network, images)
        batch = 8 if self._hardware.device.type == "cpu" else 128  # on a processor, activations should fit its cache
        with self._hardware.autocast():
            parts = [_tokens(self._network, images[rows]) for rows in chunks(len(images), batch)]
        return torch.cat(parts)

    def __call__(self, images: Array) -> tuple[Array, Array]:
        """Upright uint8 `[n, 224, 224, 3]` -> float16 global `[n, width]` and patch `[n, 256, width]` features."""
        turn = self._turns.get()
        try:
            with turn:
                tokens = self._encode(images)
                if not tokens.amax().isfinite() & tokens.amin().isfinite():
                    raise UserError('the encoder gave values that are not finite. Set compute.precision = "float32".')
                found = tokens.cpu().numpy()
        finally:
            self._turns.put(turn)
        return found[:, 0], found[:, -GRID * GRID :]  # any register tokens lie between the two


@lru_cache(maxsize=1)
def load_encoder(name: str, hardware: Hardware, identity: str = "") -> Encoder:
    """Kept between sequences. `identity` tells a folder's changed weights from its old ones."""
    return Encoder(name, hardware)
