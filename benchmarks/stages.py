"""Each stage beside its plain baseline: `python -m benchmarks.stages [gaze frames metrics chain idle]`.

Each side runs in a process of its own, so that its memory is its own.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import plain
from benchmarks.measure import Cost, adt_settings, build, cost_of, measured, repeat, simulate
from evaluation.metrics import METRICS, score
from pipeline.geometry import Array, length
from pipeline.simulator.vrs import write_vrs
from pipeline.video import Video

Row = tuple[str, str, Cost, Cost, str]  # stage, input, plain, ours, agreement


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def cosine(a: Array, b: Array) -> float:
    a, b = a.astype(np.float32), b.astype(np.float32)
    return float(((a * b).sum(-1) / length(a) / length(b)).mean())


def _gaze_side(ours: bool, inputs: list[Path]) -> list[Cost]:
    def work(folder: Path) -> None:
        if ours:
            return build(adt_settings(folder, folder.with_suffix(".store")), "recordings", "gaze_points")
        for sequence in folder.iterdir():
            plain.gaze_points(sequence, folder.with_name(f"{folder.name}.{sequence.name}.parquet"))

    return [cost_of(work, folder) for folder in inputs][1:]  # the first loads the libraries


def gaze(scratch: Path) -> Iterator[Row]:
    sequences, counts = simulate(scratch / "made", 2, seconds=100), (2, 4, 184)
    inputs = [repeat(sequences, scratch / str(count), count) for count in counts]
    for count, *costs in zip(counts[1:], *(apart(_gaze_side, ours, inputs) for ours in (False, True)), strict=True):
        expected = pd.read_parquet(scratch / f"{count}.copy_seq0001.parquet").set_index("time_ns")
        found = pd.read_parquet(scratch / f"{count}.store/gaze_points/copy_seq0001.parquet").query("valid")
        error = length((found.set_index("time_ns")[["x", "y", "z"]] - expected).dropna().to_numpy()).max()
        yield "gaze points", f"{count} x 3,000 samples", costs[0], costs[1], f"{error * 1000:.4f} mm"


def _frames_side(ours: bool, file: Path, counts: tuple[int, ...]) -> tuple[list[Cost], Array]:
    def work(count: int) -> Array:
        if ours:
            video = Video(file)
            return np.stack([video.frame(index) for index in range(count)])
        return plain.frames(file, np.arange(count))

    first = work(3)
    return [cost_of(work, count) for count in counts], first


def _encode(images: Array) -> Array:
    from transformers import AutoModel

    return plain.features(AutoModel.from_pretrained("facebook/dinov2-base"), images)


def frames(scratch: Path) -> Iterator[Row]:
    """One core, without storing. Real frames if SCANPATH3D_REAL_DATA holds ADT's sample."""
    real = next(Path(os.environ.get("SCANPATH3D_REAL_DATA", scratch)).glob("adt-sample/*/video.vrs"), None)
    source = Video(real or simulate(scratch / "made", 1, seconds=1, video_px=1408)[0] / "video.vrs")
    jpegs, counts = [bytes(source._raw[index].image_blocks[0]) for index in range(3)], (60, 700)
    write_vrs(scratch / "video.vrs", 1408, 30, ((10**9 + i * 33_328_000, jpegs[i % 3]) for i in range(max(counts))))
    (slow, expected), (fast, found) = (
        apart(_frames_side, ours, scratch / "video.vrs", counts) for ours in (False, True)
    )
    agreement = cosine(*np.split(apart(_encode, np.concatenate([expected, found])), 2))
    for count, a, b in zip(counts, slow, fast, strict=True):
        yield "frames", f"{count} {'real' if real else 'simulated'} frames", a, b, f"feature cosine {agreement:.4f}"


def metrics(scratch: Path) -> Iterator[Row]:
    for count in (646, 10_000):
        random = np.random.default_rng(count)
        pred, truth = random.normal(0, 0.3, (2, count, 10, 4)).cumsum(axis=2) * [1, 1, 0, 0]
        pred[..., 3], truth[..., 3] = random.uniform(0.03, 0.5, (2, count, 10))
        plain.metrics(pred[0], truth[0])
        with measured() as slow:
            expected = np.array([plain.metrics(*pair) for pair in zip(pred, truth, strict=True)])
        with measured() as fast:
            found = score(pred, truth)
        error = np.abs(np.column_stack([found[name] for name in METRICS]) - expected).max()
        yield "metrics", f"{count:,} windows", slow, fast, f"{error:.0e}"


def chain(scratch: Path) -> Iterator[Row]:
    from benchmarks.chain import compare

    for seconds in (4, 9):
        yield from compare(scratch / str(seconds), seconds)


_EMPTY_RUN = """
import dagster as dg
assets = [dg.asset(lambda: None, name=f"a{i}", deps=[f"a{i - 1}"] if i else []) for i in range(9)]
dg.materialize(assets, run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}})
"""


def idle(scratch: Path) -> Iterator[Row]:
    """Whole commands, the best of three, against nine empty Dagster assets."""

    def command(*words: str | Path) -> Cost:
        def run() -> None:
            subprocess.run([sys.executable, *words], check=True, capture_output=True)

        return min((cost_of(run) for _ in range(3)), key=lambda cost: cost.seconds)

    sequences, empty = simulate(scratch / "made", 2, seconds=20), command("-c", _EMPTY_RUN)
    for count in (8, 184):
        file, folder = scratch / f"{count}.toml", repeat(sequences, scratch / str(count), count)
        file.write_text(f"store = '{count}.store'\nsource.path = '{folder}'\ntrain.models = []")
        yield "nothing to do", f"{count} sequences", empty, command("-m", "assets", "run", file), ""


def main() -> None:
    benchmarks = {function.__name__: function for function in (gaze, frames, metrics, chain, idle)}
    print("| Stage | Input | Plain, s | Ours, s | Ratio | Peak MB, plain | Peak MB, ours | Agreement |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            for stage, size, slow, fast, agreement in benchmarks[name](Path(scratch)):
                times = f"{slow.seconds:.2f} | {fast.seconds:.2f} | {slow.seconds / fast.seconds:.2f}x"
                print(
                    f"| {stage} | {size} | {times} | {slow.peak_mb:.0f} | {fast.peak_mb:.0f} | {agreement} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
