"""A point process: mixtures over the next fixation's duration and position."""

import math
from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, softplus

from scanpath3d.model.networks.network import Batch, Network, float32_only
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.model.networks.tppgaze.spec import TppGazeSpec
from scanpath3d.pipeline.camera import GRID
from scanpath3d.pipeline.features.cache import PATCHES

WIDTH = 256
_DURATION_COMPONENTS = 4
_POSITION_COMPONENTS = 16


class Readout(nn.Module):
    """A 16 x 16 feature map `[batch, 256, channels]` -> one image vector `[batch, 256]`."""

    coordinates: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        side = torch.linspace(-1, 1, GRID)
        grid = torch.cartesian_prod(side, side)  # row, column
        radius = (grid - 0.5).norm(dim=1, keepdim=True)
        self.register_buffer("coordinates", torch.cat([grid, radius], 1), persistent=False)
        widths = [channels + 3, 8, 16, 1]
        self.convolutions = nn.ModuleList(nn.Linear(before, after, bias=False) for before, after in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in widths[1:])
        self.out = nn.Linear(PATCHES, WIDTH)

    def forward(self, patches: Tensor) -> Tensor:
        coordinates = self.coordinates.to(patches.dtype).expand(patches.shape[0], -1, -1)
        cells = torch.cat([patches, coordinates], dim=2).flatten(0, 1)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            cells = softplus(norm(convolution(cells)))
        return gelu(self.out(cells.view(-1, PATCHES)))


class Mixture(nn.Linear):
    """Axis-aligned Gaussians over `dimensions` values, from a `[..., 512]` state."""

    def __init__(self, components: int, dimensions: int, bounded: bool = False) -> None:
        super().__init__(2 * WIDTH, components * (2 * dimensions + 1))
        self.shape = components, dimensions
        self.bounded = bounded

    def _parameters_of(self, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        size = self.shape[0] * self.shape[1]
        with float32_only(state):
            means, log_scales, logits = self(state.float()).split([size, size, self.shape[0]], dim=-1)
        log_scales = log_scales + (log_scales.clamp(-5, 3) - log_scales).detach()  # the gradient ignores the clamp
        means = means.tanh() if self.bounded else means
        return means.unflatten(-1, self.shape), log_scales.unflatten(-1, self.shape), logits.log_softmax(-1)

    def log_density(self, state: Tensor, value: Tensor) -> Tensor:
        means, log_scales, log_weights = self._parameters_of(state)
        scaled = (value[..., None, :] - means) / log_scales.exp()
        log_densities = -(scaled**2 / 2 + log_scales + math.log(math.tau) / 2).sum(-1)
        return (log_weights + log_densities).logsumexp(-1)

    def draw(self, state: Tensor, uniform: Tensor, normal: Tensor, temperature: float = 1.0) -> Tensor:
        """`[batch, dimensions]`, from noise `[batch, 1]` and `[batch, dimensions]`."""
        means, log_scales, log_weights = self._parameters_of(state)
        component = (log_weights.exp().cumsum(-1)[:, :-1] < uniform).sum(-1)
        draws = means + (log_scales * temperature).exp() * normal[:, None]
        return draws.gather(1, component[:, None, None].expand(-1, 1, self.shape[1]))[:, 0]


class GruHistory(nn.GRU):
    def forward(self, events: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(events)[0]


class TppGaze(Network):
    """An event is (log duration, position), standardised. Randomness comes in with the batch, so forecasts repeat."""

    inputs = ("fixations", "patches", "uniform", "normal")
    max_gradient_norm = 5.0
    takes_bfloat16 = True
    mean: Tensor
    deviation: Tensor

    def __init__(self, spec: TppGazeSpec, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.spec = spec
        dimensions = 3 if spec.space == "3d" else 2
        self.image = Readout(sizes.features)
        self.history: nn.Module = GruHistory(1 + dimensions, WIDTH, batch_first=True)
        self.duration = Mixture(_DURATION_COMPONENTS, 1)
        self.position = Mixture(_POSITION_COMPONENTS, dimensions, bounded=spec.space == "2d")
        self.register_buffer("mean", torch.full((1 + dimensions,), 0.5))  # in 2D, the image spans -1 to 1
        self.register_buffer("deviation", torch.full((1 + dimensions,), 0.5))

    @staticmethod
    def _raw_events(fixations: Tensor) -> Tensor:
        return torch.cat([(fixations[..., -1:] + 1e-8).log(), fixations[..., :-1]], dim=-1)

    def prepare(self, truths: Iterable[Tensor]) -> None:
        events = self._raw_events(torch.cat(list(truths))).flatten(0, 1)
        fitted = slice(None) if self.spec.space == "3d" else slice(1)
        self.mean[fitted] = events.mean(0)[fitted]
        self.deviation[fitted] = events.std(0)[fitted].clamp(min=1e-3)

    def events(self, fixations: Tensor) -> Tensor:
        return (self._raw_events(fixations) - self.mean) / self.deviation

    def states(self, batch: Batch, truth: Tensor) -> Tensor:
        """`[batch, future, 512]`, teacher-forced: each step's state has seen the fixations before it, and no more."""
        events = self.events(torch.cat([batch["fixations"], truth[:, :-1]], dim=1))
        history = self.history(events)[:, -self.sizes.future :]
        image = self.image(batch["patches"])
        return torch.cat([history, image[:, None].expand_as(history)], dim=-1)

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        states = self.states(batch, truth)
        events = self.events(truth)
        of_durations = self.duration.log_density(states, events[..., :1])
        of_positions = self.position.log_density(states, events[..., 1:])
        return -(of_durations + of_positions).mean()

    def forward(self, batch: Batch) -> Batch:
        events = self.events(batch["fixations"])
        image = self.image(batch["patches"])
        for step in range(self.sizes.future):
            state = torch.cat([self.history(events)[:, -1], image], dim=-1)
            uniform = batch["uniform"][:, step]
            normal = batch["normal"][:, step, : events.shape[2]]
            duration = self.duration.draw(state, uniform[:, :1], normal[:, :1])
            position = self.position.draw(state, uniform[:, 1:], normal[:, 1:], self.spec.temperature)
            event = torch.cat([duration, position], dim=-1)
            events = torch.cat([events, event[:, None]], dim=1)
        raw = events[:, -self.sizes.future :] * self.deviation + self.mean
        positions = raw[..., 1:].clamp(0, 1) if self.spec.space == "2d" else raw[..., 1:]
        return {"path": torch.cat([positions, raw[..., :1].exp()], dim=-1)}
