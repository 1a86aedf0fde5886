"""Arithmetic that is written once and runs on NumPy arrays and on torch tensors.

Training and the ONNX export need torch. A live forecast is a few hundred tiny operations, which NumPy does in a third
of torch's time. Functions that take `xp` get either module, and use only what the two spell alike.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import erf, expit
from torch import Tensor, nn

from scanpath3d.pipeline.geometry import Array

Values = Any  # a NumPy array or a tensor
Namespace = Any  # the module numpy or torch
Layer = Callable[[Values], Values]


def constant(xp: Namespace, values: Array, like: Values) -> Values:
    return xp.asarray(values, dtype=like.dtype, device=like.device)


def float32(values: Values) -> Values:
    """Undoes the bfloat16 of training."""
    return values.float() if isinstance(values, Tensor) else values


def norm(vectors: Values) -> Values:
    """`[..., k]` -> `[..., 1]`. Never quite zero, so that it can be divided by and has a gradient."""
    return ((vectors * vectors).sum(-1)[..., None] + 1e-12) ** 0.5


def normalised(vectors: Values) -> Values:
    return vectors / norm(vectors)


def wrapped(angles: Values) -> Values:
    """Radians, brought into -pi to pi."""
    return angles - math.tau * (angles / math.tau).round()


def to_angles(xp: Namespace, directions: Values) -> Values:
    """Directions `[..., 3]` of any length, with z up, as yaw and pitch `[..., 2]` in radians."""
    x, y, z = directions[..., 0] + 1e-12, directions[..., 1], directions[..., 2]
    return xp.stack([xp.atan2(y, x), xp.atan(z / (x * x + y * y + 1e-12) ** 0.5)], -1)


def from_angles(xp: Namespace, angles: Values) -> Values:
    """The inverse of `to_angles`: unit directions."""
    cos, sin = xp.cos(angles), xp.sin(angles)
    return xp.stack([cos[..., 0] * cos[..., 1], sin[..., 0] * cos[..., 1], sin[..., 1]], -1)


def turned(xp: Namespace, vectors: Values, yaw: Values) -> Values:
    """Vectors `[batch, n, 3]`, turned about z by `yaw` `[batch, 1]`."""
    x, y, cos, sin = vectors[..., 0], vectors[..., 1], xp.cos(yaw), xp.sin(yaw)
    return xp.stack([cos * x - sin * y, sin * x + cos * y, vectors[..., 2]], -1)


def separation(xp: Namespace, a: Values, b: Values) -> Values:
    """Radians `[...]` between unit vectors `[..., 3]`."""
    return 2 * xp.atan(norm(a - b) / norm(a + b))[..., 0]


class Shift(nn.Module):
    """Adds a learned vector to each of a fixed number of tokens."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(0.3 * torch.randn(tokens, width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.bias.to(tokens.dtype)


def _chained(layers: list[Layer]) -> Layer:
    def run(values: Array) -> Array:
        for layer in layers:
            values = layer(values)
        return values

    return run


def _standardised(values: Array) -> Array:
    centred = values - values.sum(-1, keepdims=True) / values.shape[-1]
    return np.asarray(centred / np.sqrt((centred * centred).sum(-1, keepdims=True) / values.shape[-1] + 1e-5))


def softmax(values: Array) -> Array:
    weights = np.exp(values - values.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def numpy_layer(module: nn.Module) -> Layer:
    """What a torch layer does outside training, as a NumPy function with its own copy of the weights."""
    own = {name: value.detach().cpu().numpy().copy() for name, value in module.named_parameters(recurse=False)}
    match module:
        case nn.Sequential():
            return _chained([numpy_layer(child) for child in module if not isinstance(child, nn.Dropout)])
        case nn.Linear():
            weight, bias = own["weight"].T, own["bias"]
            return lambda x: (x.reshape(-1, x.shape[-1]) @ weight + bias).reshape(*x.shape[:-1], -1)
        case nn.LayerNorm():
            return lambda x: _standardised(x) * own["weight"] + own["bias"]
        case Shift():
            return lambda x: x + own["bias"]
        case nn.GELU():
            return lambda x: 0.5 * x * (1 + erf(x * 0.5**0.5))
        case nn.ReLU():
            return lambda x: np.maximum(x, 0)
        case nn.Sigmoid():
            return lambda x: expit(x)
        case nn.Softmax():
            return softmax
    raise TypeError(f"{type(module).__name__} has no NumPy form")
