"""Run a model over windows."""

import numpy as np
import torch

from model.batches import ImageFeatures, make_batch, to_device
from model.network import Batch
from model.saved import Model
from pipeline.geometry import Array
from pipeline.streams import chunks
from pipeline.tracks import Tracks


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
