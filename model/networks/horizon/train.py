"""Train one `horizon` model with one seed."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import separation
from scanpath3d.model.networks.horizon.augment import PER_STRETCH, Examples, draw_examples, examples_at, joined, thinned
from scanpath3d.model.networks.horizon.knots import USUAL_TURN
from scanpath3d.model.networks.horizon.network import HorizonNetwork
from scanpath3d.model.networks.horizon.recorded import stored_samples
from scanpath3d.model.networks.horizon.saved import HorizonModel, load_horizon
from scanpath3d.model.networks.horizon.spec import HorizonSpec
from scanpath3d.model.networks.horizon.stream import Stream
from scanpath3d.model.networks.horizon.trainable import TrainableHorizon
from scanpath3d.model.networks.network import Batch
from scanpath3d.model.training.fit import fit
from scanpath3d.model.training.run import Trained, TrainingRun
from scanpath3d.model.weights import Metadata, write_weights
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.plan import Plan

_SHORTEST_S = 2.5  # a recording must hold the truth of every time ahead
_EXAMPLES_A_SECOND = 12  # of training data, in an epoch
_MIN_BATCHES = 10  # in an epoch
_DRAWN_AT_ONCE = 40_000  # examples, which are shuffled together: 180 MB
_VALIDATION_EXAMPLES = 8_000
_KNOT_WEIGHTS = (1 / USUAL_TURN[:, 0]) / (1 / USUAL_TURN).sum()  # near and far forecasts count alike
_FINE_TUNING = 0.1  # of the learning rate, so that a little data does not wipe out what the first weights knew


def streams_of(plan: Plan, split: str) -> list[Stream]:
    plan.require_split(split)
    recorded = (stored_samples(plan, sequence) for sequence in plan.in_split(split))
    streams = [samples.stream() for samples in recorded if len(samples.time_ns)]
    if long_enough := [one for one in streams if one.time_s[-1] >= _SHORTEST_S]:
        return long_enough
    raise UserError(f"No recording of the {split} split has {_SHORTEST_S} s of gaze. Add longer ones.")


def _seconds(streams: list[Stream]) -> float:
    return sum(float(one.time_s[-1]) for one in streams)


def _validation_examples(streams: list[Stream]) -> Examples:
    """Evenly spaced, and as they were recorded."""
    rate_hz = min(_VALIDATION_EXAMPLES / _seconds(streams), 10)
    return joined([examples_at(one, one, np.flatnonzero(thinned(one.time_s, rate_hz))) for one in streams])


class StreamData:
    """Fresh random examples in each epoch, for `fit`."""

    error_name = "val_angle_deg"

    def __init__(self, network: HorizonNetwork, train: list[Stream], val: list[Stream], batch: int, seed: int) -> None:
        self._network = network
        self._train = train
        self._seed = seed
        self._val = _validation_examples(val)
        self._count = batch * max(round(_seconds(train) * _EXAMPLES_A_SECOND / batch), _MIN_BATCHES)

    def __len__(self) -> int:
        return self._count

    def batches(self, size: int, epoch: int, skip: int) -> Iterator[tuple[Batch, Tensor]]:
        return islice(self._batches(size, np.random.default_rng([self._seed, epoch])), skip, None)

    def _batches(self, size: int, random: np.random.Generator) -> Iterator[tuple[Batch, Tensor]]:
        epoch_steps = len(self) // size
        draws = min(math.ceil(len(self) / _DRAWN_AT_ONCE), epoch_steps)
        for steps in np.array_split(np.arange(epoch_steps), draws):
            count = len(steps) * size
            history, truth, known = draw_examples(self._train, math.ceil(count / PER_STRETCH), random)
            for rows in random.permutation(len(history))[:count].reshape(-1, size):
                batch = {"history": torch.from_numpy(history[rows]), "known": torch.from_numpy(known[rows])}
                yield batch, torch.from_numpy(truth[rows])

    def validation_error(self) -> float:
        """The mean angle in degrees, over all times ahead."""
        history, truth, known = self._val
        device = next(self._network.parameters()).device
        with torch.no_grad():
            directions = self._network.eval()(torch.from_numpy(history).to(device)).direction.cpu().numpy()
        errors = separation(np, directions, truth[..., stream.GAZE])
        by_knot = (errors * known).sum(0) / known.sum(0).clip(min=1)
        return math.degrees(by_knot @ _KNOT_WEIGHTS)


def _earlier_model(folder: Path, spec: HorizonSpec, name: str) -> HorizonModel:
    earlier = load_horizon(folder)
    if (earlier.spec.width, earlier.spec.blocks) != (spec.width, spec.blocks):
        raise UserError(
            f"train.start_from: {folder} has width = {earlier.spec.width} and blocks = {earlier.spec.blocks}. "
            f"Give {name} the same under [train.variants]."
        )
    return earlier


def train_on_streams(spec: HorizonSpec, run: TrainingRun, train: list[Stream], val: list[Stream]) -> Trained:
    torch.manual_seed(run.seed)
    network = TrainableHorizon(spec)
    recipe = spec
    if run.start_from:
        network.take_weights(_earlier_model(run.start_from, spec, run.name))
        recipe = spec.model_copy(update={"learning_rate": _FINE_TUNING * spec.learning_rate})
    trained = fit(network, recipe, StreamData(network, train, val, spec.batch, run.seed), run)
    metadata = Metadata(name=run.name, seed=run.seed, spec=spec, learned_from=run.learned_from)
    write_weights(run.folder, metadata, {name: tensor.half() for name, tensor in network.state_dict().items()})
    return trained
