"""Decoding and resizing 1408 px frames."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import plain
from benchmarks.inputs import real_data, sample_video, scratch_folder
from benchmarks.measure import Comparison, Cost, apart, cosine, cost_of, print_comparisons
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
    from benchmarks.plain_torch import DEVICE, StockEncoder, features

    return features(StockEncoder().to(DEVICE), images)


def frames(scratch: Path) -> Iterator[Comparison]:
    """One core, without storing. Real frames if SCANPATH3D_REAL_DATA holds ADT's sample."""
    source = Video(sample_video())
    jpegs = [bytes(source._raw[index].image_blocks[0]) for index in range(3)]
    counts = (60, 700)
    write_vrs(scratch / "video.vrs", 1408, 30, ((10**9 + i * 33_328_000, jpegs[i % 3]) for i in range(max(counts))))
    slow, expected = apart(_frames_side, False, scratch / "video.vrs", counts)
    fast, found = apart(_frames_side, True, scratch / "video.vrs", counts)
    agreement = cosine(*np.split(apart(_encode, np.concatenate([expected, found])), 2))
    for count, a, b in zip(counts, slow, fast, strict=True):
        size = f"{count} {'real' if real_data('adt-sample') else 'simulated'} frames"
        yield Comparison("Frames", size, a, b, 3, f"feature cosine {agreement:.4f}")


if __name__ == "__main__":
    with scratch_folder() as folder:
        print_comparisons(frames(folder))
