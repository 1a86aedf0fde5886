"""A split's windows with their image features, as training reads them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scanpath3d.model.batches import CachedFeatures, make_batch, make_truth
from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.inference.outputs import NotFiniteError
from scanpath3d.model.networks.network import Batch, Network
from scanpath3d.model.networks.spec import WindowSpec
from scanpath3d.model.saved import Model
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array, length
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.load import load_split, rule_of
from scanpath3d.pipeline.windows.tracks import Windows

_MOST_OVERLAPPING = 2000


@dataclass(frozen=True)
class Examples:
    windows: Windows
    features: CachedFeatures | None

    def overlapping(self) -> "Examples":
        """Up to 2,000 windows of the same sequences, from any start: disjoint windows are too few to calibrate on."""
        windows = self.windows.every_start()
        if self.features:
            windows = windows.keeping(self.features.have_frame()[windows.last])
        stride = len(windows) // _MOST_OVERLAPPING + 1
        return Examples(windows.keeping(slice(None, None, stride)), self.features)

    def forecasts(self, model: Model) -> dict[str, Array]:
        return forecast(model, self.windows.tracks, self.windows.last, self.features)


def load_examples(plan: Plan, split: str, spec: WindowSpec, network: Network, device: torch.device) -> Examples:
    """The windows that this network is to be trained or validated on."""
    windows = load_split(plan, split, with_samples=network.trains_on_samples)
    if split == "train":
        windows = network.training_windows(windows, rule_of(plan), plan.settings.windows.train_stride)
    if spec.space == "2d":
        windows = windows.keeping(windows.in_view())
        if not len(windows):
            raise UserError(f"no {split} window stays inside the image, as a 2D model needs. Add sequences.")
    features = None if spec.vision == "none" else CachedFeatures(plan.store, windows.names, windows.tracks, device)
    examples = Examples(windows, features)
    return examples.overlapping() if split == "val" and network.calibrated else examples


def mean_error(model: Model, examples: Examples) -> float:
    """EUC: metres, or image lengths in 2D."""
    truth = make_truth(model, examples.windows.tracks, examples.windows.last).numpy()
    miss = examples.forecasts(model)["path"] - truth
    return float(length(miss[..., :-1]).mean())


@dataclass(frozen=True)
class WindowData:
    """Windows as the `TrainingData` of a model."""

    model: Model
    train: Examples
    val: Examples
    error_name = "val_euc"

    def __len__(self) -> int:
        return len(self.train.windows)

    def batches(self, size: int, epoch: int, skip: int) -> Iterator[tuple[Batch, Tensor]]:
        model, tracks = self.model, self.train.windows.tracks
        seed = model.metadata.seed
        order = np.random.default_rng([seed, epoch]).permutation(self.train.windows.last)
        for rows in list(chunks(len(order), size))[skip:]:
            lags = model.network.training_lags(np.random.default_rng([seed, epoch, rows.stop]))
            last = order[rows]
            yield make_batch(model, tracks, last, self.train.features, lags), make_truth(model, tracks, last)

    def validation_error(self) -> float:
        try:
            return mean_error(self.model, self.val)
        except NotFiniteError:
            return math.nan
