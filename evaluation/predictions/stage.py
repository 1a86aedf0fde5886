"""The `predictions` stage: each method's forecasts for the reported split, by window or by time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from scanpath3d.evaluation.experiment import ZERO_SHOT, Experiment
from scanpath3d.model.networks.horizon.spec import horizon_specs
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.frames.stage import FRAMES
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.stage import WINDOWS

if TYPE_CHECKING:
    import pandas as pd


class PredictionsSummary(Summary):
    windows: int
    seeds: int
    rows: int

    def counts(self) -> dict[str, int]:
        return {"rows": self.rows}


def _save(table: "pd.DataFrame", file: Path, origin: str) -> PredictionsSummary:
    """The column `origin` tells apart the moments of a sequence that forecasts are made from."""
    table.to_parquet(file)
    windows = len(table.drop_duplicates(["sequence", origin]))
    return PredictionsSummary(windows=windows, seeds=table["seed"].nunique(), rows=len(table))


def forecast_windows(plan: Experiment, method: str, scratch: Store) -> PredictionsSummary:
    from scanpath3d.evaluation.predictions.forecasts import forecasts_of

    return _save(forecasts_of(plan, method), scratch.predictions(method), "first_fixation")


def forecast_by_time(plan: Experiment, method: str, scratch: Store) -> PredictionsSummary:
    from scanpath3d.evaluation.by_time.forecasts import forecasts_of

    return _save(forecasts_of(plan, method), scratch.predictions(method), "time_ns")


def _trained_inputs(plan: Experiment, method: str) -> list[object]:
    """Each run's fingerprint, and the checksums of its files: a run that is redone may end with other weights."""
    runs = plan.runs(method)
    receipts = filter(None, map(plan.receipt, runs))
    checksums = [record.checksum for receipt in receipts for record in receipt.files.values() if record.checksum]
    return [*(job.fingerprint for job in runs), *checksums]


def _method_inputs(plan: Experiment, method: str) -> object:
    report = plan.settings.report
    if method in plan.specs:
        return _trained_inputs(plan, method)
    if method == ZERO_SHOT:
        checkpoint = plan.files.labels([report.tppgaze_checkpoint])
        return [checkpoint, plan.fingerprints(FRAMES.step), plan.twin_identity, "bilinear"]
    if method in report.external:
        return plan.files.labels(report.external[method])
    return None


def _jobs(plan: Experiment) -> Iterator[Job[PredictionsSummary]]:
    split = plan.settings.report.split
    reserved: dict[str, object] = {}  # format 1 has this slot, and its forecasts must keep their fingerprints
    for method in plan.methods:
        inputs = [plan.fingerprints(WINDOWS.step), reserved, split, _method_inputs(plan, method)]
        work = partial(forecast_windows, plan, method)
        yield PREDICTIONS.step.job(method, inputs, [plan.store.predictions(method)], work)
    for method in horizon_specs(plan):
        points = plan.fingerprints(GAZE_POINTS.step)
        reported = [{name: points[name] for name in fold.in_split(split)} for fold in plan.folds]
        inputs = [reported, _trained_inputs(plan, method)]
        work = partial(forecast_by_time, plan, method)
        yield PREDICTIONS.step.job(method, inputs, [plan.store.predictions(method)], work)


PREDICTIONS: Stage[PredictionsSummary] = Stage(
    Step("predictions", PredictionsSummary, _jobs, "torch"),
    inputs=(RECORDINGS, GAZE_POINTS, FIXATIONS, WINDOWS, FEATURES, MODELS),
    settings=("report",),
)
