"""Counts and small tables, for the terminal and Dagster's UI."""

from typing import Any

from pipeline.store import Info

_COUNTED = {
    "recordings": ["samples"],
    "gaze_points": ["samples", "valid"],
    "fixations": ["fixations"],
    "windows": ["train", "val", "test", "without_frames"],
    "frames": ["frames", "fixations_without_frame"],
    "features": ["fixations"],
    "predictions": ["rows"],
}


def totals(asset: str, infos: dict[str, Info]) -> dict[str, int]:
    return {key: sum(info[key] for info in infos.values()) for key in _COUNTED.get(asset, [])}


def _cells(rows: list[dict[str, Any]]) -> list[list[str]]:
    body = [[f"{value:.3f}" if isinstance(value, float) else str(value) for value in row.values()] for row in rows]
    return [list(rows[0]), *body]


def plain(rows: list[dict[str, Any]]) -> str:
    cells = _cells(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells
    )


def markdown(rows: list[dict[str, Any]]) -> str:
    head, *body = _cells(rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])
