"""Training steps of `paper` on one batch in memory: stock tools, ours, and ours without each of its tricks."""

from collections.abc import Callable
from unittest.mock import patch

import torch
from torch import Tensor

from benchmarks.encoder import fused_attention
from benchmarks.measure import apart, best_seconds, in_worker, print_table
from benchmarks.plain_torch import PAPER, PlainPaper, adamw
from scanpath3d.model.networks import dropout
from scanpath3d.model.networks.network import Batch, Network
from scanpath3d.model.networks.paper import network as paper
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.model.training.gradients import Gradients
from scanpath3d.pipeline.features.hardware import Hardware, take_hardware
from scanpath3d.pipeline.settings import Compute

SIZES = Sizes(observed=10, future=10, features=768)
ROUNDS = 8
STOCK_ROUNDS = 3
Step = Callable[[], None]


def _random_batch(network: Network) -> tuple[Batch, Tensor]:
    shapes = network.input_shapes()
    batch = {name: torch.randn(PAPER.batch, *shapes[name]) for name in network.inputs}
    return batch, torch.randn(PAPER.batch, SIZES.future, 4)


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


def _ours(hardware: Hardware, in_pieces: bool = True) -> Step:
    network = PAPER.build(SIZES)
    network.piece = network.piece if in_pieces else None
    (optimizer,) = network.optimizers(PAPER, hardware)
    batch, truth = _random_batch(network)
    batch |= {name: batch[name].half() for name in ("globals", "patches")}  # as the cache holds them

    def step() -> None:
        with Gradients(network, hardware, PAPER.batch) as gradients:
            gradients.backward(batch, truth, [0])
            optimizer.step()
            optimizer.zero_grad()

    return step


def _plain_seconds() -> dict[str, float]:
    take_hardware(Compute(device="cpu"))
    return best_seconds({"Stock, float32": _stock()}, 2)


def _ours_alone_seconds() -> dict[str, float]:
    return best_seconds({"Ours, without the allocator's settings": _ours(take_hardware(Compute(device="cpu")))}, ROUNDS)


def _worker_seconds() -> dict[str, float]:
    hardware = take_hardware(Compute(device="cpu"))
    precision = "bfloat16" if hardware.bfloat16 else "float32"
    stock = {
        f"Stock, {precision}, with the allocator's settings": _stock(hardware.bfloat16),
        f"`torch.compile`, {precision}, with the allocator's settings": _stock(hardware.bfloat16, compiled=True),
    }
    with patch.object(paper, "Dropout", torch.nn.Dropout):
        stock_dropout = _ours(hardware)
    ours = {
        f"Ours, {precision}": _ours(hardware),
        "Ours, with torch's dropout": stock_dropout,
        "Ours, drawing each dropout mask anew": patch.object(dropout, "_OFFSETS", 0)(_ours(hardware)),
        "Ours, without per-core pieces": _ours(hardware, in_pieces=False),
        "Ours, with torch's fused attention": patch.object(paper, "attend", fused_attention)(_ours(hardware)),
    }
    return best_seconds(stock, STOCK_ROUNDS) | best_seconds(ours, ROUNDS)


def main() -> None:
    seconds = apart(_plain_seconds) | in_worker(_worker_seconds) | apart(_ours_alone_seconds)
    plain = seconds["Stock, float32"]
    rows = [[name, PAPER.batch / taken, plain / taken] for name, taken in seconds.items()]
    print_table(["Training step", "Windows a second", "Speed-up"], rows)


if __name__ == "__main__":
    main()
