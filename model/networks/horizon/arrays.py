"""Arithmetic that is written once and runs on NumPy arrays and on torch tensors.

Training and the ONNX export need torch. A live forecast is a few hundred tiny operations, which NumPy does in half
of torch's time. Functions that take `xp` get either module, and use only what the two spell alike.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from scanpath3d.pipeline.geometry import Array

Values = Any  # a NumPy array or a tensor
Namespace = Any  # the module numpy or torch
Layer = Callable[[Values], Values]


def constant(xp: Namespace, values: Array, like: Values) -> Values:
    return xp.asarray(values, dtype=like.dtype, device=like.device)


def float32(values: Values) -> Values:
    """Undoes the bfloat16 of training."""
    return values if isinstance(values, np.ndarray) else values.float()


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
    cos = xp.cos(angles)
    sin = xp.sin(angles)
    return xp.stack([cos[..., 0] * cos[..., 1], sin[..., 0] * cos[..., 1], sin[..., 1]], -1)


def turned(xp: Namespace, vectors: Values, yaw: Values) -> Values:
    """Vectors `[batch, n, 3]`, turned about z by `yaw` `[batch, 1]`."""
    x, y = vectors[..., 0], vectors[..., 1]
    cos = xp.cos(yaw)
    sin = xp.sin(yaw)
    return xp.stack([cos * x - sin * y, sin * x + cos * y, vectors[..., 2]], -1)


def separation(xp: Namespace, a: Values, b: Values) -> Values:
    """Radians `[...]` between unit vectors `[..., 3]`."""
    return 2 * xp.atan(norm(a - b) / norm(a + b))[..., 0]


def softmax(values: Array) -> Array:
    weights = np.exp(values - values.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))
