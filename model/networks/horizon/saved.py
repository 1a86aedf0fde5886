"""A saved `horizon` model, ready to forecast. It runs in NumPy, so that using it loads no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import erf, expit

from scanpath3d.model.networks.horizon.arrays import Layer, softmax
from scanpath3d.model.networks.horizon.spec import HorizonSpec
from scanpath3d.model.weights import Metadata, read_metadata, read_weights
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array


@dataclass(frozen=True)
class HorizonModel:
    metadata: Metadata
    spec: HorizonSpec
    weights: dict[str, Array]  # `HorizonNetwork`'s state, in float32
    layers: dict[str, Layer]


def _chained(*layers: Layer) -> Layer:
    def run(values: Array) -> Array:
        for layer in layers:
            values = layer(values)
        return values

    return run


def _standardised(values: Array) -> Array:
    width = values.shape[-1]
    centred = values - values.sum(-1, keepdims=True) / width
    variance = (centred * centred).sum(-1, keepdims=True) / width
    return np.asarray(centred / np.sqrt(variance + 1e-5))


def _gelu(values: Array) -> Array:
    return np.asarray(0.5 * values * (1 + erf(values * 0.5**0.5)))


def _numpy_layers(weights: Mapping[str, Array], blocks: int) -> dict[str, Layer]:
    """What each of `HorizonNetwork`'s layers does outside training."""

    def linear(name: str) -> Layer:
        weight = weights[f"layers.{name}.weight"].T
        bias = weights[f"layers.{name}.bias"]
        return lambda x: (x.reshape(-1, x.shape[-1]) @ weight + bias).reshape(*x.shape[:-1], -1)

    def layer_norm(name: str) -> Layer:
        weight = weights[f"layers.{name}.weight"]
        bias = weights[f"layers.{name}.bias"]
        return lambda x: _standardised(x) * weight + bias

    shift = weights["layers.places.1.bias"]
    layers = {name: linear(name) for name in ("motion", "answer", "returns", "outputs", "mixture")}
    layers["places"] = _chained(linear("places.0"), lambda x: np.maximum(x + shift, 0), linear("places.3"))
    layers["ask"] = _chained(layer_norm("ask.0"), linear("ask.1"))
    for name in (f"block{number}" for number in range(blocks)):
        layers[name] = _chained(layer_norm(f"{name}.0"), linear(f"{name}.1"), _gelu, linear(f"{name}.4"))
    return layers | {"norm": layer_norm("norm"), "softmax": softmax, "sigmoid": expit}


def forecasts_by_time(model: str | Path) -> bool:
    return isinstance(read_metadata(model).spec, HorizonSpec)


def load_horizon(model: str | Path) -> HorizonModel:
    """From a model folder, its weights file, or the name `pretrained`."""
    metadata, stored = read_weights(model, Metadata)
    if not isinstance(metadata.spec, HorizonSpec):
        raise UserError(f'{model} forecasts fixations, not by time. Use a horizon model, such as "pretrained".')
    weights = {name: array.astype(np.float32) for name, array in stored.items()}
    return HorizonModel(metadata, metadata.spec, weights, _numpy_layers(weights, metadata.spec.blocks))
