"""The windows as a torch Dataset, for other people's models."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.model.batches import CachedFeatures
from scanpath3d.pipeline.engine.readiness import require
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.recordings.splits import SPLITS
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.settings import load_settings
from scanpath3d.pipeline.windows.load import load_split
from scanpath3d.pipeline.windows.stage import WINDOWS


def _plan_of_fold(plan: Experiment, split: str, fold: int | None) -> Experiment:
    if split not in SPLITS:
        raise UserError(f"WindowDataset: there is no split {split!r}. Choose from {', '.join(SPLITS)}.")
    if not plan.pools_folds and fold is not None:
        raise UserError("WindowDataset: `fold` needs split.folds in the settings.")
    if not plan.pools_folds or (fold is None and split == "test"):
        return plan
    if fold is None or not 1 <= fold <= len(plan.folds):
        raise UserError(f"WindowDataset: each fold has its own splits. Pass `fold`, from 1 to {len(plan.folds)}.")
    return plan.folds[fold - 1]


class WindowDataset(Dataset[dict[str, Any]]):
    """The `split` of the store that `settings` describes. `docs/your-model.md` lists an item's keys."""

    def __init__(
        self, settings: str | Path | None, split: str, features: bool = False, fold: int | None = None
    ) -> None:
        """`fold` counts from 1. Without it, a cross-validation gives only the pooled test windows."""
        plan = Experiment(load_settings(settings, {"features": {"always": True}} if features else {}))
        plan.check()
        if features and not plan.selection.has_video:
            raise UserError("WindowDataset: these recordings have no video, so no features. Pass features=False.")
        require(plan, [RECORDINGS, FIXATIONS, WINDOWS], "WindowDataset", WINDOWS.name)
        if features:
            reader = "WindowDataset (set features.always = true, unless a model needs video)"
            require(plan, [FEATURES], reader, FEATURES.name)
        self.windows = load_split(_plan_of_fold(plan, split, fold), split)
        self._features = CachedFeatures(plan.store, self.windows.names, self.windows.tracks) if features else None

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        windows, last = self.windows, self.windows.last[[index]]
        lags = np.arange(windows.observed)[::-1]
        seen = windows.tracks.observe(last, lags) | {"future": windows.tracks.future(last, windows.future)}
        item = {name: torch.from_numpy(seen[name][0]).float() for name in ("fixations", "poses", "up", "future")}
        if self._features:
            item["globals"] = self._features.globals(last[:, None] - lags)[0].float()
            item["patches"] = self._features.patches(last)[0].float()
        return item | dict(windows.keys.iloc[index]) | {"time_ns": int(windows.tracks.last_ns[last[0]])}
