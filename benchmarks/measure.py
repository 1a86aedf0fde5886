"""The clocks, memory gauges and tables that the benchmarks share."""

import multiprocessing
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from scanpath3d.pipeline.engine.workers import Failed, close_idle, isolated
from scanpath3d.pipeline.geometry import Array, length

# All of ADT, as the paper's 646 test windows scale
ADT_FIXATIONS = 125_000
ADT_TRAINING_WINDOWS = 87_000


@dataclass
class Cost:
    seconds: float = 0.0
    peak_mb: float = 0.0  # resident memory of this process and its children together


@contextmanager
def measured() -> Iterator[Cost]:
    cost = Cost()
    done = threading.Event()
    this_process = psutil.Process()

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                processes = [this_process, *this_process.children(recursive=True)]
                resident = sum(process.memory_info().rss for process in processes)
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


def seconds_in_turns(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, Array]:
    """Each one's times `[rounds]`. They take turns, so that a busy spell of the machine slows them all alike."""
    seconds = {name: np.empty(rounds) for name in contenders}
    for number in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            seconds[name][number] = time.perf_counter() - start
    return seconds


def best_seconds(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    return {name: float(seconds.min()) for name, seconds in seconds_in_turns(contenders, rounds).items()}


@contextmanager
def busy_programs(count: int) -> Iterator[None]:
    """Within the block, other processes each keep a core busy."""
    programs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for program in programs:
            program.kill()
            program.wait()


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a new process, whose memory and loaded libraries are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def in_worker(function: Callable[[], Any]) -> Any:
    """Call it in a new process like those that run torch for a stage."""
    outcome = isolated(function)
    close_idle()
    if isinstance(outcome, Failed):
        raise RuntimeError(outcome.cause)
    return outcome


def python(*words: object, env: Mapping[str, str] | None = None) -> None:
    """Run a whole command, and show its output only if it fails."""
    result = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, env=env)
    if result.returncode:
        raise RuntimeError(result.stdout + result.stderr)


def cosine(a: Array, b: Array) -> float:
    """The mean over pairs of vectors `[..., width]`."""
    a, b = a.astype(np.float32), b.astype(np.float32)
    return float(((a * b).sum(-1) / length(a) / length(b)).mean())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is made."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)
    print()


def verdict(target: float, met: bool) -> str:
    return f"{target:g}" if met else f"{target:g}, missed"


@dataclass(frozen=True)
class Comparison:
    """Our code beside the plain recipe."""

    work: str
    size: str
    plain: Cost
    ours: Cost
    target: float = 0  # the least speed-up wanted, if any
    notes: str = ""
    count: int = 0  # of frames or windows, where the work is projected to another size

    def cells(self) -> list[object]:
        ratio = self.plain.seconds / self.ours.seconds
        target = verdict(self.target, ratio >= self.target) if self.target else ""
        memory = f"{self.plain.peak_mb:,.0f} and {self.ours.peak_mb:,.0f}"
        return [self.work, self.size, self.plain.seconds, self.ours.seconds, ratio, target, memory, self.notes]


def print_comparisons(comparisons: Iterable[Comparison]) -> None:
    header = ["Work", "Input", "Plain, s", "Ours, s", "Speed-up", "Target", "Peak MB, plain and ours", "Notes"]
    print_table(header, (comparison.cells() for comparison in comparisons))
