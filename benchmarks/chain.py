"""The matrix-bound stages and the whole chain, on simulated 1408 px video at 30 frames a second, with DINOv2-B.

Both sides use the same device and start cold, so `features` includes loading libraries and weights.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import plain
from benchmarks.measure import Cost, Row, adt_settings, apart, build, cosine, cost_of, measured, real_video, simulate
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.pipeline.features.cache import Rows
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.settings import Compute, Settings
from scanpath3d.pipeline.windows.cut import frame_of
from scanpath3d.pipeline.windows.load import load_split

ENCODER_GFLOP = 46.3  # DINOv2-B on one 224 px image
TRAINING_GFLOP = 4.1  # `paper`, forward and backward, on one window
SEEDS = [0, 1, 2]


def _precisions() -> tuple[list[str], str, float]:
    """Those worth timing for the encoder here, the default first; training's; and the target speed-up."""
    from scanpath3d.pipeline.features.hardware import choose_hardware

    hardware = choose_hardware(Compute())
    floats = "bfloat16" if hardware.bfloat16 else "float32"
    if hardware.device.type != "cpu":
        return [floats], floats, 3
    return (["int8", floats], floats, 1) if hardware.int8 else ([floats, "int8"], floats, 4)


def _matrix_rate(precision: str) -> float:
    """The best rate of large products, in billions of operations a second."""
    import torch

    from scanpath3d.pipeline.features.hardware import take_hardware
    from scanpath3d.pipeline.features.int8 import integer_product
    from scanpath3d.pipeline.features.threads import one_core_each, spread

    device, side, best = take_hardware(Compute()).device, 2048, 0.0
    whole = np.random.default_rng(0).integers(64, size=(side, side), dtype="u1")
    product, threads = integer_product(whole.astype("i1"), np.ones(side, "f4")), torch.get_num_threads()
    floats = torch.randn(side, side, device=device, dtype=torch.bfloat16 if precision == "bfloat16" else None)
    for _ in range(200):  # enough to catch a quiet moment on a shared machine
        start = time.perf_counter()
        if precision == "int8":
            with one_core_each():
                list(spread(product, np.array_split(whole, threads)))
        else:
            (floats @ floats)[0, 0].item()
        best = max(best, 2 * side**3 / (time.perf_counter() - start) / 1e9)
    return best


def _real_cosine(settings: Settings) -> str:
    """Of the encoder alone, and with each side's own way of decoding too."""
    from scanpath3d.pipeline.features.encoder import Encoder
    from scanpath3d.pipeline.features.hardware import take_hardware

    if (file := real_video()) is None:
        return "no real frames"
    images, encoder = (
        plain.frames(file, np.arange(3)),
        Encoder(settings.features.encoder, take_hardware(settings.compute)),
    )
    expected = plain.features(plain.encoder(settings.features.encoder), images)[:, 1:]
    alone, whole = (cosine(encoder(x)[1], expected) for x in (images, np.stack([*map(Video(file).frame, range(3))])))
    return f"real frames {alone:.4f}, with our decoding {whole:.4f}"


def _ours(settings: Settings) -> dict[str, Cost]:
    with measured() as whole:
        build(settings, "recordings", "gaze_points", "fixations", "windows", "frames")
        costs = {stage: cost_of(build, settings, stage) for stage in ("features", "models")}
        build(settings, "predictions", "eval_report")
    return costs | {"whole": whole}


def _plain(settings: Settings, scratch: Path) -> tuple[dict[str, Cost], float]:
    """It borrows our fixations and windows, which take no time to speak of, and writes no report."""
    plan, costs = Experiment(settings), {}
    splits = {split: load_split(settings, plan.corpus, split) for split in ("train", "val", "test")}
    with measured() as costs["whole"]:
        images = {}
        for name, entry in plan.sequences.items():
            plain.gaze_points(entry.path, scratch / f"{name}.parquet")
            last_ns = pd.read_parquet(plan.store.fixations(name))["last_ns"].to_numpy()
            images[name] = plain.frames(entry.video, frame_of(Video(entry.video).times_ns, last_ns, 0.25))
        with measured() as costs["features"]:
            network = plain.encoder(settings.features.encoder)
            for split, windows in splits.items():
                np.save(scratch / split, np.concatenate([plain.features(network, images[n]) for n in windows.names]))
            del network
        with measured() as costs["models"]:
            from scanpath3d.model.inference.forecast import forecast
            from scanpath3d.model.saved import load_model
            from scanpath3d.model.training.examples import Examples, mean_error

            mapped = {split: plain.MappedFeatures(scratch / f"{split}.npy") for split in splits}
            card, errors = load_model(plan.store.model("paper")).card, []
            for model in plain.epochs(card, splits["train"], mapped["train"]):
                errors.append(mean_error(model, Examples(splits["val"], mapped["val"])))
        test = splits["test"]
        for pair in zip(forecast(model, test.tracks, test.last, mapped["test"])["path"], test.truth(), strict=True):
            plain.metrics(*pair)
    return costs, min(errors)


def _share(gflop: float, cost: Cost, precision: str) -> str:
    rate = apart(_matrix_rate, precision)
    return f"{gflop / cost.seconds / rate:.0%} of {rate:.0f} GOP/s"


def _features_row(settings: Settings, precision: str, row: Row, scratch: Path) -> Row:
    plan = Experiment(settings)
    images = sum(plan.info(job)["encoded"] for job in plan.jobs("features").values())
    patches = Rows(plan.store.features(load_split(settings, plan.corpus, "val").names[0]) / "patches")
    agreement = cosine(patches.read(0, patches.shape[0]), np.load(scratch / "val.npy")[: patches.shape[0], 1:])
    notes = [
        f"cosine {agreement:.4f}",
        apart(_real_cosine, settings),
        _share(images * ENCODER_GFLOP, row.ours, precision),
    ]
    return replace(row, stage=f"Features, {precision}", size=f"{images} frames", agreement="; ".join(notes))


def _compare(scratch: Path, count: int, seconds: int) -> Iterator[Row]:
    folder = simulate(scratch / "made", count, seconds=seconds, video_px=1408, video_fps=30)[0].parent

    def settings(seeds: list[int] = SEEDS[:1], **compute: Any) -> Settings:
        return adt_settings(folder, scratch / "store", train={"models": ["paper"], "seeds": seeds}, compute=compute)

    (default, *others), floats, target = apart(_precisions)
    fast = apart(_ours, settings())
    slow, plain_error = apart(_plain, settings(), scratch)
    yield Row("Whole chain", f"{count} x {seconds} s", slow["whole"], fast["whole"], target, "")

    apart(build, settings(SEEDS), "models")
    plan = Experiment(settings(SEEDS))
    runs = [plan.info(job) for job in plan.runs("paper").values()]
    windows, errors = runs[0]["train_windows"], ", ".join(f"{run['val_euc']:.3f}" for run in runs)
    notes = f"validation EUC {plain_error:.3f}; ours by seed {errors}; "
    notes += _share(3 * windows * TRAINING_GFLOP, fast["models"], floats)
    yield Row(f"Training `paper`, {floats}", f"3 x {windows} windows", slow["models"], fast["models"], target, notes)

    row = Row("", "", slow["features"], fast["features"], target, "")
    yield _features_row(settings(), default, row, scratch)
    for precision in others:
        cost = apart(cost_of, build, settings(precision=precision), "features")
        yield _features_row(settings(precision=precision), precision, replace(row, ours=cost, target=0), scratch)


def chain(scratch: Path) -> Iterator[Row]:
    for count, seconds in ((4, 4), (6, 36)):
        yield from _compare(scratch / str(seconds), count, seconds)
