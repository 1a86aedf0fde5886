"""The layers in torch, for training and export."""

import numpy as np
import torch
from torch import Tensor, nn

from scanpath3d.model.networks.dropout import Dropout
from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import Layer
from scanpath3d.model.networks.horizon.describe import describe
from scanpath3d.model.networks.horizon.knots import (
    COMPONENT_OUTPUTS,
    COMPONENTS,
    FIXED_OUTPUTS,
    KNOTS_S,
    PLACE_WIDTH,
    READS,
    RETURNS,
    Knots,
    forecast_knots,
)
from scanpath3d.model.networks.horizon.saved import HorizonModel
from scanpath3d.model.networks.horizon.spec import HorizonSpec


class Shift(nn.Module):
    """Adds a learned vector to each of a fixed number of tokens."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(0.3 * torch.randn(tokens, width))

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.bias.to(tokens.dtype)


def _quiet(inputs: int, outputs: int) -> nn.Linear:
    """Starts near zero, so that an untrained network about holds gaze."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight *= 0.1
        layer.bias.zero_()
    return layer


class HorizonNetwork(nn.Module):
    """Holds the layers that `forecast_knots` and `mixture` run. `saved.py` has their NumPy forms."""

    def __init__(self, spec: HorizonSpec) -> None:
        super().__init__()
        width = spec.width
        seen = describe(np, np.ones((1, len(stream.LAGS_S), stream.COLUMNS + 1)))
        _, places, place_features = seen.places.shape
        layers = {
            "motion": nn.Linear(seen.motion.shape[1], width),
            "places": nn.Sequential(
                nn.Linear(place_features, PLACE_WIDTH),
                Shift(places, PLACE_WIDTH),
                nn.ReLU(),
                nn.Linear(PLACE_WIDTH, PLACE_WIDTH),
            ),
            "ask": nn.Sequential(nn.LayerNorm(width), nn.Linear(width, READS * PLACE_WIDTH)),
            "answer": nn.Linear(READS * (PLACE_WIDTH + 2), width),
            "norm": nn.LayerNorm(width),
            "returns": nn.Linear(width, RETURNS * PLACE_WIDTH),
            "outputs": _quiet(width, len(KNOTS_S) * (FIXED_OUTPUTS + RETURNS + seen.trends.shape[1])),
            "mixture": _quiet(width, len(KNOTS_S) * COMPONENTS * COMPONENT_OUTPUTS),
            "softmax": nn.Softmax(-1),
            "sigmoid": nn.Sigmoid(),
        }
        for block in range(spec.blocks):
            layers[f"block{block}"] = nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), Dropout(spec.dropout), nn.Linear(width, width)
            )
        self.layers = nn.ModuleDict(layers)

    def torch_layers(self) -> dict[str, Layer]:
        return dict(self.layers.items())

    def take_weights(self, model: HorizonModel) -> None:
        self.load_state_dict({name: torch.from_numpy(array) for name, array in model.weights.items()})

    def forward(self, history: Tensor) -> Knots:
        return forecast_knots(torch, self.torch_layers(), history)
