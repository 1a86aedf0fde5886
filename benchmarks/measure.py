"""Clocks, memory gauges and inputs that the benchmarks share."""

import multiprocessing
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from scanpath3d.evaluation.chain import STAGES, open_run
from scanpath3d.pipeline.engine.workers import close_idle
from scanpath3d.pipeline.geometry import Array, length
from scanpath3d.pipeline.recordings.sources.simulated import SimulatedSource
from scanpath3d.pipeline.settings import Settings, load_settings


@dataclass
class Cost:
    seconds: float = 0.0
    peak_mb: float = 0.0  # resident memory of this process and its children together


@dataclass(frozen=True)
class Row:
    stage: str
    size: str
    plain: Cost
    ours: Cost
    target: float  # the least speed-up wanted; 0 for none
    agreement: str

    def __str__(self) -> str:
        ratio = self.plain.seconds / self.ours.seconds
        target = f"{self.target:.3g}{'' if ratio >= self.target else ', missed'}" if self.target else ""
        cells = [self.stage, self.size, f"{self.plain.seconds:.3g}", f"{self.ours.seconds:.3g}", f"{ratio:.3g}", target]
        return f"| {' | '.join(cells)} | {self.plain.peak_mb:,.0f} and {self.ours.peak_mb:,.0f} | {self.agreement} |"


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a new process, whose memory and loaded libraries are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def cosine(a: Array, b: Array) -> float:
    a, b = a.astype(np.float32), b.astype(np.float32)
    return float(((a * b).sum(-1) / length(a) / length(b)).mean())


def real_video() -> Path | None:
    folder = os.environ.get("SCANPATH3D_REAL_DATA")
    return next(Path(folder).glob("adt-sample/*/video.vrs"), None) if folder else None


@contextmanager
def measured() -> Iterator[Cost]:
    cost, done, me = Cost(), threading.Event(), psutil.Process()

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                resident = sum(process.memory_info().rss for process in [me, *me.children(recursive=True)])
                cost.peak_mb = max(cost.peak_mb, resident / 1e6)
            if done.wait(0.25):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        done.set()
        watcher.join()


def cost_of(work: Callable[..., Any], *arguments: Any) -> Cost:
    with measured() as cost:
        work(*arguments)
    return cost


def build(settings: Settings, *assets: str) -> None:
    with open_run(settings, assets) as run:
        for asset in assets:
            run.materialize(STAGES[asset])


def adt_settings(sequences: Path, store: Path, **more: Any) -> Settings:
    return load_settings(None, {"store": store, "source": {"path": sequences}} | more)


def simulate(folder: Path, count: int, **options: Any) -> list[Path]:
    settings = load_settings(None, {"store": folder, "source": SimulatedSource(count=count, **options).model_dump()})
    build(settings, "recordings")
    close_idle()  # so that their memory is not counted
    return sorted((folder / "simulated").iterdir())


def repeat(sequences: list[Path], folder: Path, count: int) -> Path:
    """A folder of `count` sequences that are hard links to a few."""
    for number in range(count):
        shutil.copytree(sequences[number % len(sequences)], folder / f"copy_seq{number:04}", copy_function=os.link)
    return folder
