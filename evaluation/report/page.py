"""The `eval_report` stage: one offline page, with its tables and figures as files beside it."""

import base64
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from evaluation.metrics import DISTANCES
from evaluation.plan import Experiment
from evaluation.report.browser import browser_data
from evaluation.report.figures import COLOURS, make_figures
from evaluation.report.results import Results, gather
from evaluation.report.table_forms import write_table
from evaluation.report.tables import make_tables
from evaluation.summary import RESAMPLES
from pipeline.cache import precisions_of
from pipeline.settings import Settings
from pipeline.splits import SPLITS
from pipeline.store import FORMAT_VERSION, Info, Store
from pipeline.stored_windows import window_table

_LIBRARIES = ("scanpath3d", "torch", "transformers", "numpy", "scipy", "projectaria-tools", "dagster")


def _without_folders(value: Any) -> Any:
    """Reports get passed around, so they name files but not where the user keeps them."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    return Path(value).name if isinstance(value, str) and value.startswith("/") else value


def _record(results: Results) -> dict[str, Any]:
    """What made the report."""
    plan = results.plan
    counts, made = (
        window_table(plan.settings, plan.corpus)["split"].value_counts(),
        plan.info(plan.jobs("windows")["windows"]),
    )
    return {
        "windows": {split: int(counts.get(split, 0)) for split in SPLITS},
        "windows_without_frames": made["without_frames"] + sum(made[split] for split in SPLITS) - int(counts.sum()),
        "threshold_m": plan.corpus.threshold_m,
        "rate_hz": plan.corpus.rate_hz,
        "feature_precisions": sorted(
            {p for job in plan.jobs("features").values() for p in precisions_of(plan.info(job))}
        ),
        "left_out": plan.left_out,
        "split": {split: [name for name in plan.sequences if plan.roster.splits[name] == split] for split in SPLITS},
        "settings": _without_folders(plan.settings.model_dump(mode="json", exclude={"compute", "download"})),
        "models": {name: spec.model_dump() for name, spec in plan.specs.items()},
        "versions": {name: version(name) for name in _LIBRARIES} | {"store format": FORMAT_VERSION},
    }


def build(settings: Settings, out: Store, plan: Experiment) -> Info:
    results, folder = gather(plan), out.report()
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
        split=settings.report.split,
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
    return {
        "data": results.data,
        "windows": len(results.windows),
        "table": spatial[["method", *DISTANCES, "euc_ratio"]].round(3).to_dict("records"),
        "finite": bool(
            spatial[["dtw", "euc", "fre", "eye"]].notna().all(axis=None)
            & (spatial["dtw"] <= spatial["euc"] + 1e-9).all()
        ),
    }
