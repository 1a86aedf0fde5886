"""Write the report's page, and its tables and figures as files."""

import base64
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.metrics import DISTANCES
from scanpath3d.evaluation.report.browser import browser_data
from scanpath3d.evaluation.report.figures import COLOURS, make_figures
from scanpath3d.evaluation.report.results import Results, gather
from scanpath3d.evaluation.report.stage import ReportSummary
from scanpath3d.evaluation.report.table_forms import write_table
from scanpath3d.evaluation.report.tables import make_tables
from scanpath3d.evaluation.summary import RESAMPLES
from scanpath3d.pipeline.engine.store import FORMAT_VERSION
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.recordings.splits import SPLITS
from scanpath3d.pipeline.windows.load import rule_of
from scanpath3d.pipeline.windows.stage import windows_summary

_LIBRARIES = ("scanpath3d", "torch", "transformers", "numpy", "scipy", "projectaria-tools", "dagster")


def _without_folders(value: Any) -> Any:
    """Reports get passed around, so they name files but not where the user keeps them."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    return Path(value).name if isinstance(value, str) and value.startswith("/") else value


def _record(results: Results) -> dict[str, Any]:
    """What made the report."""
    plan = results.plan
    windows, rule = windows_summary(plan), rule_of(plan)
    features = plan.summaries(FEATURES.step).values()
    return {
        "windows": {split: windows.counts()[split] for split in SPLITS},
        "windows_without_frames": windows.without_frames,
        "threshold_m": rule.threshold_m,
        "rate_hz": rule.rate_hz,
        "feature_precisions": sorted({precision for summary in features for precision in summary.precisions}),
        "left_out": plan.left_out,
        "split": {split: plan.in_split(split) for split in SPLITS},
        "settings": _without_folders(plan.settings.model_dump(mode="json", exclude={"compute", "download"})),
        "models": {name: spec.model_dump() for name, spec in plan.specs.items()},
        "versions": {name: version(name) for name in _LIBRARIES} | {"store format": FORMAT_VERSION},
    }


def write_report(plan: Experiment, folder: Path) -> ReportSummary:
    results = gather(plan)
    for part in ("tables", "figures"):
        (folder / part).mkdir(parents=True)
    results.metrics.to_parquet(folder / "metrics.parquet")
    results.scores.drop(columns="window").to_parquet(folder / "scores.parquet")
    record, tables, figures = _record(results), make_tables(results), []
    (folder / "record.json").write_text(json.dumps(record, indent=1))
    for table in tables:
        write_table(table, results.data, folder / "tables")
    for name, caption, figure in make_figures(results):
        figure.savefig(folder / "figures" / f"{name}.png", dpi=110)
        figure.savefig(folder / "figures" / f"{name}.pdf", metadata={"CreationDate": None})
        figures.append((caption, base64.b64encode((folder / "figures" / f"{name}.png").read_bytes()).decode()))

    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("page.html").render(
        results=results,
        split=plan.settings.report.split,
        groups=results.scores["group"].nunique(),
        resamples=RESAMPLES,
        tables=tables,
        figures=figures,
        browser=browser_data(results) | {"colours": COLOURS},
        record=record,
        record_text=json.dumps(record, indent=1, ensure_ascii=False),
    )
    (folder / "index.html").write_text(page, "utf-8")
    spatial = results.metrics.query("space == '3d'")
    finite = spatial[["dtw", "euc", "fre", "eye"]].notna().all(axis=None)
    return ReportSummary(
        data=results.data,
        windows=len(results.windows),
        table=spatial[["method", *DISTANCES, "euc_ratio"]].round(3).to_dict("records"),
        finite=bool(finite and (spatial["dtw"] <= spatial["euc"] + 1e-9).all()),
    )
