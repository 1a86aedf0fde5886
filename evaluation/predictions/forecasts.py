"""One method's forecasts for every window of the reported split."""

from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.evaluation.experiment import HEURISTICS, ZERO_SHOT, Experiment
from scanpath3d.evaluation.predictions.external import read_external
from scanpath3d.evaluation.predictions.heuristics import heuristic, training_average
from scanpath3d.model.inference.forecast_table import to_table
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.load import load_split
from scanpath3d.pipeline.windows.tracks import Windows


def _trained(settings: Settings, windows: Windows, folder: Path) -> pd.DataFrame:
    from scanpath3d.model.batches import CachedFeatures  # the heuristics alone never load torch
    from scanpath3d.model.inference.forecast import forecast
    from scanpath3d.model.saved import load_model
    from scanpath3d.pipeline.features.hardware import take_hardware

    model = load_model(folder)
    model.network.to(take_hardware(settings.compute).device)
    features = CachedFeatures(Store(settings.store), windows.names, windows.tracks) if model.card.encoder else None
    outputs = forecast(model, windows.tracks, windows.last, features)
    return to_table(windows.keys.assign(seed=model.card.seed), windows.tracks.poses[windows.last], outputs)


def forecasts_of(plan: Experiment, method: str) -> pd.DataFrame:
    settings = plan.settings
    windows = load_split(plan, settings.report.split, with_samples=method in plan.specs)
    keys, frames = windows.keys.assign(seed=0), windows.tracks.poses[windows.last]
    if method in plan.specs:
        table = pd.concat([_trained(settings, windows, job.outputs[0]) for job in plan.runs(method)], ignore_index=True)
    elif method in HEURISTICS:
        average = training_average(plan) if HEURISTICS[method] == "training set" else None
        table = to_table(keys, frames, {"path": heuristic(method, windows.past(), windows.future, average)})
    elif method == ZERO_SHOT:
        from scanpath3d.evaluation.predictions.zero_shot import zero_shot

        table = zero_shot(settings, windows, plan.sequences, plan.object_models)
    else:
        table = to_table(keys, frames, {"path": read_external(settings.report.external[method][0], windows)})
    if not np.isfinite(table.filter(["x", "y", "z", "u", "v"]).to_numpy()).all():
        raise UserError("some forecasts are not finite. Train it again with a lower learning_rate.")
    return table
