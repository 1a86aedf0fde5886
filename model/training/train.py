"""Train one model with one seed."""

from pathlib import Path

import torch

from scanpath3d.model.batches import make_truth
from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.networks.lookahead.network import Lookahead
from scanpath3d.model.networks.network import Sizes
from scanpath3d.model.saved import Card, Model, load_model, new_network, save_model
from scanpath3d.model.specs import LookaheadSpec
from scanpath3d.model.stage import TrainingPlan, TrainingSummary
from scanpath3d.model.training.examples import Examples, load_examples
from scanpath3d.model.training.fit import fit
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import take_hardware
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.load import rule_of
from scanpath3d.pipeline.windows.tracks import with_thresholds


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


def _in_int8(plan: TrainingPlan, names: list[str]) -> bool:
    summaries = plan.summaries(FEATURES.step)
    return {precision for name in names for precision in summaries[name].precisions} == {"int8"}


def train(plan: TrainingPlan, out: Store, name: str, seed: int, run: str) -> TrainingSummary:
    settings, spec = plan.settings, plan.specs[name]
    hardware = take_hardware(settings.compute)
    train, val = (load_examples(plan, split, spec, hardware.device) for split in ("train", "val"))
    if isinstance(spec, LookaheadSpec) and spec.more_thresholds and spec.vision == "none":
        more = with_thresholds(train.windows, rule_of(plan), [1, *spec.more_thresholds])
        train = Examples(more.keeping(slice(None, None, settings.windows.train_stride)), None)
    tracks, last = train.windows.tracks, train.windows.last
    card = Card(
        name=name,
        seed=seed,
        spec=spec,
        sizes=Sizes(settings.windows.observed, settings.windows.future, train.features.width if train.features else 0),
        rule=rule_of(plan),
        encoder=settings.features.encoder if train.features else None,
        int8_features=bool(train.features) and _in_int8(plan, train.windows.names),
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
        val = val.overlapping()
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
    return TrainingSummary(
        parameters=sum(parameter.numel() for parameter in model.network.parameters()),
        train_windows=len(last),
        best_epoch=int(best["epoch"]),
        val_euc=float(best["val_euc"]),
    )
