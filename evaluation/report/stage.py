"""The `eval_report` stage: one offline page, with its tables and figures as files beside it."""

from collections.abc import Iterator
from functools import partial

from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.predictions.stage import PREDICTIONS
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.frames.stage import FRAMES
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.stage import WINDOWS


class ReportSummary(Summary):
    data: str  # where the figures come from
    windows: int
    table: list[dict[str, str | float]]  # the main results, a row per method
    unit: str = "metres"  # of the table's distances
    finite: bool


def make_report(plan: Experiment, scratch: Store) -> ReportSummary:
    from scanpath3d.evaluation.report.page import write_report

    return write_report(plan, scratch.report())


def _jobs(plan: Experiment) -> Iterator[Job[ReportSummary]]:
    groups = {name: plan.selection.groups[name] for name in plan.sequences}
    shown = plan.settings.model_dump(include={"intersection", "fixations", "windows", "features", "train"})
    inputs = [plan.fingerprints(PREDICTIONS.step), plan.fingerprints(FRAMES.step), groups, plan.left_out, shown]
    yield EVAL_REPORT.step.job("report", inputs, [plan.store.report()], partial(make_report, plan))


EVAL_REPORT: Stage[ReportSummary] = Stage(
    Step("eval_report", ReportSummary, _jobs), inputs=(RECORDINGS, FIXATIONS, WINDOWS, FRAMES, MODELS, PREDICTIONS)
)
