"""Features, the training of `paper` and the whole chain, on simulated 1408 px video, with DINOv2-B.

Both sides use the same device and start cold, so the features' time includes loading libraries and weights. The plain
recipe encodes a sample of the frames, and that time is scaled to all of them. It then trains on our features.
"""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import plain
from benchmarks.commands import ways_to_run
from benchmarks.inputs import TO_FEATURES, scratch_folder, settings_file, simulate
from benchmarks.measure import (
    ADT_FIXATIONS,
    ADT_TRAINING_WINDOWS,
    Comparison,
    Cost,
    apart,
    cosine,
    cost_of,
    in_worker,
    measured,
    print_comparisons,
    print_table,
)
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.splits import SPLITS
from scanpath3d.pipeline.windows.cut import frame_of
from scanpath3d.pipeline.windows.load import load_split
from tests.helpers import build, plan_of

SMALL, LARGE = (4, 4), (5, 30)  # sequences, and the seconds of each
PLAIN_SAMPLE = 64  # frames
SEEDS = [0, 1, 2]
ENCODER_GFLOP = 46.3  # DINOv2-B on one 224 px image
TRAINING_GFLOP = 4.1  # `paper`, forward and backward, on one window


def _matrix_rate() -> float:
    """The best rate of large products in the default floating-point type, in billions of operations a second."""
    import torch

    from scanpath3d.pipeline.features.hardware import take_hardware
    from scanpath3d.pipeline.settings import Compute

    hardware = take_hardware(Compute())
    side = 2048
    matrix = torch.randn(side, side, device=hardware.device, dtype=torch.bfloat16 if hardware.bfloat16 else None)
    best = 0.0
    for _ in range(100):  # enough to catch a quiet moment on a shared machine
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        best = max(best, 2 * side**3 / (time.perf_counter() - start) / 1e9)
    return best


def _ours(file: Path) -> dict[str, Cost]:
    with measured() as whole:
        build(file, TO_FEATURES[:-1])
        costs = {stage: cost_of(build, file, [stage]) for stage in ("features", "models")}
        build(file, ["predictions", "eval_report"])
    return costs | {"whole": whole}


def _save_as_float32(plan: Experiment, folder: Path) -> None:
    """Our features of each split, as the plain recipe would have kept its own."""
    import zarr

    for split in SPLITS:
        caches = [zarr.open_group(plan.store.features(name), mode="r") for name in load_split(plan, split).names]
        tokens = [np.concatenate([cache["global"][:][:, None], cache["patches"][:]], axis=1) for cache in caches]
        np.save(folder / split, np.concatenate(tokens, dtype=np.float32))


def _plain_frames(plan: Experiment, scratch: Path) -> Array:
    """The frame of every fixation, those of the training windows' sequences first."""
    images = []
    for split in SPLITS:
        for name in load_split(plan, split).names:
            entry = plan.sequences[name]
            plain.gaze_points(entry.path, scratch / f"{name}.parquet")
            last_ns = pd.read_parquet(plan.store.fixations(name))["last_ns"].to_numpy()
            rows = frame_of(Video(entry.video).times_ns, last_ns, plan.settings.windows.max_frame_age_s)
            images.append(plain.frames(entry.video, rows))
    return np.concatenate(images)


def _plain(file: Path) -> tuple[dict[str, Cost], float, float]:
    """Its costs, its features' cosine with ours, and its validation error.

    It borrows our fixations and windows, which take no time to speak of, and writes no report.
    """
    plan, scratch = plan_of(file), file.parent
    with measured() as whole:
        images = _plain_frames(plan, scratch)
        with measured() as encoding:
            from benchmarks import plain_torch
            from scanpath3d.model.inference.forecast import forecast

            encoder = plain_torch.StockEncoder().to(plain_torch.DEVICE)
            with measured() as sample:
                tokens = plain_torch.features(encoder, images[:PLAIN_SAMPLE])
            del encoder
        with measured() as training:
            model, error = plain_torch.train(plan, scratch)
        test, mapped = load_split(plan, "test"), plain_torch.MappedFeatures(scratch / "test.npy")
        for pair in zip(forecast(model, test.tracks, test.last, mapped)["path"], test.truth(), strict=True):
            plain.metrics(*pair)

    other_frames_s = sample.seconds * (len(images) / len(tokens) - 1)
    encoding.seconds += other_frames_s
    whole.seconds += other_frames_s
    ours = np.concatenate([np.load(scratch / f"{split}.npy", mmap_mode="r")[: len(tokens)] for split in SPLITS])
    agreement = cosine(tokens, ours[: len(tokens)])
    return {"whole": whole, "features": encoding, "models": training}, agreement, error


