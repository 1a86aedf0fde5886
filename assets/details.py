"""The metadata that single assets add to the counts that all of them have."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dagster as dg

from scanpath3d.assets.materialize import Metadata, table
from scanpath3d.assets.text import markdown, plain
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.report.stage import EVAL_REPORT, PAGE_FILE, ReportSummary
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.fixations.stage import threshold_m
from scanpath3d.pipeline.recordings.splits import fold_name


def left_out(plan: Experiment) -> Metadata:
    rows = [{"recording": name, "reason": reason} for name, reason in plan.left_out.items()]
    return {"left out": table(rows)} if rows else {}


def threshold(plan: Experiment) -> Metadata:
    return {"threshold_m": threshold_m(plan)}


def _number(text: str) -> float | None:
    """Epoch 0, which stands for the first weights, has an empty training loss."""
    if not text:
        return None
    return int(text) if text.isdigit() else float(text)


def _curve(run_folder: Path) -> list[dict[str, Any]]:
    with (run_folder / "curve.csv").open(newline="") as file:
        return [{column: _number(text) for column, text in row.items()} for row in csv.DictReader(file)]


def learning_curves(plan: Experiment) -> Metadata:
    summaries = plan.summaries(MODELS.step)
    runs = [{"run": name} | run.model_dump(exclude_none=True) for name, run in summaries.items()]
    tables: dict[str, list[dict[str, Any]]] = {"runs": runs}
    for fold in plan.folds:
        in_fold = "" if fold.fold is None else f" in {fold_name(fold.fold)}"
        for name, job in fold.jobs(MODELS.step).items():
            model_and_seed = name.rpartition("-")[0]
            tables[f"curve of {model_and_seed}{in_fold}"] = _curve(job.outputs[0])
    return {title: dg.MetadataValue.md(markdown(rows)) for title, rows in tables.items()}


def _report_summary(plan: Experiment) -> ReportSummary:
    return plan.summaries(EVAL_REPORT.step)["report"]


def _results_with(plan: Experiment, layout: Callable[[list[Any]], str]) -> str:
    """The report's main tables, under a statement of their data, unit and split."""
    report = _report_summary(plan)
    split = plan.settings.report.split
    parts = [report.data, f"Errors in {report.unit}, over {report.windows:,} {split} windows:", layout(report.table)]
    if report.by_time:
        parts += [f"Errors in degrees by time ahead, on the {split} recordings:", layout(report.by_time)]
    return "\n\n".join(parts)


def results(plan: Experiment) -> Metadata:
    report = _report_summary(plan)
    return {
        "data": report.data,
        "split": plan.settings.report.split,
        "windows": report.windows,
        "unit": report.unit,
        "results": dg.MetadataValue.md(_results_with(plan, markdown)),
        "report": dg.MetadataValue.path(plan.store.report() / PAGE_FILE),
    }


def results_as_text(plan: Experiment) -> str:
    return f"\n{_results_with(plan, plain)}\n\nReport: {plan.store.report() / PAGE_FILE}"
