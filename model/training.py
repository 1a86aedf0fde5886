"""The `models` stage: train one model with one seed."""

from pathlib import Path

import torch

from model.batches import make_truth
from model.examples import Examples, load_examples
from model.fit import fit
from model.forecast import forecast
from model.lookahead.network import Lookahead
from model.network import Sizes
from model.saved import Card, Model, load_model, new_network, save_model
from model.specs import LookaheadSpec, Spec
from pipeline.cache import precisions_of
from pipeline.errors import UserError
from pipeline.hardware import take_hardware
from pipeline.plan import Corpus
from pipeline.settings import Settings
from pipeline.store import Info, Store
from pipeline.stored_windows import rule_of
from pipeline.streams import chunks
from pipeline.tracks import with_thresholds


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


def _in_int8(store: Store, names: list[str]) -> bool:
    infos = (store.read_note("features", name).get("info", {}) for name in names)
    return {precision for info in infos for precision in precisions_of(info)} == {"int8"}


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
        int8_features=bool(train.features) and _in_int8(Store(settings.store), train.windows.names),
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
    return {
        "parameters": sum(parameter.numel() for parameter in model.network.parameters()),
        "train_windows": len(last),
        "best_epoch": int(best["epoch"]),
        "val_euc": float(best["val_euc"]),
    }
