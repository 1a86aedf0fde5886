"""The gradient of one batch, in the way that suits the hardware."""

from contextvars import Context

import numpy as np
import torch
from torch import Tensor

from scanpath3d.model.batches import to_device
from scanpath3d.model.networks.network import Batch, Trainable, dropout_generator
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.features.threads import lanes, one_core_each, spread
from scanpath3d.pipeline.streams import chunks


def _loss(network: Trainable, batch: Batch, truth: Tensor, hardware: Hardware) -> Tensor:
    hardware = Hardware(hardware.device, hardware.bfloat16 and network.takes_bfloat16)
    batch = to_device(batch, hardware.device, torch.bfloat16 if hardware.bfloat16 else torch.float32)
    with hardware.autocast():
        return network.loss(batch, truth.to(hardware.device))


def _in_pieces(network: Trainable, batch: Batch, truth: Tensor, hardware: Hardware, seed: int, piece: int) -> Tensor:
    """Each core takes whole windows, with dropout draws of their own. Sums are in a fixed order, so runs repeat."""
    parameters, total = list(network.parameters()), torch.zeros(())

    def differentiate(rows: slice) -> tuple[Tensor, tuple[Tensor, ...]]:
        dropout_generator.set(torch.Generator().manual_seed(seed + rows.start))
        loss = _loss(network, {name: values[rows] for name, values in batch.items()}, truth[rows], hardware)
        loss = loss * (len(truth[rows]) / len(truth))
        return loss.detach(), torch.autograd.grad(loss, parameters)

    with one_core_each():
        pieces = chunks(len(truth), piece if len(truth) >= piece * lanes() else -(-piece // 2))
        for loss, gradients in spread(lambda rows: Context().run(differentiate, rows), pieces):
            total += loss
            for parameter, gradient in zip(parameters, gradients, strict=True):
                if parameter.grad is None:
                    parameter.grad = gradient.clone(memory_format=torch.contiguous_format)
                else:
                    parameter.grad += gradient
    return total


def backward(network: Trainable, batch: Batch, truth: Tensor, hardware: Hardware, key: list[int]) -> Tensor:
    """Add to each parameter's `grad`, and return the loss. `key` decides the random draws."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    if hardware.device.type != "cpu":
        torch.manual_seed(seed)
    elif network.piece:
        return _in_pieces(network, batch, truth, hardware, seed, network.piece)
    else:  # `torch.manual_seed` takes a stack trace for each absent accelerator
        torch.default_generator.manual_seed(seed)
    loss = _loss(network, batch, truth, hardware)
    loss.backward()
    return loss.detach()
