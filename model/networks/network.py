"""What training and forecasting ask of every network."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from scanpath3d.pipeline.geometry import Array

Batch = dict[str, Tensor]  # inputs by name; `docs/export.md` gives their shapes, units and frame


@dataclass(frozen=True)
class Sizes:
    observed: int
    future: int
    features: int = 0  # the image encoder's width


class Network(nn.Module):
    """`forward` maps a batch to at least `path`: `[batch, future, 4]` x, y, z, duration, or u, v, duration in 2D."""

    inputs: tuple[str, ...]  # the names that it reads from a batch
    lags: Array  # the past fixations that it reads, counted back from the last one, oldest first
    samples = 0  # how many raw gaze samples it reads
    max_gradient_norm: float | None = None
    betas = (0.9, 0.999)  # of AdamW
    piece: int | None = None  # on a processor, each core takes this many windows at a time; half, if cores would idle
    takes_bfloat16 = False  # whether it is large enough to train faster in bfloat16

    def prepare(self, truths: Iterable[Tensor]) -> None:
        """Take any normalisation from the training targets, before the first step."""

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        raise NotImplementedError

    def training_lags(self, random: np.random.Generator) -> Array:
        """The `lags` to read in one training step."""
        return self.lags

    def batch_size(self, stated: int, windows: int) -> int:
        return stated

    def rate(self, progress: float) -> float:
        """The share of the learning rate to use, from progress 0 to 1."""
        return 1.0


dropout_generator = ContextVar[torch.Generator | None]("dropout_generator", default=None)  # a thread's own, if any


class Dropout(nn.Dropout):
    """Dropout that draws four elements from each random number: on a processor, the draws are most of its cost."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0 or input.device.type != "cpu":
            return super().forward(input)
        words = torch.empty((input.numel() + 3) // 4, dtype=torch.int64)
        words.random_(-(2**63), None, generator=dropout_generator.get())
        kept = words.view(torch.int16)[: input.numel()].view(input.shape) >= round(self.p * 2**16) - 2**15
        return input * kept.to(input.dtype).mul_(1 / (1 - self.p))


def sinusoid(positions: Tensor, width: int) -> Tensor:
    """`[...]` -> `[..., width]`: the transformer's position code, sine on even channels and cosine on odd."""
    channels = torch.arange(width, device=positions.device)
    angles = positions[..., None] / 10_000 ** (2 * (channels // 2) / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())
