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
    windows = {split: load_split(plan, split) for split in SPLITS}
    with measured() as whole:
        images = _plain_frames(plan, scratch)
        with measured() as encoding:
            from benchmarks import plain_torch

            encoder = plain_torch.StockEncoder().to(plain_torch.DEVICE)
            with measured() as sample:
                tokens = plain_torch.features(encoder, images[:PLAIN_SAMPLE])
            del encoder
        with measured() as training:
            from scanpath3d.model.inference.forecast import forecast
            from scanpath3d.model.saved import load_model
            from scanpath3d.model.training.examples import Examples, mean_error

            mapped = {split: plain_torch.MappedFeatures(scratch / f"{split}.npy") for split in SPLITS}
            metadata = load_model(plan.store.model("paper")).metadata
            errors = []
            for model in plain_torch.epochs(metadata, windows["train"], mapped["train"]):
                errors.append(mean_error(model, Examples(windows["val"], mapped["val"])))
        test = windows["test"]
        for pair in zip(forecast(model, test.tracks, test.last, mapped["test"])["path"], test.truth(), strict=True):
            plain.metrics(*pair)

    other_frames_s = sample.seconds * (len(images) / len(tokens) - 1)
    encoding.seconds += other_frames_s
    whole.seconds += other_frames_s
    agreement = cosine(tokens, np.concatenate([mapped[split].tokens[: len(tokens)] for split in SPLITS])[: len(tokens)])
    return {"whole": whole, "features": encoding, "models": training}, agreement, min(errors)


def _settings(folder: Path, size: tuple[int, int]) -> Path:
    sequences = simulate(size[0], seconds=size[1], video_px=1408, video_fps=30)
    return settings_file(folder, source={"path": sequences[0].parent}, train={"models": ["paper"]})


def _adt_hours(costs: list[Cost], scale: float) -> str:
    return "hours for ADT " + " and ".join(f"{cost.seconds * scale / 3600:.2f}" for cost in costs)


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
    costs = [stock["features"], ours["features"]]
    notes = [f"cosine {agreement:.4f}", share(frames * ENCODER_GFLOP, "features")]
    notes += [_adt_hours(costs, ADT_FIXATIONS / frames)] if size == LARGE else []
    yield Comparison(f"Features, {precision}", f"{frames:,} frames", *costs, notes="; ".join(notes))

    runs = list(plan.summaries(MODELS.step).values())
    epochs, windows = plan.specs["paper"].epochs, runs[0].train_windows
    costs = [stock["models"], ours["models"]]
    errors = ", ".join(f"{run.val_euc:.3f}" for run in runs)
    notes = [f"validation EUC {plain_error:.3f}, and ours by seed {errors}"]
    notes += [share(epochs * windows * TRAINING_GFLOP, "models")]
    notes += [_adt_hours(costs, ADT_TRAINING_WINDOWS / windows)] if size == LARGE else []
    target = 8.5 if size == LARGE and precision == "bfloat16" else 0
    yield Comparison("Training `paper`", f"{epochs} x {windows:,} windows", *costs, target, "; ".join(notes))

    label = f"{size[0]} x {size[1]} s"
    yield Comparison("Whole chain", label, stock["whole"], ours["whole"])
    if size == SMALL:
        for number, way in enumerate(ways_to_run(file)):
            run = ways_to_run(_settings(folder / str(number), size))[way]
            yield Comparison(f"Whole chain, {way}", label, stock["whole"], cost_of(run))


def chain(scratch: Path) -> Iterator[Comparison]:
    matrix_rate = in_worker(_matrix_rate)
    yield from _compare(scratch / "large", LARGE, matrix_rate)
    yield from _compare(scratch / "small", SMALL, matrix_rate)


if __name__ == "__main__":
    with scratch_folder() as folder:
        print_comparisons(chain(folder))
