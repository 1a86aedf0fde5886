"""Clocks, memory gauges and inputs that the benchmarks share."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from evaluation.plan import Experiment
from pipeline.roster import Roster
from pipeline.runner import materialize
from pipeline.settings import Settings, SimulatedSource, load_settings
from pipeline.workers import close_idle


@dataclass
class Cost:
    seconds: float = 0.0
    peak_mb: float = 0.0  # resident memory of this process and its children together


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
    new_plan = partial(Experiment, settings, assets, Roster(settings))
    for asset in assets:
        materialize(new_plan, asset, assets)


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
