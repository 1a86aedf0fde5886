"""The `predictions` stage: each method's forecasts for every window of the reported split."""

from collections.abc import Iterator
from functools import partial

from scanpath3d.evaluation.by_time.jobs import by_time_jobs
from scanpath3d.evaluation.experiment import ZERO_SHOT, Experiment
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.frames.stage import FRAMES
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.stage import WINDOWS


class PredictionsSummary(Summary):
    windows: int
    seeds: int
    rows: int

    def counts(self) -> dict[str, int]:
        return {"rows": self.rows}


def forecast_split(plan: Experiment, method: str, scratch: Store) -> PredictionsSummary:
    from scanpath3d.evaluation.predictions.forecasts import forecasts_of

    table = forecasts_of(plan, method)
    table.to_parquet(scratch.predictions(method))
    windows = len(table.drop_duplicates(["sequence", "first_fixation"]))
    return PredictionsSummary(windows=windows, seeds=table["seed"].nunique(), rows=len(table))


def trained_inputs(plan: Experiment, method: str) -> list[object]:
    """Each run's fingerprint, and the checksums of its files: a run that is redone may end with other weights."""
    runs = plan.runs(method)
    receipts = filter(None, map(plan.receipt, runs))
    checksums = [record.checksum for receipt in receipts for record in receipt.files.values() if record.checksum]
    return [*(job.fingerprint for job in runs), *checksums]


def _method_inputs(plan: Experiment, method: str) -> object:
    report = plan.settings.report
    if method in plan.specs:
        return trained_inputs(plan, method)
    if method == ZERO_SHOT:
        checkpoint = plan.files.labels([report.tppgaze_checkpoint])
        return [checkpoint, plan.fingerprints(FRAMES.step), plan.twin_identity, "bilinear"]
    if method in report.external:
        return plan.files.labels(report.external[method])
    return None


def _jobs(plan: Experiment) -> Iterator[Job[PredictionsSummary]]:
    reserved: dict[str, object] = {}  # format 1 has this slot, and its forecasts must keep their fingerprints
    for method in plan.methods:
        inputs = [plan.fingerprints(WINDOWS.step), reserved, plan.settings.report.split, _method_inputs(plan, method)]
        work = partial(forecast_split, plan, method)
        yield PREDICTIONS.step.job(method, inputs, [plan.store.predictions(method)], work)
    yield from by_time_jobs(plan, PREDICTIONS.step)


PREDICTIONS: Stage[PredictionsSummary] = Stage(
    Step("predictions", PredictionsSummary, _jobs, "torch"),
    inputs=(RECORDINGS, GAZE_POINTS, FIXATIONS, WINDOWS, FEATURES, MODELS),
    settings=("report",),
)
