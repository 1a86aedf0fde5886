"""Write the report's page, and its tables and figures as files."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.metrics import BY_TIME_ERROR
from scanpath3d.evaluation.report.browser import browser_data
from scanpath3d.evaluation.report.by_time import by_time_ahead, by_time_tables
from scanpath3d.evaluation.report.examples import examples_plot
from scanpath3d.evaluation.report.figures import further_plots
from scanpath3d.evaluation.report.findings import make_findings
from scanpath3d.evaluation.report.latex import as_latex
from scanpath3d.evaluation.report.plot import Plot, report_style
from scanpath3d.evaluation.report.record import make_record
from scanpath3d.evaluation.report.results import Results, gather
from scanpath3d.evaluation.report.stage import PAGE_FILE, RECORD_FILE, ReportSummary
from scanpath3d.evaluation.report.table import Table
from scanpath3d.evaluation.report.tables import further_tables, main_table
from scanpath3d.evaluation.summary import FEWEST_GROUPS


def _write_tables(tables: Sequence[Table], data: str, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for table in tables:
        table.write_csv(folder / f"{table.key}.csv")
        (folder / f"{table.key}.tex").write_text(as_latex(table, data), "utf-8")


def _write_plots(plots: Sequence[Plot], data: str, folder: Path) -> dict[str, str]:
    """Returns each one's PNG in base64."""
    folder.mkdir()
    for plot in plots:
        plot.save(folder, data)
    return {plot.key: base64.b64encode((folder / f"{plot.key}.png").read_bytes()).decode() for plot in plots}


def _render(**values: Any) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(**values).lstrip()


def _summary(results: Results) -> ReportSummary:
    scoring = results.scoring
    rows = results.in_space("3d")
    names = [metric.name for metric in scoring.distances]
    errors = rows[scoring.ranking.name]
    dtw = rows["dtw" if scoring.has_depth else "dtw_deg"]
    by_time = []
    if not results.by_time.empty:
        times, by_method = by_time_ahead(results.by_time, BY_TIME_ERROR)
        by_time = by_method[["method", *(time.name for time in times)]].round(3).to_dict("records")
    return ReportSummary(
        data=results.data,
        windows=len(results.windows),
        table=rows[["method", *names, scoring.ratio.name]].round(3).to_dict("records"),
        unit="metres" if scoring.has_depth else "degrees",
        by_time=by_time,
        finite=bool((errors < float("inf")).all() and (dtw <= errors + 1e-9).all()),
    )


def write_report(plan: Experiment, report_id: str, folder: Path) -> ReportSummary:
    results = gather(plan)
    record = make_record(results, report_id)
    folder.mkdir(parents=True)
    (folder / RECORD_FILE).write_text(json.dumps(record, indent=1))
    results.metrics.to_parquet(folder / "metrics.parquet")
    results.differences.to_parquet(folder / "differences.parquet")
    results.scores.drop(columns="window").to_parquet(folder / "scores.parquet")

    by_time = []
    if not results.by_time.empty:
        results.by_time.to_parquet(folder / "by_time.parquet")
        by_time = list(by_time_tables(results))
    main = main_table(results)
    later = list(further_tables(results))
    _write_tables([main, *later], f"{results.data} Means over {results.sample}.", folder / "tables")
    _write_tables(by_time, results.data, folder / "tables")

    with report_style():
        findings = make_findings(results)
        plots = [examples_plot(results), *further_plots(results)]
        images = _write_plots([*(finding.plot for finding in findings), *plots], results.data, folder / "figures")

    page = _render(
        results=results,
        record=record,
        record_text=json.dumps(record, indent=1, ensure_ascii=False),
        fewest_groups=FEWEST_GROUPS,
        findings=findings,
        first_tables=[main, *by_time],
        later_tables=later,
        plots=plots,
        images=images,
        windows=browser_data(results),
        has_alternatives=any("alternatives" in item.outputs for item in results.forecasts),
    )
    (folder / PAGE_FILE).write_text(page, "utf-8")
    return _summary(results)
