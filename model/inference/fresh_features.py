"""Image features made on demand, for forecasts that have no store behind them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from scanpath3d.pipeline.features.encoder import Encoder
from scanpath3d.pipeline.geometry import Array


@dataclass(eq=False)
class Frame:
    pixels: Callable[[], Array]  # gives upright uint8 [224, 224, 3]
    features: tuple[Array, Array] | None = None  # global and patches, once encoded


@dataclass(frozen=True)
class FreshFeatures:
    """Encodes each frame the first time that a fixation asks for it."""

    encoder: Encoder
    frames: Mapping[int, Frame]  # by the fixation's index

    def _features(self, index: Array) -> list[tuple[Array, Array]]:
        """For each fixation of `index`, flattened."""
        frames = [self.frames[fixation] for fixation in index.ravel().tolist()]
        new = [frame for frame in dict.fromkeys(frames) if frame.features is None]
        if new:
            encoded = self.encoder(np.stack([frame.pixels() for frame in new]))
            for frame, global_feature, patches in zip(new, *encoded, strict=True):
                frame.features = global_feature, patches
        return [frame.features for frame in frames if frame.features]

    def globals(self, index: Array) -> Tensor:
        stacked = np.stack([global_feature for global_feature, _ in self._features(index)])
        return torch.from_numpy(stacked.reshape(*index.shape, -1))

    def patches(self, index: Array) -> Tensor:
        return torch.from_numpy(np.stack([patches for _, patches in self._features(index)]))
