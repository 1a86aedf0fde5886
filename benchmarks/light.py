"""Frames, metrics, and a run with nothing to do."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import plain
from benchmarks.measure import Cost, Row, apart, cosine, cost_of, measured, real_video, repeat, simulate
from evaluation.metrics import METRICS, score
from pipeline.geometry import Array
from pipeline.simulator.vrs import write_vrs
from pipeline.video import Video


def _frames_side(ours: bool, file: Path, counts: tuple[int, ...]) -> tuple[list[Cost], Array]:
    def work(count: int) -> Array:
        if ours:
            video = Video(file)
            return np.stack([video.frame(index) for index in range(count)])
        return plain.frames(file, np.arange(count))

    first = work(3)
    return [cost_of(work, count) for count in counts], first


def _encode(images: Array) -> Array:
    return plain.features(plain.encoder("facebook/dinov2-base"), images)


def frames(scratch: Path) -> Iterator[Row]:
    """One core, without storing. Real frames if SCANPATH3D_REAL_DATA holds ADT's sample."""
    real = real_video()
    source = Video(real or simulate(scratch / "made", 1, seconds=1, video_px=1408)[0] / "video.vrs")
    jpegs, counts = [bytes(source._raw[index].image_blocks[0]) for index in range(3)], (60, 700)
    write_vrs(scratch / "video.vrs", 1408, 30, ((10**9 + i * 33_328_000, jpegs[i % 3]) for i in range(max(counts))))
    (slow, expected), (fast, found) = (
        apart(_frames_side, ours, scratch / "video.vrs", counts) for ours in (False, True)
    )
    agreement = cosine(*np.split(apart(_encode, np.concatenate([expected, found])), 2))
    for count, a, b in zip(counts, slow, fast, strict=True):
        size = f"{count} {'real' if real else 'simulated'} frames"
        yield Row("Frames", size, a, b, 3, f"feature cosine {agreement:.4f}")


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
        yield Row("Metrics", f"{count:,} windows", slow, fast, 100 * (count == 10_000), f"{error:.0e}")


_EMPTY_RUN = """
import dagster as dg
assets = [dg.asset(lambda: None, name=f"a{i}", deps=[f"a{i - 1}"] if i else []) for i in range(9)]
dg.materialize(assets, run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}})
"""


def idle(scratch: Path) -> Iterator[Row]:
    """Whole commands, the best of five in turns, against nine empty Dagster assets."""

    def run(words: list[str | Path]) -> None:
        subprocess.run([sys.executable, *words], check=True, capture_output=True)

    def fastest(commands: list[list[str | Path]]) -> list[Cost]:
        rounds = [[cost_of(run, words) for words in commands] for _ in range(5)]
        return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)]

    sequences = simulate(scratch / "made", 2, seconds=20)
    for count in (8, 184):
        file, folder = scratch / f"{count}.toml", repeat(sequences, scratch / str(count), count)
        file.write_text(f"store = '{count}.store'\nsource.path = '{folder}'\ntrain.models = []")
        slow, fast = fastest([["-c", _EMPTY_RUN], ["-m", "assets", "run", file]])
        yield Row("Nothing to do", f"{count} sequences", slow, fast, 1 / 1.5, "")
