"""A split's windows with their image features, as training reads them."""

from dataclasses import dataclass

import torch

from model.batches import CachedFeatures, make_truth
from model.forecast import forecast
from model.saved import Model
from model.specs import Spec
from pipeline.errors import UserError
from pipeline.geometry import length
from pipeline.plan import Corpus
from pipeline.settings import Settings
from pipeline.store import Store
from pipeline.stored_windows import load_split
from pipeline.tracks import Windows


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


def load_examples(settings: Settings, corpus: Corpus, split: str, spec: Spec, device: torch.device) -> Examples:
    windows = load_split(settings, corpus, split, with_samples=spec.network == "lookahead")
    if spec.space == "2d":
        windows = windows.keeping(windows.in_view())
        if not len(windows):
            raise UserError(f"no {split} window stays inside the image, as a 2D model needs. Add sequences.")
    seeing = spec.vision != "none"
    return Examples(
        windows, CachedFeatures(Store(settings.store), windows.names, windows.tracks, device) if seeing else None
    )


def mean_error(model: Model, examples: Examples) -> float:
    """EUC: metres, or image lengths in 2D."""
    tracks, last = examples.windows.tracks, examples.windows.last
    difference = forecast(model, tracks, last, examples.features)["path"] - make_truth(model, tracks, last).numpy()
    return float(length(difference[..., :-1]).mean())
