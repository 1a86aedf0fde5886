"""The gradient of one batch, in the way that suits the hardware."""

from contextlib import ExitStack
from contextvars import Context
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from scanpath3d.model.batches import to_device
from scanpath3d.model.networks.dropout import dropout_generator
from scanpath3d.model.networks.network import Batch, Trainable
from scanpath3d.model.training.memory import keep_freed_memory
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.features.threads import one_core_each, spread, thread_count
from scanpath3d.pipeline.streams import chunks


class Gradients(ExitStack):
    """Use it in a `with` block, which holds its threads.

    On a CPU, a batch that is larger than the network's `piece` is cut up, and each core takes whole pieces. They fit
    its cache, and no core waits for another after every operation. Sums are in a fixed order, so runs repeat.
    """

    def __init__(self, network: Trainable, hardware: Hardware, batch_size: int) -> None:
        super().__init__()
        self._network = network
        self._hardware = replace(hardware, bfloat16=hardware.bfloat16 and network.takes_bfloat16)
        self._piece = 0
        if hardware.device.type == "cpu":
            keep_freed_memory()
            if network.piece and batch_size > network.piece:
                self._piece = network.piece
                self.enter_context(one_core_each())

    def _loss(self, batch: Batch, truth: Tensor) -> Tensor:
        hardware = self._hardware
        batch = to_device(batch, hardware.device, torch.bfloat16 if hardware.bfloat16 else torch.float32)
        with hardware.autocast():
            return self._network.loss(batch, truth.to(hardware.device))

    def _of_piece(self, batch: Batch, truth: Tensor, seed: int, rows: slice) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Its share of the loss and of the gradients, with dropout draws of its own."""
        dropout_generator.set(torch.Generator().manual_seed(seed + rows.start))
        loss = self._loss({name: values[rows] for name, values in batch.items()}, truth[rows])
        loss = loss * (len(truth[rows]) / len(truth))
        return loss.detach(), torch.autograd.grad(loss, list(self._network.parameters()))

    def _in_pieces(self, batch: Batch, truth: Tensor, seed: int) -> Tensor:
        cores_would_idle = len(truth) < self._piece * thread_count()
        pieces = chunks(len(truth), (self._piece + 1) // 2 if cores_would_idle else self._piece)
        of_piece = partial(self._of_piece, batch, truth, seed)
        total = torch.zeros(())
        for loss, gradients in spread(lambda rows: Context().run(of_piece, rows), pieces):
            total += loss
            for parameter, gradient in zip(self._network.parameters(), gradients, strict=True):
                if parameter.grad is None:
                    parameter.grad = gradient.clone(memory_format=torch.contiguous_format)
                else:
                    parameter.grad += gradient
        return total

    def backward(self, batch: Batch, truth: Tensor, key: list[int]) -> Tensor:
        """Add to each parameter's `grad`, and return the loss. `key` decides the random draws."""
        seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        if self._hardware.device.type == "cpu":  # `torch.manual_seed` takes a stack trace for each absent accelerator
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)
        batch, truth = self._network.augment(batch, truth)
        if self._piece:
            return self._in_pieces(batch, truth, seed)
        loss = self._loss(batch, truth)
        loss.backward()
        return loss.detach()
