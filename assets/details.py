"""The metadata that single assets add to the counts that all of them have."""

import csv
from collections.abc import Callable
from typing import Any

import dagster as dg

from scanpath3d.assets.materialize import Metadata, table
from scanpath3d.assets.text import markdown, plain
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.report.stage import EVAL_REPORT
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.fixations.stage import threshold_m


def left_out(plan: Experiment) -> Metadata:
    rows = [{"recording": name, "reason": reason} for name, reason in plan.left_out.items()]
    return {"left out": table(rows)} if rows else {}


def threshold(plan: Experiment) -> Metadata:
    return {"threshold_m": threshold_m(plan)}


def learning_curves(plan: Experiment) -> Metadata:
    runs = [
        {"run": name, **summary.model_dump(exclude_none=True)} for name, summary in plan.summaries(MODELS.step).items()
    ]
    metadata = {"runs": dg.MetadataValue.md(markdown(runs))}
    for name, job in plan.jobs(MODELS.step).items():
        with (job.outputs[0] / "curve.csv").open(newline="") as file:
            epochs = [{column: float(value) for column, value in row.items()} for row in csv.DictReader(file)]
        curve = [row | {"epoch": int(row["epoch"])} for row in epochs]
        metadata[f"curve of {name.rpartition('-')[0]}"] = dg.MetadataValue.md(markdown(curve))
    return dict(metadata)


def _results_with(plan: Experiment, layout: Callable[[list[Any]], str]) -> str:
    """The report's main tables, under a statement of their data, unit and split."""
    report, split = plan.summaries(EVAL_REPORT.step)["report"], plan.settings.report.split
    parts = [report.data, f"Errors in {report.unit}, over {report.windows:,} {split} windows:", layout(report.table)]
    if report.by_time:
        parts += [f"Errors in degrees by time ahead, on the {split} recordings:", layout(report.by_time)]
    return "\n\n".join(parts)


def results(plan: Experiment) -> Metadata:
    report = plan.summaries(EVAL_REPORT.step)["report"]
    return {
        "data": report.data,
        "split": plan.settings.report.split,
        "windows": report.windows,
        "unit": report.unit,
        "results": dg.MetadataValue.md(_results_with(plan, markdown)),
        "report": dg.MetadataValue.path(plan.store.report() / "index.html"),
    }


def results_as_text(plan: Experiment) -> str:
    return f"\n{_results_with(plan, plain)}\n\nReport: {plan.store.report() / 'index.html'}"
