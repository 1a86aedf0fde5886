"""Decoding and resizing 1408 px frames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import plain
from benchmarks.measure import Cost, Row, apart, cosine, cost_of, real_video, simulate
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.simulator.vrs import write_vrs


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
