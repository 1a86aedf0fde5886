"""`scanpath3d compare`: the store's kept reports side by side, with the settings that differ."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isfinite
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from scanpath3d.evaluation.metrics import BY_TIME_ERROR, DIRECTIONS, POINTS, Quantity, Scoring
from scanpath3d.evaluation.report.stage import PAGE_FILE, RECORD_FILE, format_1_report_id
from scanpath3d.evaluation.report.table import number_text
from scanpath3d.pipeline.engine.files import read_note
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.engine.readiness import flattened
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.streams import chunks

_SIDE_BY_SIDE = 4  # reports; more go on below
_COLUMN_WIDTH = 30  # a longer value is wrapped

_Sections = dict[str, dict[str, str]]  # title -> row -> text


@dataclass(frozen=True)
class _Report:
    id: str
    made: datetime
    baseline: float  # the error of last_point, which is the same wherever the windows are
    facts: dict[str, str]
    settings: dict[str, str]
    results: _Sections


def _estimate(row: pd.Series, quantity: Quantity, with_interval: bool) -> str:
    mean, low, high = row[quantity.columns]
    text = number_text(mean, quantity)
    if with_interval and isfinite(low):
        text += f" ({number_text(low, quantity)} to {number_text(high, quantity)})"
    return text


def _results(folder: Path, scoring: Scoring, rows: dict[str, pd.Series], with_interval: bool) -> _Sections:
    """`rows` holds each method's metrics."""
    ranking = scoring.ranking
    results = {
        f"{ranking.heading} ({ranking.unit})": {
            method: _estimate(row, ranking, with_interval) for method, row in rows.items()
        },
        scoring.ratio.heading: {
            method: number_text(row[scoring.ratio.name], scoring.ratio) for method, row in rows.items()
        },
    }
    if (folder / "by_time.parquet").exists():
        results["Error by time ahead (degrees)"] = {
            f"{row['method']} at {row['ahead_s']:g} s": _estimate(row, BY_TIME_ERROR, with_interval)
            for _, row in read_parquet(folder / "by_time.parquet").iterrows()
        }
    return results


def _settings(record: dict[str, Any]) -> dict[str, str]:
    """With a checksum for each network of the user's own, since an edit to its file changes no setting."""
    settings = {key: json.dumps(value, ensure_ascii=False) for key, value in flattened(record["settings"]).items()}
    for name, options in record.get("models", {}).items():
        if checksum := options.get("code_sha256"):
            settings[f"code of {name}"] = checksum[:8]
    return settings


def _read(report_id: str, folder: Path) -> _Report:
    record = read_note(folder / RECORD_FILE)
    scoring = DIRECTIONS if record.get("ranked_by") == DIRECTIONS.ranking.name else POINTS
    metrics = read_parquet(folder / "metrics.parquet")
    rows = dict(metrics[metrics["space"] == "3d"].set_index("method").iterrows())
    is_format_1 = "id" not in record  # it has no date, and its intervals are too narrow
    if is_format_1:
        made = datetime.fromtimestamp((folder / RECORD_FILE).stat().st_mtime, UTC)
    else:
        made = datetime.fromisoformat(record["made"])
    split = record["settings"]["report"]["split"]
    return _Report(
        report_id,
        made,
        baseline=round(rows["last_point"][scoring.ranking.name], 9),
        facts={
            "made": f"{made.astimezone():%Y-%m-%d %H:%M}",
            "windows": f"{rows['last_point']['n_windows']:,} {split}",
            "sequences": f"{len(record['split'][split]):,} {split}",
        },
        settings=_settings(record),
        results=_results(folder, scoring, rows, with_interval=not is_format_1),
    )


def _kept_reports(store: Store) -> list[_Report]:
    """The oldest first."""
    folders = {page.parent.name: page.parent for page in store.reports().glob(f"*/{PAGE_FILE}")}
    if report_id := format_1_report_id(store):
        folders.setdefault(report_id, store.report())
    reports = []
    for report_id, folder in sorted(folders.items()):
        try:
            reports.append(_read(report_id, folder))
        except (KeyError, FileNotFoundError, UserError):
            log.warning(f"{folder} is left out: its {RECORD_FILE} or one of its tables is damaged or missing.")
    return sorted(reports, key=lambda report: report.made)


def _differing_settings(reports: Sequence[_Report]) -> list[str]:
    keys = dict.fromkeys(key for report in reports for key in report.settings if key != "store")
    return [key for key in keys if len({report.settings.get(key) for report in reports}) > 1]


def _section(title: str, columns: Sequence[dict[str, str]]) -> list[list[str]]:
    """A title, and a row for each key that any of the reports has."""
    keys = dict.fromkeys(key for column in columns for key in column)
    rows = [[key, *(column.get(key, "-") for column in columns)] for key in keys]
    return [[""], [title], *rows] if rows else []


def _side_by_side(reports: Sequence[_Report], differing: list[str], latest: str | None) -> str:
    rows = [[key, *(report.facts[key] for report in reports)] for key in reports[0].facts]
    settings = [{key: report.settings[key] for key in differing if key in report.settings} for report in reports]
    rows += _section("Settings that differ", settings)
    for title in dict.fromkeys(title for report in reports for title in report.results):
        rows += _section(title, [report.results.get(title, {}) for report in reports])
    headers = ["report", *(f"{report.id} (latest)" if report.id == latest else report.id for report in reports)]
    padded = [row + [""] * (len(headers) - len(row)) for row in rows]
    widths = [None, *[_COLUMN_WIDTH] * len(reports)]
    return tabulate(padded, headers, disable_numparse=True, maxcolwidths=widths)


def compare(settings: Settings) -> str:
    store = Store(settings.store)
    reports = _kept_reports(store)
    if not reports:
        raise UserError(f"{store.root} has no report yet. Make one with `scanpath3d run`.")
    latest = read_note(store.report() / RECORD_FILE).get("id") or format_1_report_id(store)
    differing = _differing_settings(reports)
    parts = [_side_by_side(reports[some], differing, latest) for some in chunks(len(reports), _SIDE_BY_SIDE)]
    notes = ["Lower is better. Brackets are 95% intervals.", f"Each report is in {store.reports()}/<report>/."]
    if len({report.baseline for report in reports}) > 1:
        notes.append("These reports scored different windows, so their errors differ for that reason too.")
    return "\n\n".join([*parts, "\n".join(notes)])
