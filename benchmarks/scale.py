"""Time and memory as the data grows: `python -m benchmarks.scale [sequences cache]`."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import adt_settings, apart, build, cost_of, repeat, simulate
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.model.specs import PaperSpec
from scanpath3d.pipeline.engine.files import size_of
from scanpath3d.pipeline.features.cache import create_cache
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store

TO_WINDOWS = ("recordings", "gaze_points", "fixations", "windows")
CACHE_GB, CAP_GB = 12, 4


def sequences(scratch: Path) -> None:
    made = simulate(scratch / "made", 2, seconds=100)
    for count in (184, 1840):
        settings = adt_settings(
            repeat(made, scratch / str(count), count), scratch / f"{count}.store", train={"models": []}
        )
        cost = apart(cost_of, build, settings, *TO_WINDOWS, "predictions", "eval_report")
        print(f"{count} sequences, to the heuristics' report: {cost.seconds:.0f} s, {cost.peak_mb:.0f} MB")


def _train_under_cap(settings: Settings) -> None:
    import resource

    from scanpath3d.model import training

    resource.setrlimit(resource.RLIMIT_AS, (CAP_GB * 10**9,) * 2)  # counts mapped files too
    spec = PaperSpec(epochs=1, width=8, heads=1, feed_forward=8, layers=1)  # narrow: it is the reading that is tried
    training.build(settings, Store(settings.store), "paper", 0, spec, Experiment(settings).corpus, "run")


def cache(scratch: Path) -> None:
    """One epoch over random features of DINOv2-B's width."""
    made = simulate(scratch / "made", 1, seconds=100)
    build(adt_settings(made[0], scratch / "one"), *TO_WINDOWS[:3])
    fixations = len(pd.read_parquet(Store(scratch / "one").fixations(made[0].name)))
    count = int(CACHE_GB * 1e9 / (fixations * 257 * 768 * 2)) + 1
    settings = adt_settings(repeat(made, scratch / "many", count), scratch / "store")
    build(settings, *TO_WINDOWS)
    first, *others = (Store(settings.store).features(name) for name in Experiment(settings).sequences)
    group = create_cache(first, fixations, 768)
    group["frame_id"][:] = 1
    group["global"][:], group["patches"][:] = (
        np.random.default_rng(0).random(group[a].shape, np.float32) for a in ("global", "patches")
    )
    for folder in others:
        shutil.copytree(first, folder)
    cost = apart(cost_of, _train_under_cap, settings)
    print(f"A {size_of(first.parent) / 1e9:.1f} GB cache, {CAP_GB} GB cap: {cost.seconds:.0f} s, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("sequences", "cache"):
        with tempfile.TemporaryDirectory() as folder:
            {"sequences": sequences, "cache": cache}[name](Path(folder))
