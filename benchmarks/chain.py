"""The matrix-bound stages and the whole chain, on simulated 1408 px video at 30 frames a second, with DINOv2-B.

Both sides start cold, so their times include loading libraries and weights.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import zarr

from benchmarks import plain
from benchmarks.measure import Cost, Row, adt_settings, apart, build, cosine, cost_of, measured, simulate
from evaluation.plan import Experiment
from pipeline.loading import load_split
from pipeline.settings import Settings
from pipeline.video import Video
from pipeline.windows import frame_of

ENCODER_GFLOP = 46.3  # DINOv2-B on one 224 px image
TRAINING_GFLOP = 4.1  # `paper`, forward and backward, on one window


def matrix_gflops(settings: Settings) -> float:
    """The best rate of one large product, in the precision that the stages choose here."""
    import torch

    from pipeline.hardware import take_hardware

    hardware, best = take_hardware(settings.compute), 0.0
    a = torch.randn(2048, 2048, device=hardware.device, dtype=torch.bfloat16 if hardware.bfloat16 else torch.float32)
    for _ in range(8):
        start = time.perf_counter()
        (a @ a)[0, 0].item()
        best = max(best, 2 * 2048**3 / (time.perf_counter() - start) / 1e9)
    return best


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
            from transformers import AutoModel

            network = AutoModel.from_pretrained(settings.features.encoder)
            for split, windows in splits.items():
                np.save(scratch / split, np.concatenate([plain.features(network, images[n]) for n in windows.names]))
            del network
        with measured() as costs["models"]:
            import torch

            from model.checkpoint import Model, load_model, new_network
            from model.examples import Examples, mean_error
            from model.forecast import forecast

            card = load_model(plan.store.model("paper")).card
            torch.manual_seed(card.seed)
            model, mapped = (
                Model(card, new_network(card)),
                {s: plain.MappedFeatures(scratch / f"{s}.npy") for s in splits},
            )
            plain.train(model, splits["train"], mapped["train"])
            error = mean_error(model, Examples(splits["val"], mapped["val"]))
        test = splits["test"]
        for pair in zip(forecast(model, test.tracks, test.last, mapped["test"])["path"], test.truth(), strict=True):
            plain.metrics(*pair)
    return costs, error


def compare(scratch: Path, seconds: int) -> Iterator[Row]:
    folder = simulate(scratch / "made", 4, seconds=seconds, video_px=1408, video_fps=30)[0].parent
    settings = adt_settings(folder, scratch / "store", train={"models": ["paper"]})
    fast = apart(_ours, settings)
    slow, plain_error = apart(_plain, settings, scratch)
    plan, rate = Experiment(settings), apart(matrix_gflops, settings)

    images = sum(plan.info(job)["encoded"] for job in plan.jobs("features").values())
    ours = zarr.open_array(plan.store.features(load_split(settings, plan.corpus, "val").names[0]) / "patches")[:]
    share = f"{images * ENCODER_GFLOP / fast['features'].seconds / rate:.0%} of {rate:.0f} GFLOP/s"
    agreement = f"cosine {cosine(ours, np.load(scratch / 'val.npy')[: len(ours), 1:]):.4f}; {share}"
    yield "features", f"{images} frames", slow["features"], fast["features"], agreement

    job = plan.runs("paper")[0]
    windows, error = 3 * plan.info(job)["train_windows"], pd.read_csv(job.outputs[0] / "curve.csv")["val_euc"].iloc[-1]
    share = f"{windows * TRAINING_GFLOP / fast['models'].seconds / rate:.0%} of the matrix rate"
    agreement = f"validation EUC {plain_error:.3f} and {error:.3f}; {share}"
    yield "training `paper`", f"3 x {windows // 3} windows", slow["models"], fast["models"], agreement
    yield "whole chain", f"4 x {seconds} s", slow["whole"], fast["whole"], ""
