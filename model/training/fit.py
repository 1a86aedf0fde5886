"""The training loop, for any network and any kind of example."""

import math
from collections.abc import Callable, Iterator
from typing import Protocol

import pandas as pd
import torch
from torch import Tensor

from scanpath3d.model.batches import to_device
from scanpath3d.model.networks.network import Batch, Trainable
from scanpath3d.model.networks.spec import Spec
from scanpath3d.model.training.checkpoint import Checkpoint
from scanpath3d.model.training.curves import log_epoch, tensorboard
from scanpath3d.model.training.gradients import Gradients
from scanpath3d.model.training.run import Trained, TrainingRun
from scanpath3d.pipeline.engine import log
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.threads import thread_count
from scanpath3d.pipeline.streams import ahead


class TrainingData(Protocol):
    @property
    def error_name(self) -> str:
        """`val_euc` or `val_angle_deg`."""

    def __len__(self) -> int:
        """How many examples an epoch has."""

    def batches(self, size: int, epoch: int, skip: int) -> Iterator[tuple[Batch, Tensor]]:
        """An epoch's inputs and truths, less its first `skip` batches. They follow from the seed and the epoch."""

    def validation_error(self) -> float:
        """Of the network as it is now."""


class _Training:
    def __init__(self, network: Trainable, spec: Spec, data: TrainingData, run: TrainingRun) -> None:
        self.network = network.to(run.hardware.device)
        self.data = data
        self.run = run
        self.batch_size = network.batch_size(spec.batch, len(data))
        self.rate_scale = (self.batch_size / spec.batch) ** 0.5  # smaller batches take smaller steps
        self.epoch_steps = math.ceil(len(data) / self.batch_size)
        self.total_steps = self.epoch_steps * spec.epochs
        self.optimizers = network.optimizers(spec, run.hardware)
        self.checkpoint = Checkpoint(run.checkpoint, network, self.optimizers)
        self.progress = self.checkpoint.resume(run.hardware.device)

    def _batches(self, epoch: int) -> Iterator[tuple[Batch, Tensor]]:
        device = self.run.hardware.device
        batches = self.data.batches(self.batch_size, epoch, self.progress.step - epoch * self.epoch_steps)
        if device.type == "cuda":
            return ahead((to_device(batch, device, torch.half), truth.to(device)) for batch, truth in batches)
        return ahead(batches) if thread_count() > 1 else batches  # while cores take pieces, a thread reads on

    def _step(self, gradients: Gradients, batch: Batch, truth: Tensor) -> Tensor:
        network, step = self.network, self.progress.step
        loss = gradients.backward(batch, truth, [self.run.seed, step])
        if network.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(network.parameters(), network.max_gradient_norm)
        share = network.rate(step / self.total_steps)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = optimizer.defaults["lr"] * self.rate_scale * share
            optimizer.step()
            optimizer.zero_grad()
        return loss

    def finish_epoch(self, epoch: int, advance: Callable[[int], None]) -> None:
        """`advance` counts the steps."""
        progress = self.progress
        self.network.train()
        loss_sum = torch.tensor(progress.loss_sum, device=self.run.hardware.device)  # there, so a GPU never waits
        with Gradients(self.network, self.run.hardware, self.batch_size) as gradients:
            for batch, truth in self._batches(epoch):
                loss_sum += self._step(gradients, batch, truth)
                progress.step += 1
                advance(1)
                if self.checkpoint.is_due:
                    progress.loss_sum = loss_sum.item()
                    self.checkpoint.save(progress)
        progress.loss_sum = loss_sum.item()

    def validate(self, epochs_done: int) -> dict[str, float]:
        """Add a row to the curve, and return it."""
        progress, error_name = self.progress, self.data.error_name
        error = self.data.validation_error()
        if not math.isfinite(error):
            self.run.checkpoint.unlink(missing_ok=True)
            raise UserError(f"training diverged in epoch {epochs_done}. Lower learning_rate under [train.variants].")
        if all(error < row[error_name] for row in progress.curve):
            progress.best = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
        train_loss = progress.loss_sum / self.epoch_steps if epochs_done else math.nan
        row = {"epoch": epochs_done, "train_loss": train_loss, error_name: error}
        progress.curve.append(row)
        progress.loss_sum = 0.0
        return row


def fit(network: Trainable, spec: Spec, data: TrainingData, run: TrainingRun) -> Trained:
    """Train in place, and keep the epoch with the least validation error.

    The order of the examples follows from the seed and the epoch, and dropout from the seed and the step, so a
    resumed training ends exactly as an unbroken one.
    """
    training = _Training(network, spec, data, run)
    progress = training.progress
    label = f"{run.name}, seed {run.seed}"
    with (
        log.progress(label, training.total_steps, "steps", progress.step) as advance,
        tensorboard(run.tensorboard, progress.epochs_done + 1) as plot,
    ):
        if network.validates_first_weights and not progress.curve:
            plot(training.validate(0))
        for epoch in range(progress.epochs_done, spec.epochs):
            training.finish_epoch(epoch, advance)
            row = training.validate(epoch + 1)
            log_epoch(label, row, spec.epochs)
            plot(row)
    network.load_state_dict(progress.best)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Trained(parameters, len(data), pd.DataFrame(progress.curve))
