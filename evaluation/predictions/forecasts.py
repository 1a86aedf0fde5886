"""One method's forecasts for every window of the reported split."""

import pandas as pd

from scanpath3d.evaluation.experiment import ZERO_SHOT, Experiment
from scanpath3d.evaluation.predictions.external import read_external
from scanpath3d.evaluation.predictions.heuristics import NEED_TRAINING_AVERAGE, heuristic, training_average
from scanpath3d.model.inference.forecast_table import to_table
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.windows.load import load_split
from scanpath3d.pipeline.windows.tracks import Windows


def _as_table(windows: Windows, seed: int, paths: Array) -> pd.DataFrame:
    return to_table(windows.keys.assign(seed=seed), windows.tracks.poses[windows.last], {"path": paths})


def _in_fold(plan: Experiment, method: str) -> pd.DataFrame:
    """The forecasts of a model or a heuristic, which may learn from the plan's training split."""
    windows = load_split(plan, plan.settings.report.split, with_samples=method in plan.specs)
    if method in plan.specs:
        from scanpath3d.model.inference.forecast import forecast_run  # the heuristics alone never load torch

        return pd.concat([forecast_run(plan, method, job.outputs[0], windows) for job in plan.runs(method)])
    average = training_average(plan) if method in NEED_TRAINING_AVERAGE else None
    return _as_table(windows, 0, heuristic(method, windows.past(), windows.future, average))


def _external(plan: Experiment, method: str) -> pd.DataFrame:
    report = plan.settings.report
    windows = load_split(plan, report.split)
    by_seed = read_external(report.external[method], windows)
    return pd.concat([_as_table(windows, seed, paths) for seed, paths in by_seed.items()], ignore_index=True)


def _zero_shot(plan: Experiment) -> pd.DataFrame:
    from scanpath3d.evaluation.predictions.zero_shot import zero_shot

    windows = load_split(plan, plan.settings.report.split)
    return zero_shot(plan.settings, windows, plan.sequences, plan.object_models)


def forecasts_of(plan: Experiment, method: str) -> pd.DataFrame:
    if method in plan.settings.report.external:
        return _external(plan, method)
    if method == ZERO_SHOT:
        return _zero_shot(plan)
    return pd.concat([_in_fold(fold, method) for fold in plan.folds], ignore_index=True)
