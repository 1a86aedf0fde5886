"""The training loop. An epoch's examples follow from the seed, so a resumed training ends as an unbroken one does."""

import contextlib
import math
import pickle
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import separation
from scanpath3d.model.networks.horizon.augment import PER_STRETCH, Examples, draw_examples, examples_at, thinned
from scanpath3d.model.networks.horizon.loss import loss
from scanpath3d.model.networks.horizon.muon import Muon
from scanpath3d.model.networks.horizon.network import USUAL_TURN, HorizonNetwork
from scanpath3d.model.networks.horizon.saved import HorizonModel
from scanpath3d.model.networks.horizon.spec import HorizonSpec
from scanpath3d.model.networks.horizon.stream import Stream
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import Hardware

_EXAMPLES_A_SECOND = 12  # of training data, in an epoch
_MIN_STEPS = 10  # in an epoch
_DRAWN_AT_ONCE = 40_000  # examples, which are shuffled together: 160 MB
_VALIDATION_EXAMPLES = 8_000
_WARM_UP_STEPS = 50
_MUON_RATE = 3.5  # times the learning rate
_KNOT_WEIGHTS = (1 / USUAL_TURN[:, 0]) / (1 / USUAL_TURN).sum()  # near and far forecasts count alike


def steps_per_epoch(streams: list[Stream], batch: int) -> int:
    seconds = sum(float(one.time_s[-1]) for one in streams)
    return max(round(seconds * _EXAMPLES_A_SECOND / batch), _MIN_STEPS)


def _batches(streams: list[Stream], steps: int, size: int, random: np.random.Generator) -> Iterator[list[Tensor]]:
    draws = math.ceil(steps * size / _DRAWN_AT_ONCE)
    for some_steps in filter(len, np.array_split(np.arange(steps), draws)):
        examples = draw_examples(streams, math.ceil(len(some_steps) * size / PER_STRETCH), random)
        order = random.permutation(len(examples[0]))[: len(some_steps) * size]
        for rows in order.reshape(-1, size):
            yield [torch.from_numpy(part[rows]) for part in examples]


def _validation_examples(streams: list[Stream]) -> Examples:
    """Evenly spaced, and as they were recorded."""
    rate_hz = min(_VALIDATION_EXAMPLES / sum(float(one.time_s[-1]) for one in streams), 10)
    parts = [examples_at(one, one, np.flatnonzero(thinned(one.time_s, rate_hz))) for one in streams]
    histories, truths, known = (np.concatenate(part) for part in zip(*parts, strict=True))
    return histories, truths, known


def _validation_error(network: HorizonNetwork, examples: Examples, device: torch.device) -> float:
    """The mean angle in degrees, over all times ahead."""
    histories, truths, known = examples
    with torch.no_grad():
        directions = network.eval()(torch.from_numpy(histories).to(device)).direction.cpu().numpy()
    errors = separation(np, directions, truths[..., stream.GAZE])
    return math.degrees((errors * known).sum(0) / known.sum(0).clip(min=1) @ _KNOT_WEIGHTS)


def _optimizers(network: HorizonNetwork, spec: HorizonSpec, hardware: Hardware) -> list[torch.optim.Optimizer]:
    matrices = network.hidden_matrices()
    others = [weight for weight in network.parameters() if all(weight is not matrix for matrix in matrices)]
    return [
        torch.optim.AdamW(others, spec.learning_rate, weight_decay=spec.weight_decay, fused=True),
        Muon(
            matrices,
            _MUON_RATE * spec.learning_rate,
            spec.weight_decay,
            torch.bfloat16 if hardware.bfloat16 else torch.float32,
        ),
    ]


def _copy_of_weights(network: HorizonNetwork) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}


def _train_epoch(
    model: HorizonModel, optimizers: list[torch.optim.Optimizer], streams: list[Stream], hardware: Hardware, epoch: int
) -> float:
    """Returns the mean loss. The learning rate falls in a straight line to zero at the end of the last epoch."""
    spec, network = model.metadata.spec, model.network.train()
    steps = steps_per_epoch(streams, spec.batch)
    random = np.random.default_rng([model.metadata.seed, epoch])
    torch.manual_seed(random.integers(2**62))
    total = torch.zeros((), device=hardware.device)
    for step, batch in enumerate(_batches(streams, steps, spec.batch, random), (epoch - 1) * steps):
        with hardware.autocast():
            error = loss(network, *(part.to(hardware.device) for part in batch))
        network.zero_grad()
        error.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        share = min((step + 1) / _WARM_UP_STEPS, 1 - step / (steps * spec.epochs))
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = share * optimizer.defaults["lr"]
            optimizer.step()
        total += error.detach()
    return total.item() / steps


def fit(
    model: HorizonModel, train: list[Stream], val: list[Stream], hardware: Hardware, checkpoint: Path
) -> pd.DataFrame:
    """Train in place, and keep the epoch that is best on `val`. Returns the learning curve.

    Epoch 0 is the model as given, so training on from a good model cannot make it worse there.
    """
    metadata, network = model.metadata, model.network.to(hardware.device)
    optimizers, examples = _optimizers(network, metadata.spec, hardware), _validation_examples(val)
    error = _validation_error(network, examples, hardware.device)
    curve, best = [{"epoch": 0, "train_loss": math.nan, "val_angle_deg": error}], _copy_of_weights(network)
    with contextlib.suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # none, or damaged: start anew
        states, curve, best = torch.load(checkpoint, map_location=hardware.device)
        network.load_state_dict(states[0])
        for optimizer, state in zip(optimizers, states[1:], strict=True):
            optimizer.load_state_dict(state)

    for epoch in range(len(curve), metadata.spec.epochs + 1):
        train_loss = _train_epoch(model, optimizers, train, hardware, epoch)
        error = _validation_error(network, examples, hardware.device)
        if not math.isfinite(error):
            checkpoint.unlink(missing_ok=True)
            raise UserError(f"training diverged in epoch {epoch}. Lower learning_rate under [train.variants].")
        if all(error < row["val_angle_deg"] for row in curve):
            best = _copy_of_weights(network)
        curve.append({"epoch": epoch, "train_loss": train_loss, "val_angle_deg": error})
        label = f"{metadata.name}, seed {metadata.seed}"
        log.info(f"{label}: epoch {epoch} of {metadata.spec.epochs}, validation error {error:.3f} degrees")
        with replacing(checkpoint) as scratch:
            states = [network.state_dict(), *(optimizer.state_dict() for optimizer in optimizers)]
            torch.save([states, curve, best], scratch)
    network.load_state_dict(best)
    checkpoint.unlink(missing_ok=True)
    return pd.DataFrame(curve)
