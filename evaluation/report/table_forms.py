"""A table, and its forms as text, CSV and LaTeX."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.evaluation.metrics import DISTANCES, METRICS
from scanpath3d.pipeline.spreadsheets import no_formula

HEADINGS = {
    **{name: name.upper() for name in DISTANCES},
    **dict(zip(METRICS[5:], ["Sh", "Dir", "Len", "Pos", "Dur"], strict=True)),
    "euc_xy": "X-Y plane",
    "euc_z": "Z",
    "euc_ratio": "Ratio to last point",
    "euc_minus_last_point": "EUC less last point's",
    "euc_minus_paper": "EUC less paper's",
    "euc_seed_sd": "EUC spread over seeds (SD)",
    "n_seeds": "Seeds",
    "n_windows": "Windows",
    "angle_deg": "Angle, degrees",
    "best_of_k": "Best of K",
    "energy": "Energy score",
    "coverage": "Coverage",
    "radius_m": "Mean radius, m",
    "saccade_m": "Median saccade, m",
    "object_accuracy": "Right object",
}
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
}


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    note: str
    columns: list[str]
    rows: pd.DataFrame  # the columns, any `<column>_low` and `_high`, and `published`

    def cells(self) -> list[list[tuple[str, str]]]:
        """Each cell's text, and its interval's."""
        return [
            [(_text(row[column]), _interval(row, column)) for column in self.columns]
            for row in self.rows.to_dict("records")
        ]

    @property
    def headings(self) -> list[str]:
        return [HEADINGS.get(column, column) for column in self.columns]


def _text(value: object) -> str:
    if isinstance(value, float):
        return "-" if np.isnan(value) else f"{value:.3f}"
    return str(value)


def _interval(row: dict[str, float], column: str) -> str:
    low, high = row.get(f"{column}_low", np.nan), row.get(f"{column}_high", np.nan)
    return f"{low:.3f} to {high:.3f}" if np.isfinite(low) else ""


def write_table(table: Table, data: str, folder: Path) -> None:
    wanted = [name for column in table.columns for name in (column, f"{column}_low", f"{column}_high")]
    table.rows.filter(wanted).map(no_formula).to_csv(folder / f"{table.key}.csv", index=False)
    escape = str.maketrans(_LATEX)
    head, *body = (
        " & ".join(text.translate(escape) for text in row) + r" \\"
        for row in [table.headings, *([text for text, _ in row] for row in table.cells())]
    )
    lines = [f"% {table.title}. {data}", rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}", r"\hline"]
    lines += [head, r"\hline", *body, r"\hline", r"\end{tabular}", ""]
    (folder / f"{table.key}.tex").write_text("\n".join(lines), "utf-8")
