"""The `models` stage: train one model with one seed, resuming from its last checkpoint."""

import contextlib
import pickle
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from model.batches import CachedFeatures, make_batch, make_truth, to_device
from model.checkpoint import Card, Model, load_model, new_network, save_model
from model.forecast import forecast
from model.lookahead.network import Lookahead
from model.network import Batch, Sizes
from model.specs import LookaheadSpec, Spec
from pipeline.errors import UserError
from pipeline.geometry import length
from pipeline.hardware import Hardware, take_hardware
from pipeline.plan import Corpus
from pipeline.settings import Settings
from pipeline.store import Info, Store, replacing
from pipeline.streams import ahead, chunks
from pipeline.tracks import Windows, load_split, rule_of, with_thresholds

CHECKPOINT_EVERY_S = 30.0


@dataclass(frozen=True)
class Examples:
    windows: Windows
    features: CachedFeatures | None


@dataclass
class Progress:
    step: int = 0
    loss_sum: float = 0.0  # over the steps of this epoch
    curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


def load_examples(settings: Settings, corpus: Corpus, split: str, spec: Spec, device: torch.device) -> Examples:
    windows = load_split(settings, corpus, split, with_samples=spec.network == "lookahead")
    if spec.space == "2d":
        windows = windows.keeping(windows.in_view())
        if not len(windows):
            raise UserError(f"no {split} window stays inside the image, as a 2D model needs. Add sequences.")
    seeing = spec.vision != "none"
    return Examples(
        windows, CachedFeatures(Store(settings.store), windows.names, windows.tracks, device) if seeing else None
    )


def mean_error(model: Model, examples: Examples) -> float:
    """EUC: metres, or image lengths in 2D."""
    tracks, last = examples.windows.tracks, examples.windows.last
    difference = forecast(model, tracks, last, examples.features)["path"] - make_truth(model, tracks, last).numpy()
    return float(length(difference[..., :-1]).mean())


def _batches(model: Model, examples: Examples, size: int, epoch: int, skip: int) -> Iterator[tuple[Batch, Tensor]]:
    tracks = examples.windows.tracks
    order = np.random.default_rng([model.card.seed, epoch]).permutation(examples.windows.last)
    for rows in list(chunks(len(order), size))[skip:]:
        lags = model.network.training_lags(np.random.default_rng([model.card.seed, epoch, rows.stop]))
        yield make_batch(model, tracks, order[rows], examples.features, lags), make_truth(model, tracks, order[rows])


