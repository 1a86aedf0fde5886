"""The frozen DINOv2 image encoder."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from pipeline.camera import IMAGE_PX
from pipeline.errors import UserError
from pipeline.geometry import Array
from pipeline.hardware import Hardware

GRID = 16  # patches along each side
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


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
    return network


class Encoder:
    def __init__(self, name: str, hardware: Hardware) -> None:
        self._network = _pretrained(name).eval().requires_grad_(False).to(hardware.device)
        self._hardware = hardware
        self.width = int(self._network.config.hidden_size)
        self.batch = 8 if hardware.device.type == "cpu" else 128  # on a processor, activations should fit its cache
        if hardware.bfloat16:  # autocast would otherwise convert every frozen weight again for each batch
            for layer in self._network.modules():
                if isinstance(layer, torch.nn.Linear):
                    layer.bfloat16()

    def __call__(self, images: Array) -> tuple[Array, Array]:
        """Upright uint8 `[n, 224, 224, 3]` -> float16 global `[n, width]` and patch `[n, 256, width]` features."""
        with torch.inference_mode(), self._hardware.autocast():
            pixels = normalise(torch.from_numpy(np.array(images)).to(self._hardware.device))
            tokens = self._network(pixel_values=pixels).last_hidden_state.half().cpu().numpy()
        return tokens[:, 0], tokens[:, -GRID * GRID :]  # any register tokens lie between the two


@lru_cache(maxsize=1)
def load_encoder(name: str, hardware: Hardware, identity: str = "") -> Encoder:
    """Kept between sequences. `identity` tells a folder's changed weights from its old ones."""
    return Encoder(name, hardware)
