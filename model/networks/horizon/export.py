"""`horizon` as one ONNX graph, from raw samples to the forecast. `docs/horizon.md` says how to feed it."""

from pathlib import Path

import torch
from torch import Tensor, nn

from scanpath3d.model.inference.export import write_onnx
from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.adapt import Correction
from scanpath3d.model.networks.horizon.arrays import constant, norm
from scanpath3d.model.networks.horizon.forecast import rays_at
from scanpath3d.model.networks.horizon.network import HorizonNetwork
from scanpath3d.model.networks.horizon.saved import load_horizon
from scanpath3d.model.networks.network import Batch


def _history(time_s: Tensor, pose: Tensor, direction: Tensor, distance_m: Tensor, level: Tensor) -> Tensor:
    """`Stream.history` at the last sample, but with positions as they are, in operations that ONNX has."""
    valid = norm(direction)[:, 0] > 1e-5
    numbers = torch.arange(time_s.shape[0])
    first_s = torch.where(valid, time_s, time_s[-1]).amin(0)
    lags_s = torch.minimum(constant(torch, stream.LAGS_S, time_s), time_s[-1] - first_s)
    moments_s = torch.maximum(time_s[-1] - lags_s, first_s)

    def rows_at(samples: Tensor) -> Tensor:
        seen = torch.where(valid & (numbers <= samples[:, None]), numbers, 0).amax(1)
        now_s = time_s[samples]
        period_s = torch.where(now_s > first_s, now_s - time_s[(samples - 1).clamp(min=0)], stream.FIRST_PERIOD_S)
        gaze = stream.gaze_columns(torch, direction[seen], distance_m[seen], level)
        head = stream.head_columns(torch, pose[samples], level)
        return torch.cat([gaze, head, torch.stack([now_s - time_s[seen], period_s], -1)], -1)

    before = (time_s <= moments_s[:, None]).sum(1) - 1
    after = torch.minimum(before + 1, numbers[-1])
    weight = (moments_s - time_s[before]) / (time_s[after] - time_s[before]).clamp(min=1e-9)
    earlier = rows_at(before)
    return torch.cat([earlier + weight[:, None] * (rows_at(after) - earlier), lags_s[:, None]], -1)[None]


class _Graph(nn.Module):
    """It keeps no state, so it cannot score itself: it gives the network's own forecast and cone."""

    def __init__(self, network: HorizonNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Batch) -> Batch:
        level = stream.level_axes(torch, inputs["up"])
        history = _history(inputs["time_s"], inputs["pose"], inputs["direction"], inputs["distance_m"], level)
        now = history[:, 0]
        is_position = torch.zeros(history.shape[-1])
        is_position[stream.POSITION] = 1
        knots = self.network(history - now * is_position)
        rays = rays_at(torch, knots, now, Correction(1.0, 0.0), inputs["ahead_s"], level)
        return {f"ahead_{name}": values[0] for name, values in vars(rays).items()}


def export_horizon(folder: Path, file: Path) -> None:
    model = load_horizon(folder)
    network = HorizonNetwork(model.spec)
    network.take_weights(model)
    example = {
        "time_s": torch.linspace(-1, 0, 5),
        "pose": torch.ones(5, 7),
        "direction": torch.ones(5, 3),
        "distance_m": torch.ones(5),
        "up": torch.ones(3),
        "ahead_s": torch.ones(2),
    }
    samples = {0: torch.export.Dim("samples")}
    times = {0: torch.export.Dim("times")}
    shapes = (samples, samples, samples, samples, None, times)
    write_onnx(_Graph(network), example, model.metadata, file, shapes)