def _settings(folder: Path, size: tuple[int, int]) -> Path:
    sequences = simulate(size[0], seconds=size[1], video_px=1408, video_fps=30)
    return settings_file(folder, source={"path": sequences[0].parent}, train={"models": ["paper"]})


def _compare(folder: Path, size: tuple[int, int], matrix_rate: float) -> Iterator[Comparison]:
    file = _settings(folder, size)
    ours = apart(_ours, file)
    _save_as_float32(plan_of(file), folder)
    stock, agreement, plain_error = apart(_plain, file)
    seeds = {"train": {"seeds": SEEDS}}
    apart(partial(build, file, ["models"], **seeds))
    plan = plan_of(file, **seeds)

    def share(gflop: float, stage: str) -> str:
        return f"{gflop / ours[stage].seconds / matrix_rate:.0%} of {matrix_rate:.0f} GFLOP/s"

    caches = plan.summaries(FEATURES.step).values()
    frames = sum(cache.encoded for cache in caches)
    precision = next(iter(caches)).precisions[0]
    notes = f"cosine {agreement:.4f}; {share(frames * ENCODER_GFLOP, 'features')}"
    yield Comparison(
        f"Features, {precision}", f"{frames:,} frames", stock["features"], ours["features"], 0, notes, frames
    )

    runs = list(plan.summaries(MODELS.step).values())
    epochs, windows = plan.specs["paper"].epochs, runs[0].train_windows
    errors = ", ".join(f"{run.val_euc:.3f}" for run in runs)
    notes = f"validation EUC {plain_error:.3f}, and ours by seed {errors}; "
    notes += share(epochs * windows * TRAINING_GFLOP, "models")
    target = 8.5 if size == LARGE and precision == "bfloat16" else 0
    label = f"{epochs} x {windows:,} windows"
    yield Comparison("Training `paper`", label, stock["models"], ours["models"], target, notes, windows)

    label = f"{size[0]} x {size[1]} s"
    yield Comparison("Whole chain", label, stock["whole"], ours["whole"])
    if size == SMALL:
        for number, way in enumerate(ways_to_run(file)):
            run = ways_to_run(_settings(folder / str(number), size))[way]
            yield Comparison(f"Whole chain, {way}", label, stock["whole"], cost_of(run))


def _for_adt(small: Comparison, large: Comparison, count: int) -> list[object]:
    """Hours for `count` frames or windows, on the line through both sizes. Loading is then counted only once."""
    scale = (count - small.count) / (large.count - small.count)
    sides = [(small.plain.seconds, large.plain.seconds), (small.ours.seconds, large.ours.seconds)]
    return [large.work, count, *((few + scale * (many - few)) / 3600 for few, many in sides)]


def chain(scratch: Path) -> None:
    matrix_rate = in_worker(_matrix_rate)
    large = list(_compare(scratch / "large", LARGE, matrix_rate))
    small = list(_compare(scratch / "small", SMALL, matrix_rate))
    print_comparisons(large + small)
    projections = map(_for_adt, small, large, (ADT_FIXATIONS, ADT_TRAINING_WINDOWS))
    print_table(["Projected for ADT", "Frames or windows", "Plain, hours", "Ours, hours"], projections)


if __name__ == "__main__":
    with scratch_folder() as folder:
        chain(folder)
