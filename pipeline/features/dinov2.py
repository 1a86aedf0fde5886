"""The stock DINOv2, for 224 px images."""

from typing import Any

import torch
from torch import Tensor, nn

from scanpath3d.pipeline.camera import GRID, IMAGE_PX
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import Hardware


class Dinov2(nn.Module):
    """The layers of `stock`, with care in the two places where bfloat16 would cost accuracy."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.width = int(stock.config.hidden_size)
        self.embed = stock.embeddings
        self.layers: nn.Module = nn.Sequential(*stock.encoder.layer)
        self.norm = stock.layernorm
        for layer in stock.encoder.layer:
            _, key, *_ = (part for part in layer.modules() if isinstance(part, nn.Linear))
            key.register_parameter("bias", None)  # softmax cancels it, and it would swamp the scores

    def forward(self, pixels: Tensor) -> Tensor:
        """Normalised `[n, 3, 224, 224]` -> `[n, tokens, width]`: the global token, any registers, 256 patches."""
        with torch.autocast(pixels.device.type, enabled=False):  # bfloat16 would merge the shades of a dim image
            tokens = self.embed(pixels)
        return torch.as_tensor(self.norm(self.layers(tokens)))


def load_dinov2(name: str, hardware: Hardware) -> Dinov2:
    from transformers import AutoModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        stock, report = AutoModel.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"features.encoder: {name} cannot be loaded ({cause}). Give a hub name or a folder.") from None
    config = stock.config
    known = config.model_type in ("dinov2", "dinov2_with_registers") and config.hidden_act == "gelu"
    if report["missing_keys"] or not known or config.patch_size != IMAGE_PX // GRID:
        raise UserError(f"features.encoder: {name} is not a complete DINOv2 with 14 px patches. Choose another.")
    if hardware.int8 and hardware.bfloat16:  # where torch's fused kernel is slower
        stock.set_attn_implementation("eager")
    return Dinov2(stock.eval().requires_grad_(False))
