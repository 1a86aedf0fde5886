"""What training and forecasting ask of every network."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from scanpath3d.model.networks.spec import Sizes, Spec
from scanpath3d.pipeline.features.cache import PATCHES
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.windows.tracks import Windows

Batch = dict[str, Tensor]  # inputs by name; `docs/export.md` gives their shapes, units and frame


class Trainable(nn.Module):
    """What the training loop asks of a network, whatever it forecasts."""

    max_gradient_norm: float | None = None
    betas = (0.9, 0.999)  # of AdamW
    piece: int | None = None  # on a CPU, each core takes this many examples at a time
    takes_bfloat16 = False  # whether it is large enough to train faster in bfloat16
    validates_first_weights = False  # whether they compete for best too, as epoch 0

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        raise NotImplementedError

    def augment(self, batch: Batch, truth: Tensor) -> tuple[Batch, Tensor]:
        """Vary a training batch at random. Torch's generator has been seeded for the step."""
        return batch, truth

    def optimizers(self, spec: Spec, hardware: Hardware) -> list[torch.optim.Optimizer]:
        """Each with its full learning rate, of which `rate` gives the share to use."""
        adamw = torch.optim.AdamW(
            self.parameters(), spec.learning_rate, self.betas, weight_decay=spec.weight_decay, fused=True
        )
        return [adamw]

    def batch_size(self, stated: int, examples: int) -> int:
        return stated

    def rate(self, progress: float) -> float:
        """The share of the learning rate to use, from progress 0 to 1."""
        return 1.0


class Network(Trainable):
    """Forecasts fixations. `docs/your-network.md` shows how to write one.

    `forward` maps a batch to at least `path`: `[batch, future, 4]` x, y, z in metres in the canonical frame, and
    duration in seconds. In 2D, it is u, v and duration.
    """

    inputs: tuple[str, ...] = ("fixations",)  # the names that it reads from a batch
    past_fixations: int | None = None  # how many it reads; by default, the window's observed ones
    samples = 0  # how many raw gaze samples it reads
    calibrated = False  # whether `calibrate` is called. It is then validated on overlapping windows, which are more

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes

    @property
    def lags(self) -> Array:
        """The past fixations that it reads, counted back from the last one, oldest first."""
        return np.arange(self.past_fixations or self.sizes.observed)[::-1]

    @property
    def trains_on_samples(self) -> bool:
        """Whether its training windows must come with their raw samples."""
        return self.samples > 0

    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of one window, for every input that a network can name."""
        past, samples, sizes = len(self.lags), self.samples, self.sizes
        return {
            "fixations": (past, 4),
            "poses": (past, 7),
            "ages": (past,),
            "mask": (past,),
            "samples": (samples, 3),
            "sample_poses": (samples, 7),
            "sample_ages": (samples,),
            "sample_mask": (samples,),
            "up": (3,),
            "globals": (sizes.observed - 1, sizes.features),
            "patches": (PATCHES, sizes.features),
            "patch_rays": (PATCHES, 3),
            "uniform": (sizes.future, 2),
            "normal": (sizes.future, 4),
        }

    def example_batch(self, count: int) -> Batch:
        """Its inputs for `count` windows, filled with ones."""
        shapes = self.input_shapes()
        return {
            name: torch.ones(count, *shapes[name], dtype=torch.bool if name.endswith("mask") else torch.float32)
            for name in self.inputs
        }

    def training_windows(self, windows: Windows, rule: Rule, stride: int) -> Windows:
        """The windows to train on, given those of the training split and the rule and stride that made them."""
        return windows

    def training_lags(self, random: np.random.Generator) -> Array:
        """The `lags` to read in one training step."""
        return self.lags

    def prepare(self, truths: Iterable[Tensor]) -> None:
        """Take any normalisation from the training targets `[n, future, 4]`, before the first step."""

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        """By default, the mean distance in metres plus the mean error of the durations in seconds."""
        miss: Tensor = self(batch)["path"] - truth
        distance: Tensor = miss[..., :-1].norm(dim=-1)
        return distance.mean() + miss[..., -1].abs().mean()

    def calibrate(self, outputs: dict[str, Array], truth: Array) -> None:
        """Adjust to the validation windows after the last step, given its own outputs for them."""


def float32_only(tensor: Tensor) -> AbstractContextManager[object]:
    """Within the block, products on the tensor's device stay in float32: bfloat16 has steps of 1 cm at 2 m."""
    device = tensor.device.type
    return torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext()


def sinusoid(positions: Tensor, width: int) -> Tensor:
    """`[...]` -> `[..., width]`: the transformer's position code, sine on even channels and cosine on odd."""
    channels = torch.arange(width, device=positions.device)
    angles = positions[..., None] / 10_000 ** (2 * (channels // 2) / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())
