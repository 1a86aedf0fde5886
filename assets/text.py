"""Counts and small tables, for the terminal and Dagster's UI."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from tabulate import tabulate

from scanpath3d.pipeline.engine.jobs import Summary


def totals(summaries: Iterable[Summary]) -> dict[str, int]:
    counts = Counter[str]()
    for summary in summaries:
        counts.update(summary.counts())
    return dict(counts)


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items())


def _table(rows: Sequence[Mapping[str, object]], style: str) -> str:
    text_columns = [index for index, value in enumerate(rows[0].values()) if isinstance(value, str)] if rows else False
    return tabulate(rows, headers="keys", tablefmt=style, floatfmt=".3f", disable_numparse=text_columns)


def plain(rows: Sequence[Mapping[str, object]]) -> str:
    return _table(rows, "plain")


def markdown(rows: Sequence[Mapping[str, object]]) -> str:
    return _table(rows, "pipe")
