"""The `predictions` stage: one method's forecasts for every window of the reported split."""

from pathlib import Path

import numpy as np
import pandas as pd

from evaluation.external import read_external
from evaluation.heuristics import heuristic, training_average
from evaluation.plan import HEURISTICS, ZERO_SHOT
from model.forecast_table import to_table
from pipeline.errors import UserError
from pipeline.plan import Corpus
from pipeline.settings import Settings
from pipeline.sources.catalog import Entry
from pipeline.store import Info, Store
from pipeline.stored_windows import load_split
from pipeline.tracks import Windows


def _trained(settings: Settings, windows: Windows, folder: Path) -> pd.DataFrame:
    from model.batches import CachedFeatures  # the heuristics alone never load torch
    from model.forecast import forecast
    from model.saved import load_model
    from pipeline.hardware import take_hardware

    model = load_model(folder)
    model.network.to(take_hardware(settings.compute).device)
    features = CachedFeatures(Store(settings.store), windows.names, windows.tracks) if model.card.encoder else None
    outputs = forecast(model, windows.tracks, windows.last, features)
    return to_table(windows.keys.assign(seed=model.card.seed), windows.tracks.poses[windows.last], outputs)


def build(
    settings: Settings,
    out: Store,
    name: str,
    corpus: Corpus,
    folders: list[Path] | None = None,
    entries: dict[str, Entry] | None = None,
    twin: Path | None = None,
) -> Info:
    windows = load_split(settings, corpus, settings.report.split, with_samples=folders is not None)
    keys, frames = windows.keys.assign(seed=0), windows.tracks.poses[windows.last]
    if folders:
        table = pd.concat([_trained(settings, windows, folder) for folder in folders], ignore_index=True)
    elif name in HEURISTICS:
        average = training_average(settings, corpus) if HEURISTICS[name] == "training set" else None
        table = to_table(keys, frames, {"path": heuristic(name, windows.past(), windows.future, average)})
    elif name == ZERO_SHOT and entries:
        from evaluation.zero_shot import zero_shot

        table = zero_shot(settings, windows, entries, twin)
    else:
        table = to_table(keys, frames, {"path": read_external(settings.report.external[name], windows)})
    if not np.isfinite(table.filter(["x", "y", "z", "u", "v"]).to_numpy()).all():
        raise UserError("some forecasts are not finite. Train it again with a lower learning_rate.")
    table.to_parquet(out.predictions(name))
    return {"windows": len(windows), "seeds": table["seed"].nunique(), "rows": len(table)}
