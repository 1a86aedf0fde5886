"""The training loop, with its checkpoints."""

import contextlib
import pickle
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from scanpath3d.model.batches import make_batch, make_truth, to_device
from scanpath3d.model.networks.network import Batch
from scanpath3d.model.saved import Model
from scanpath3d.model.training.examples import Examples, mean_error
from scanpath3d.model.training.gradients import backward
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.streams import ahead, chunks

CHECKPOINT_EVERY_S = 30.0


@dataclass
class Progress:
    step: int = 0
    loss_sum: float = 0.0  # over the steps of this epoch
    curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


def _batches(model: Model, examples: Examples, size: int, epoch: int, skip: int) -> Iterator[tuple[Batch, Tensor]]:
    tracks = examples.windows.tracks
    order = np.random.default_rng([model.card.seed, epoch]).permutation(examples.windows.last)
    for rows in list(chunks(len(order), size))[skip:]:
        lags = model.network.training_lags(np.random.default_rng([model.card.seed, epoch, rows.stop]))
        yield make_batch(model, tracks, order[rows], examples.features, lags), make_truth(model, tracks, order[rows])


def _moved(batches: Iterator[tuple[Batch, Tensor]], device: torch.device) -> Iterator[tuple[Batch, Tensor]]:
    return ((to_device(batch, device, torch.half), truth.to(device)) for batch, truth in batches)


def fit(model: Model, train: Examples, val: Examples, hardware: Hardware, checkpoint: Path) -> pd.DataFrame:
    """Train in place and keep the epoch that is best on `val`. Returns the learning curve.

    The order of the windows follows from the seed and the epoch, and dropout from the seed and the step, so a
    resumed training ends exactly as an unbroken one.
    """
    spec, device, network = model.card.spec, hardware.device, model.network.to(hardware.device)
    optimizer = torch.optim.AdamW(
        network.parameters(), spec.learning_rate, network.betas, weight_decay=spec.weight_decay, fused=True
    )
    progress, saved_at = Progress(), time.monotonic()
    with contextlib.suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # none, or damaged: start anew
        saved = torch.load(checkpoint, map_location=device)
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        progress = Progress(**saved["progress"])

    size = network.batch_size(spec.batch, len(train.windows))
    learning_rate = spec.learning_rate * (size / spec.batch) ** 0.5
    label, steps = f"{model.card.name}, seed {model.card.seed}", -(-len(train.windows) // size)
    bar = tqdm(desc=label, initial=progress.step, total=steps * spec.epochs, leave=False, disable=None)
    for epoch in range(len(progress.curve), spec.epochs):
        network.train()
        loss_sum = torch.tensor(progress.loss_sum, device=device)  # summed on the device, so that a GPU never waits
        batches = _batches(model, train, size, epoch, progress.step - epoch * steps)
        for batch, truth in ahead(_moved(batches, device)) if device.type == "cuda" else batches:
            optimizer.param_groups[0]["lr"] = learning_rate * network.rate(progress.step / (steps * spec.epochs))
            loss_sum += backward(network, batch, truth, hardware, [model.card.seed, progress.step])
            if network.max_gradient_norm:
                torch.nn.utils.clip_grad_norm_(network.parameters(), network.max_gradient_norm)
            optimizer.step()
            optimizer.zero_grad()
            progress.step += 1
            bar.update()
            if time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
                progress.loss_sum = loss_sum.item()
                state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
                with replacing(checkpoint) as scratch:
                    torch.save(state | {"progress": vars(progress)}, scratch)
                saved_at = time.monotonic()

        error = mean_error(model, val)
        if not np.isfinite(error):
            checkpoint.unlink(missing_ok=True)
            raise UserError(f"training diverged in epoch {epoch + 1}. Lower learning_rate under [train.variants].")
        if all(error < row["val_euc"] for row in progress.curve):
            progress.best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        progress.curve.append({"epoch": epoch + 1, "train_loss": loss_sum.item() / steps, "val_euc": error})
        progress.loss_sum = 0.0
        bar.set_postfix(val_euc=f"{error:.3f}")
        log.info(f"{label}: epoch {epoch + 1} of {spec.epochs}, validation EUC {error:.3f}")
    bar.close()
    network.load_state_dict(progress.best)
    return pd.DataFrame(progress.curve)
