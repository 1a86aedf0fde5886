"""The recordings, settings and stores that the benchmarks work on."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from scanpath3d.pipeline.engine.workers import close_idle
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.sources.simulated import SimulatedSource
from tests.helpers import ROOT, TO_WINDOWS, build, write_settings

KEPT = ROOT / "data/benchmarks"  # inputs that are slow to make stay here between runs
ENCODER = "facebook/dinov2-base"
TO_FEATURES = [*TO_WINDOWS, "frames", "features"]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """On the disk of the kept inputs, so that they can be linked into it."""
    KEPT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=KEPT) as folder:
        yield Path(folder)


def real_data(pattern: str) -> Path | None:
    folder = os.environ.get("SCANPATH3D_REAL_DATA")
    return next(Path(folder).glob(pattern), None) if folder else None


def settings_file(folder: Path, **sections: Any) -> Path:
    """With its store in `folder`. Unlike the tests' settings, they use every core."""
    return write_settings(folder, **{"compute": {}} | sections)


def simulate(count: int, **options: Any) -> list[Path]:
    """Folders of simulated sequences, in ADT's format. They are kept, so do not change them."""
    source = SimulatedSource(count=count, **options)
    folder = KEPT / f"{count}x{source.seconds:g}s-{source.video_px}px-{source.video_fps}fps"
    build(settings_file(folder, source={"count": count} | options), ["recordings"])
    close_idle()  # so that their memory is not counted
    return sorted((folder / "store/simulated").iterdir())


def repeat(sequences: list[Path], folder: Path, count: int) -> Path:
    """A folder of `count` sequences that are hard links to a few."""
    for number in range(count):
        shutil.copytree(sequences[number % len(sequences)], folder / f"copy_seq{number:04}", copy_function=os.link)
    return folder


def random_paths(windows: int, fixations: int) -> Array:
    """Forecasts and truths `[2, windows, fixations, 4]`: random walks in metres, and durations in seconds."""
    random = np.random.default_rng([windows, fixations])
    paths = random.normal(0, 0.3, (2, windows, fixations, 4)).cumsum(axis=2)
    paths[..., 3] = random.uniform(0.03, 0.5, (2, windows, fixations))
    return paths


def sample_video() -> Path:
    """A 1408 px VRS file with at least three frames: ADT's real sample, if it is at hand."""
    return real_data("adt-sample/*/video.vrs") or simulate(1, seconds=1, video_px=1408)[0] / "video.vrs"


def store_with_features(folder: Path, count: int) -> Path:
    """The settings file of a store that has the features of `count` sequences of 30 s.

    They have DINOv2-B's size, but come quickly from an encoder with no layers, and so mean nothing.
    """
    from transformers import Dinov2Config, Dinov2Model, logging

    logging.disable_progress_bar()
    Dinov2Model(Dinov2Config(num_hidden_layers=0)).save_pretrained(folder / "encoder")
    sequences = repeat(simulate(2, seconds=30), folder / "sequences", count)
    features = {"encoder": folder / "encoder", "always": True}
    file = settings_file(folder, source={"path": sequences}, features=features, train={"models": []})
    build(file, TO_FEATURES)
    return file
