"""The `eval_report` stage: one offline page, with its tables and figures as files beside it.

Each report is kept in `reports/<id>/`, and `report/` is a copy of the latest.
"""

import shutil
from collections.abc import Iterator
from functools import partial

from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.predictions.stage import PREDICTIONS
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.engine.files import digest, files_below, read_note
from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.frames.stage import FRAMES
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.stage import WINDOWS

PAGE_FILE = "index.html"
RECORD_FILE = "record.json"
_ID_LENGTH = 8


class ReportSummary(Summary):
    data: str  # where the figures come from
    windows: int
    table: list[dict[str, str | float]]  # the main results, a row per method
    unit: str  # of the table's distances
    by_time: list[dict[str, str | float]]  # degrees at each time ahead, a row per method
    finite: bool


def make_report(plan: Experiment, report_id: str, scratch: Store) -> ReportSummary:
    from scanpath3d.evaluation.report.page import write_report

    summary = write_report(plan, report_id, scratch.report())
    shutil.copytree(scratch.report(), scratch.reports() / report_id)
    return summary


def _jobs(plan: Experiment) -> Iterator[Job[ReportSummary]]:
    groups = {name: plan.selection.groups[name] for name in plan.sequences}
    shown = plan.settings.model_dump(include={"intersection", "fixations", "windows", "features", "train"})
    inputs = [plan.fingerprints(PREDICTIONS.step), plan.fingerprints(FRAMES.step), groups, plan.left_out, shown]
    report_id = digest(EVAL_REPORT.step.version, inputs)[:_ID_LENGTH]
    outputs = [plan.store.reports() / report_id, plan.store.report()]
    yield EVAL_REPORT.step.job("report", inputs, outputs, partial(make_report, plan, report_id))


def format_1_report_id(store: Store) -> str | None:
    """An id for `report/` if it is of format 1, which kept no copy in `reports/`."""
    record = read_note(store.report() / RECORD_FILE)
    return digest(record)[:_ID_LENGTH] if record and "id" not in record else None


def keep_format_1_report(store: Store, report_id: str, scratch: Store) -> Summary:
    for file in filter(store.written_by_format_1, files_below(store.report())):
        copy = scratch.reports() / report_id / file.relative_to(store.report())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)
    return Summary()


def _keeping_jobs(plan: Experiment) -> Iterator[Job[Summary]]:
    if report_id := format_1_report_id(plan.store):
        work = partial(keep_format_1_report, plan.store, report_id)
        yield _KEEP.job(report_id, report_id, [plan.store.reports() / report_id], work, subject="report")


_KEEP: Step[Summary] = Step("earlier_report", Summary, _keeping_jobs, stops_stage=True)
EVAL_REPORT: Stage[ReportSummary] = Stage(
    Step("eval_report", ReportSummary, _jobs, version=2),
    inputs=(RECORDINGS, FIXATIONS, WINDOWS, FRAMES, MODELS, PREDICTIONS),
    preparation=lambda plan: [_KEEP],
)
