"""The jobs that `horizon` adds to the `predictions` stage."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.model.networks.horizon.spec import horizon_specs
from scanpath3d.pipeline.engine.jobs import Job, Step
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.evaluation.predictions.stage import PredictionsSummary


def forecast_by_time(plan: Experiment, method: str, scratch: Store) -> "PredictionsSummary":
    from scanpath3d.evaluation.by_time.forecasts import forecasts_of
    from scanpath3d.evaluation.predictions.stage import PredictionsSummary

    table = forecasts_of(plan, method)
    table.to_parquet(scratch.predictions(method))
    samples = len(table.drop_duplicates(["sequence", "time_ns"]))
    return PredictionsSummary(windows=samples, seeds=table["seed"].nunique(), rows=len(table))


def by_time_jobs(plan: Experiment, step: "Step[PredictionsSummary]") -> Iterator["Job[PredictionsSummary]"]:
    from scanpath3d.evaluation.predictions.stage import trained_inputs

    for method in horizon_specs(plan):
        points = plan.fingerprints(GAZE_POINTS.step)
        reported = [{name: points[name] for name in fold.in_split(plan.settings.report.split)} for fold in plan.folds]
        inputs = [reported, trained_inputs(plan, method)]
        yield step.job(method, inputs, [plan.store.predictions(method)], partial(forecast_by_time, plan, method))
