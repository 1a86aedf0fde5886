"""Features and the training of `paper` on a GPU, on enough frames that loading libraries is not all that is timed.

Both sides start cold from our stored frames, and write their features to disk.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.inputs import TO_FEATURES, repeat, scratch_folder, settings_file, simulate
from benchmarks.measure import Comparison, Cost, apart, cosine, cost_of, in_worker, measured, print_comparisons
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.engine.workers import close_idle, finds_gpu
from scanpath3d.pipeline.features.cache import Rows
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.frames.images import open_frames
from scanpath3d.pipeline.recordings.splits import SPLITS
from scanpath3d.pipeline.windows.load import load_split
from tests.helpers import build, plan_of

SEQUENCES = 30  # of 100 s, as ADT's are


def _plain(file: Path) -> tuple[Cost, Cost, float]:
    """The costs of its features and its training, and its validation error."""
    plan = plan_of(file)
    with measured() as encoding:
        from benchmarks import plain_torch

        encoder = plain_torch.StockEncoder().to(plain_torch.DEVICE)
        for split in SPLITS:
            stored = [open_frames(plan.store, name) for name in load_split(plan, split).names]
            images = (frames["images"][:][frames["fixation_frame"][:]] for frames in stored)
            np.save(file.parent / split, np.concatenate([plain_torch.features(encoder, some) for some in images]))
    with measured() as training:
        _, error = plain_torch.train(plan, file.parent)
    return encoding, training, error


def gpu(scratch: Path, count: int) -> Iterator[Comparison]:
    sequences = repeat(simulate(2, seconds=100), scratch / "sequences", count)
    file = settings_file(scratch, source={"path": sequences}, train={"models": ["paper"]})
    build(file, TO_FEATURES[:-1])
    close_idle()
    encoding, training = (cost_of(build, file, [stage]) for stage in ("features", "models"))
    close_idle()
    plain_encoding, plain_training, plain_error = apart(_plain, file)

    plan = plan_of(file)
    frames = sum(cache.encoded for cache in plan.summaries(FEATURES.step).values())
    patches = Rows(plan.store.features(load_split(plan, "train").names[0]) / "patches").read(0, 16)
    agreement = cosine(patches, np.load(scratch / "train.npy", mmap_mode="r")[:16, 1:])
    yield Comparison("Features", f"{frames:,} frames", plain_encoding, encoding, notes=f"cosine {agreement:.4f}")
    (run,) = plan.summaries(MODELS.step).values()
    size = f"{plan.specs['paper'].epochs} x {run.train_windows:,} windows"
    errors = f"validation EUC {plain_error:.3f} and {run.val_euc:.3f}"
    yield Comparison("Training `paper`", size, plain_training, training, notes=errors)


def main(count: int = SEQUENCES) -> None:
    if not in_worker(finds_gpu):
        print("Skipped: there is no GPU.")
        return
    with scratch_folder() as folder:
        print_comparisons(gpu(folder, count))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
