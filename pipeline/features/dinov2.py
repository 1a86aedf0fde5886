"""DINOv2 for 224 px images: the stock weights, rearranged once into fewer operations."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, silu

from scanpath3d.pipeline.camera import GRID, IMAGE_PX
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.layers import attend


def _joined(layers: list[nn.Linear], scale: Tensor | float = 1.0) -> nn.Linear:
    """One layer that gives the outputs of `layers` side by side, times `scale` `[out]`."""
    joined = nn.Linear(layers[0].in_features, sum(layer.out_features for layer in layers), device="meta")
    biases: list[Tensor] = [torch.zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers]
    weight = torch.cat([layer.weight for layer in layers])
    weight.T.mul_(scale)
    joined.weight = nn.Parameter(weight, requires_grad=False)
    joined.bias = nn.Parameter(torch.cat(biases) * scale, requires_grad=False)
    return joined


class _Block(nn.Module):
    """A stock transformer `layer`, in four matrix products."""

    def __init__(self, layer: Any, config: Any) -> None:
        super().__init__()
        query, key, value, mix, *widen, narrow = (part for part in layer.modules() if isinstance(part, nn.Linear))
        key.register_parameter("bias", None)  # softmax cancels it, and it would swamp the scores in bfloat16
        self.heads = config.num_attention_heads
        self.gated = config.use_swiglu_ffn
        self.norm1 = layer.norm1
        self.project = _joined([query, key, value])
        self.mix = _joined([mix], layer.layer_scale1.lambda1)
        self.norm2 = layer.norm2
        self.widen = _joined(widen)
        self.narrow = _joined([narrow], layer.layer_scale2.lambda1)

    def _activate(self, wide: Tensor) -> Tensor:
        if not self.gated:
            return gelu(wide)
        gate, values = wide.chunk(2, dim=2)
        return silu(gate) * values

    def forward(self, tokens: Tensor) -> Tensor:
        """float32 `[n, tokens, width]`, changed in place."""
        query, key, value = self.project(self.norm1(tokens)).chunk(3, dim=2)
        tokens += self.mix(attend(query, key, value, self.heads))
        tokens += self.narrow(self._activate(self.widen(self.norm2(tokens))))
        return tokens


class Dinov2(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.width = int(stock.config.hidden_size)
        self.embed = stock.embeddings
        self.norm = stock.layernorm
        self.blocks = nn.Sequential(*(_Block(layer, stock.config) for layer in stock.encoder.layer))
        tokens = torch.empty(1, 1 + GRID * GRID, self.width)  # it would resample its position code at every call
        self.embed.position_embeddings.data = self.embed.interpolate_pos_encoding(tokens, IMAGE_PX, IMAGE_PX)

    def forward(self, pixels: Tensor) -> Tensor:
        """Normalised `[n, 3, 224, 224]` -> `[n, tokens, width]`: the global token, any registers, 256 patches."""
        with torch.autocast(pixels.device.type, enabled=False):  # bfloat16 would merge the shades of a dim image
            tokens = self.embed(pixels)
        return torch.as_tensor(self.norm(self.blocks(tokens)))


def load_dinov2(name: str) -> Dinov2:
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
    return Dinov2(stock.eval().requires_grad_(False))
