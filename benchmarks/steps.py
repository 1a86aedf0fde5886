"""Training steps of `paper` on one batch in memory: stock tools on the stock layers, and ours."""

from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks.measure import best_seconds, in_worker, print_table
from benchmarks.plain_torch import PAPER, PlainPaper, adamw
from scanpath3d.model.networks.network import Batch, Network
from scanpath3d.model.networks.spec import Sizes, WindowSpec
from scanpath3d.model.training.gradients import Gradients
from scanpath3d.pipeline.features.hardware import Hardware, take_hardware
from scanpath3d.pipeline.settings import Compute
from tests.model.helpers import random_batch

SIZES = Sizes(observed=10, future=10, features=768)
ROUNDS = 4
Step = Callable[[], None]


def _random_batch(network: Network, count: int = PAPER.batch) -> tuple[Batch, Tensor]:
    batch = random_batch(count, network)
    return {name: batch[name] for name in network.inputs}, torch.rand(count, SIZES.future, 4)


def _stock(bfloat16: bool = False, compiled: bool = False) -> Step:
    network = PlainPaper(SIZES)
    optimizer = adamw(network)
    batch, truth = _random_batch(network)
    loss_of = torch.compile(network.loss) if compiled else network.loss

    def step() -> None:
        with torch.autocast("cpu", enabled=bfloat16):
            loss = loss_of(batch, truth)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def our_step(hardware: Hardware, in_pieces: bool = True, spec: WindowSpec = PAPER) -> Step:
    network = spec.build(SIZES)
    network.piece = network.piece if in_pieces else None
    (optimizer,) = network.optimizers(spec, hardware)
    batch, truth = _random_batch(network, spec.batch)
    batch |= {name: batch[name].half() for name in batch.keys() & {"globals", "patches"}}  # as the cache holds them

    def step() -> None:
        with Gradients(network, hardware, spec.batch) as gradients:
            gradients.backward(batch, truth, [0])
            optimizer.step()
            optimizer.zero_grad()

    return step


def steps() -> list[list[object]]:
    hardware = take_hardware(Compute(device="cpu"))
    precision = "bfloat16" if hardware.bfloat16 else "float32"
    contenders = {
        "Stock, float32": _stock(),
        f"Stock, {precision}": _stock(hardware.bfloat16),
        f"`torch.compile`, {precision}": _stock(hardware.bfloat16, compiled=True),
        f"Ours, {precision}": our_step(hardware),
    }
    seconds = best_seconds(contenders, ROUNDS)
    return [[name, PAPER.batch / taken, seconds["Stock, float32"] / taken] for name, taken in seconds.items()]


if __name__ == "__main__":
    print_table(["Training step", "Windows a second", "Speed-up"], in_worker(steps))
