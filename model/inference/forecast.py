"""Run a model over windows."""

import numpy as np
import torch

from scanpath3d.model.batches import ImageFeatures, make_batch, to_device
from scanpath3d.model.networks.network import Batch
from scanpath3d.model.saved import Model
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.tracks import Tracks


def run_network(model: Model, batch: Batch) -> dict[str, Array]:
    """Always in float32: bfloat16 has steps of 1 cm at 2 m."""
    with torch.inference_mode():
        outputs = model.network(to_device(batch, next(model.network.parameters()).device))
    return {name: values.cpu().double().numpy() for name, values in outputs.items()}


def joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def forecast(model: Model, tracks: Tracks, last: Array, features: ImageFeatures | None) -> dict[str, Array]:
    """The network's outputs `[windows, ...]`, in each window's canonical frame."""
    model.network.eval()
    size = 32 if features else 64
    return joined(
        [run_network(model, make_batch(model, tracks, last[rows], features)) for rows in chunks(len(last), size)]
    )
