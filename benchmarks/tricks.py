"""What each hand-made trick gains: our code without it, over our code with it. `storage.py` has two more."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.encoder import our_encoder, sample_images
from benchmarks.measure import busy_programs, in_worker, print_table, seconds_in_turns
from benchmarks.steps import our_step
from scanpath3d.model.networks import dropout
from scanpath3d.model.networks.paper import network as paper
from scanpath3d.model.specs import NAMED
from scanpath3d.model.training import gradients
from scanpath3d.pipeline.features import encoder
from scanpath3d.pipeline.features.dinov2 import Dinov2, load_dinov2
from scanpath3d.pipeline.features.hardware import Hardware, take_hardware
from scanpath3d.pipeline.settings import Compute

IMAGES = 8
Work = Callable[[], object]


def _gains(work: str, whole: Work, without: dict[str, Work], rounds: int = 15) -> list[list[object]]:
    """The median and the quartiles, over rounds, of each one's time over that of `whole` in the same round."""
    seconds = seconds_in_turns({"whole": whole} | without, rounds)
    rows = []
    for trick in without:
        low, median, high = np.percentile(seconds[trick] / seconds["whole"] - 1, [25, 50, 75])
        rows.append([trick, work, f"{median:.0%}", f"{low:.0%} to {high:.0%}"])
    return rows


def _fused_attention(*inputs: Any) -> torch.Tensor:
    """As `attend`, but always through torch's fused kernel."""
    query, key, value, heads, *mask = inputs
    by_head = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in (query, key, value))
    return torch.nn.functional.scaled_dot_product_attention(*by_head, *mask).transpose(1, 2).flatten(2)


def _with_fused_attention(name: str, hardware: Hardware) -> Dinov2:
    return load_dinov2(name, replace(hardware, bfloat16=False))


def _encoder_tricks() -> list[list[object]]:
    hardware = replace(take_hardware(Compute(device="cpu")), int8=False)
    images = sample_images(IMAGES)
    whole = partial(our_encoder(hardware), images)
    without: dict[str, Work] = {"Per-core pieces": partial(our_encoder(hardware, live=True), images)}
    rows = _gains("DINOv2-B", whole, without, rounds=9)

    with busy_programs(1):
        rows += _gains("DINOv2-B, beside a busy program", whole, without, rounds=5)

    if not hardware.bfloat16:  # attention is then torch's fused kernel on both sides
        return rows
    int8 = replace(hardware, int8=True)
    with patch.object(encoder, "load_dinov2", _with_fused_attention):
        without = {"Attention as two products": partial(our_encoder(int8), images)}
    return rows + _gains("DINOv2-B in int8", partial(our_encoder(int8), images), without, rounds=9)


def _training_tricks() -> list[list[object]]:
    hardware = take_hardware(Compute(device="cpu"))
    whole = our_step(hardware)
    with patch.object(paper, "Dropout", torch.nn.Dropout):
        stock_dropout = our_step(hardware)
    without = {
        "Our dropout": stock_dropout,
        "Its table of masks alone": patch.object(dropout, "_OFFSETS", 0)(whole),
        "Per-core pieces": our_step(hardware, in_pieces=False),
    }
    if hardware.bfloat16:
        without["Attention as two products"] = patch.object(paper, "attend", _fused_attention)(whole)
    return _gains("A step of `paper`", whole, without)


def _tppgaze_step(keeps_memory: bool) -> None:
    """The setting lasts as long as a process, so each side has its own."""
    with nullcontext() if keeps_memory else patch.object(gradients, "keep_freed_memory"):
        _kept_tppgaze_step()()


@cache
def _kept_tppgaze_step() -> Work:
    return our_step(take_hardware(Compute(device="cpu")), spec=NAMED["tppgaze_3d"])


def _allocator() -> list[list[object]]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as keeping, ProcessPoolExecutor(1, spawn) as ordinary:
        without = {"Keeping freed memory": lambda: ordinary.submit(_tppgaze_step, False).result()}
        return _gains("A step of TPP-Gaze", lambda: keeping.submit(_tppgaze_step, True).result(), without)


def tricks() -> Iterator[list[object]]:
    yield from in_worker(_encoder_tricks)
    yield from in_worker(_training_tricks)
    yield from _allocator()


if __name__ == "__main__":
    print_table(["Trick", "Work", "Gain", "Quartiles"], tricks())