def fit(model: Model, train: Examples, val: Examples, hardware: Hardware, checkpoint: Path) -> pd.DataFrame:
    """Train in place and keep the epoch that is best on `val`. Returns the learning curve.

    The order of the windows follows from the seed and the epoch, and dropout from the seed and the step, so a
    resumed training ends exactly as an unbroken one.
    """
    spec, device, network = model.card.spec, hardware.device, model.network.to(hardware.device)
    optimizer = torch.optim.AdamW(
        network.parameters(), spec.learning_rate, network.betas, weight_decay=spec.weight_decay, fused=True
    )
    progress, saved_at = Progress(), time.monotonic()
    with contextlib.suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # none, or damaged: start anew
        saved = torch.load(checkpoint, map_location=device)
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        progress = Progress(**saved["progress"])

    size = network.batch_size(spec.batch, len(train.windows))
    learning_rate = spec.learning_rate * (size / spec.batch) ** 0.5
    label, steps = f"{model.card.name}, seed {model.card.seed}", -(-len(train.windows) // size)
    bar = tqdm(desc=label, initial=progress.step, total=steps * spec.epochs, leave=False, disable=None)
    precision = Hardware(device, hardware.bfloat16 and network.takes_bfloat16)
    for epoch in range(len(progress.curve), spec.epochs):
        network.train()
        loss_sum = torch.tensor(progress.loss_sum, device=device)  # summed on the device, so that a GPU never waits
        batches = _batches(model, train, size, epoch, progress.step - epoch * steps)
        for batch, truth in batches if device.type == "cpu" else ahead(batches):
            _seed_dropout(model.card.seed, progress.step, device)
            optimizer.param_groups[0]["lr"] = learning_rate * network.rate(progress.step / (steps * spec.epochs))
            batch = to_device(batch, device, torch.bfloat16 if precision.bfloat16 else torch.float32)
            for rows in chunks(len(truth), network.piece if device.type == "cpu" and network.piece else len(truth)):
                with precision.autocast():
                    loss = network.loss({name: values[rows] for name, values in batch.items()}, truth[rows].to(device))
                loss = loss * (len(truth[rows]) / len(truth))
                loss.backward()
                loss_sum += loss.detach()
            if network.max_gradient_norm:
                torch.nn.utils.clip_grad_norm_(network.parameters(), network.max_gradient_norm)
            optimizer.step()
            optimizer.zero_grad()
            progress.step += 1
            bar.update()
            if time.monotonic() - saved_at >= CHECKPOINT_EVERY_S:
                progress.loss_sum = loss_sum.item()
                state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
                with replacing(checkpoint) as scratch:
                    torch.save(state | {"progress": vars(progress)}, scratch)
                saved_at = time.monotonic()

        error = mean_error(model, val)
        if not np.isfinite(error):
            checkpoint.unlink(missing_ok=True)
            raise UserError(f"training diverged in epoch {epoch + 1}. Lower learning_rate under [train.variants].")
        if all(error < row["val_euc"] for row in progress.curve):
            progress.best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        progress.curve.append({"epoch": epoch + 1, "train_loss": loss_sum.item() / steps, "val_euc": error})
        progress.loss_sum = 0.0
        bar.set_postfix(val_euc=f"{error:.3f}")
        if bar.disable and (epoch + 1) * 5 // spec.epochs > epoch * 5 // spec.epochs:  # a log gets five lines at most
            print(f"{label}: epoch {epoch + 1} of {spec.epochs}, validation EUC {error:.3f}", file=sys.stderr)
    bar.close()
    network.load_state_dict(progress.best)
    return pd.DataFrame(progress.curve)


def _seed_dropout(seed: int, step: int, device: torch.device) -> None:
    number = int(np.random.SeedSequence([seed, step]).generate_state(1)[0])
    if device.type == "cpu":  # `torch.manual_seed` takes a stack trace for each absent accelerator
        torch.default_generator.manual_seed(number)
    else:
        torch.manual_seed(number)


def _overlapping(examples: Examples) -> Examples:
    """Up to 2,000 windows of the same sequences, from any start: whole windows alone are too few to calibrate on."""
    windows = examples.windows.every_start()
    if examples.features:
        windows = windows.keeping(examples.features.have_frame()[windows.last])
    return Examples(windows.keeping(slice(None, None, len(windows) // 2000 + 1)), examples.features)


def _start_from(model: Model, folder: Path) -> None:
    earlier = load_model(folder)
    try:
        if earlier.card.encoder != model.card.encoder:
            raise RuntimeError
        model.network.load_state_dict(earlier.network.state_dict())
    except RuntimeError:
        raise UserError(
            f"train.start_from: {folder} has another network, window size or encoder than {model.card.name}. "
            "Match the settings in its model.json."
        ) from None


def build(settings: Settings, out: Store, name: str, seed: int, spec: Spec, corpus: Corpus, run: str) -> Info:
    hardware = take_hardware(settings.compute)
    train, val = (load_examples(settings, corpus, split, spec, hardware.device) for split in ("train", "val"))
    if isinstance(spec, LookaheadSpec) and spec.more_thresholds and spec.vision == "none":
        more = with_thresholds(train.windows, rule_of(settings, corpus), [1, *spec.more_thresholds])
        train = Examples(more.keeping(slice(None, None, settings.windows.train_stride)), None)
    tracks, last = train.windows.tracks, train.windows.last
    card = Card(
        name=name,
        seed=seed,
        spec=spec,
        sizes=Sizes(settings.windows.observed, settings.windows.future, train.features.width if train.features else 0),
        rule=rule_of(settings, corpus),
        encoder=settings.features.encoder if train.features else None,
        camera=tracks.cameras[0],
        max_frame_age_s=settings.windows.max_frame_age_s,
    )
    torch.manual_seed(seed)
    model = Model(card, new_network(card))
    if name in settings.train.start_from:
        _start_from(model, settings.train.start_from[name])
    else:
        model.network.prepare(make_truth(model, tracks, last[rows]) for rows in chunks(len(last), 4096))

    checkpoint = Store(settings.store).checkpoint(run)
    if isinstance(model.network, Lookahead):
        val = _overlapping(val)
    curve = fit(model, train, val, hardware, checkpoint)
    if isinstance(model.network, Lookahead):
        model.network.calibrate(
            forecast(model, val.windows.tracks, val.windows.last, val.features), val.windows.truth()
        )
    folder = out.model(name) / "runs" / run
    save_model(model, folder)
    curve.to_csv(folder / "curve.csv", index=False)
    checkpoint.unlink(missing_ok=True)
    best = curve.loc[curve["val_euc"].idxmin()]
    return {
        "parameters": sum(parameter.numel() for parameter in model.network.parameters()),
        "train_windows": len(last),
        "best_epoch": int(best["epoch"]),
        "val_euc": float(best["val_euc"]),
    }
