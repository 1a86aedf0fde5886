"""A split's windows with their image features, as training reads them."""

from dataclasses import dataclass

import torch

from scanpath3d.model.batches import CachedFeatures, make_truth
from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.saved import Model
from scanpath3d.model.specs import Spec
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import length
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.windows.load import load_split
from scanpath3d.pipeline.windows.tracks import Windows


@dataclass(frozen=True)
class Examples:
    windows: Windows
    features: CachedFeatures | None

    def overlapping(self) -> "Examples":
        """Up to 2,000 windows of the same sequences, from any start: whole windows are too few to calibrate on."""
        windows = self.windows.every_start()
        if self.features:
            windows = windows.keeping(self.features.have_frame()[windows.last])
        return Examples(windows.keeping(slice(None, None, len(windows) // 2000 + 1)), self.features)


def load_examples(plan: Plan, split: str, spec: Spec, device: torch.device) -> Examples:
    windows = load_split(plan, split, with_samples=spec.network == "lookahead")
    if spec.space == "2d":
        windows = windows.keeping(windows.in_view())
        if not len(windows):
            raise UserError(f"no {split} window stays inside the image, as a 2D model needs. Add sequences.")
    seeing = spec.vision != "none"
    return Examples(windows, CachedFeatures(plan.store, windows.names, windows.tracks, device) if seeing else None)


def mean_error(model: Model, examples: Examples) -> float:
    """EUC: metres, or image lengths in 2D."""
    tracks, last = examples.windows.tracks, examples.windows.last
    difference = forecast(model, tracks, last, examples.features)["path"] - make_truth(model, tracks, last).numpy()
    return float(length(difference[..., :-1]).mean())
