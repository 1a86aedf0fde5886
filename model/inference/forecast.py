"""Run a model over windows."""

from pathlib import Path

import pandas as pd
import torch

from scanpath3d.model.batches import CachedFeatures, ImageFeatures, make_batch, to_device
from scanpath3d.model.inference.forecast_table import to_table
from scanpath3d.model.inference.outputs import joined, require_finite
from scanpath3d.model.networks.network import Batch
from scanpath3d.model.saved import Model, load_with_spec
from scanpath3d.model.stage import TrainingPlan
from scanpath3d.pipeline.features.hardware import take_hardware
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.tracks import Tracks, Windows


def run_network(model: Model, batch: Batch) -> dict[str, Array]:
    """Always in float32: bfloat16 has steps of 1 cm at 2 m."""
    device = next(model.network.parameters()).device
    with torch.inference_mode():
        outputs = model.network(to_device(batch, device))
    arrays = {name: values.cpu().double().numpy() for name, values in outputs.items()}
    require_finite(arrays)
    return arrays


def forecast(model: Model, tracks: Tracks, last: Array, features: ImageFeatures | None) -> dict[str, Array]:
    """The network's outputs `[windows, ...]`, in each window's canonical frame."""
    model.network.eval()
    size = 32 if features else 64
    batches = (make_batch(model, tracks, last[rows], features) for rows in chunks(len(last), size))
    return joined([run_network(model, batch) for batch in batches])


def forecast_run(plan: TrainingPlan, method: str, folder: Path, windows: Windows) -> pd.DataFrame:
    """The table of forecasts that one trained run of a method makes for windows of the store, with its `seed`."""
    model = load_with_spec(folder, plan.specs[method])
    model.network.to(take_hardware(plan.settings.compute).device)
    features = CachedFeatures(plan.store, windows.names, windows.tracks) if model.metadata.encoder else None
    outputs = forecast(model, windows.tracks, windows.last, features)
    keys = windows.keys.assign(seed=model.metadata.seed)
    return to_table(keys, windows.tracks.poses[windows.last], outputs)
