"""A table of the report, its cells as text, and its CSV."""

from dataclasses import dataclass
from functools import cached_property
from math import isfinite, nan
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from scanpath3d.evaluation.metrics import DEGREES, Quantity
from scanpath3d.pipeline.spreadsheets import no_formula


def decimals(unit: str) -> int:
    return 2 if unit == DEGREES else 3


def number_text(value: float, quantity: Quantity) -> str:
    sign = "+" if quantity.signed else ""
    return f"{value:{sign}.{decimals(quantity.unit)}f}"


@dataclass(frozen=True)
class Cell:
    text: str  # empty where the value is undefined
    bounds: tuple[str, str] | None = None  # of its 95% interval
    marked: bool = False
    is_number: bool = True


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[Cell]
    published: bool  # the paper's own figures


@dataclass(frozen=True)
class Table:
    key: str  # the name of its files, and its anchor on the page
    title: str
    note: str
    columns: list[Quantity]
    rows: pd.DataFrame  # `label`, the columns, any `<column>_low` and `<column>_high`, and perhaps `published`
    label: str = "method"
    marks: Literal["best of column", "best of row", "not zero"] = "best of column"
    csv: pd.DataFrame | None = None  # if the file holds other than the columns that are shown

    def _best_values(self) -> pd.DataFrame:
        """Whether each value is the best, as far as its digits show. The paper's own figures do not compete."""
        costs = {}
        for column in self.columns:
            if column.better:
                sign = 1 if column.better == "lower" else -1
                costs[column.name] = sign * self.rows[column.name].round(decimals(column.unit))
        ours = pd.DataFrame(costs, index=self.rows.index)
        if "published" in self.rows:
            ours = ours.mask(self.rows["published"], axis=0)
        within, across = ("index", "columns") if self.marks == "best of column" else ("columns", "index")
        return ours.eq(ours.min(axis=within), axis=across)

    def _cell(self, row: dict[str, Any], column: Quantity, is_best: bool) -> Cell:
        value = row[column.name]
        if isinstance(value, str):
            return Cell(value, is_number=False)
        if isinstance(value, int):
            return Cell(str(value))
        if not isfinite(value):
            return Cell("")
        low, high = (row.get(name, nan) for name in column.columns[1:])
        bounds = (number_text(low, column), number_text(high, column)) if isfinite(low) else None
        marked = (low > 0 or high < 0) if self.marks == "not zero" else is_best
        return Cell(number_text(value, column), bounds, marked)

    @cached_property
    def body(self) -> list[Row]:
        best = self._best_values().reindex(columns=[column.name for column in self.columns], fill_value=False)
        body = []
        for row, are_best in zip(self.rows.to_dict("records"), best.to_numpy().tolist(), strict=True):
            cells = [self._cell(row, column, is_best) for column, is_best in zip(self.columns, are_best, strict=True)]
            body.append(Row(row[self.label], cells, row.get("published", False)))
        return body

    @property
    def has_intervals(self) -> bool:
        return any(cell.bounds for row in self.body for cell in row.cells)

    @property
    def marks_note(self) -> str:
        if not any(cell.marked for row in self.body for cell in row.cells):
            return ""
        return {
            "best of column": "The best of each column is bold.",
            "best of row": "The best of each row is bold.",
            "not zero": "A difference is bold if its interval leaves out zero.",
        }[self.marks]

    def write_csv(self, file: Path) -> None:
        names = [name for quantity in self.columns for name in quantity.columns]
        rows = self.rows.filter([self.label, *names]) if self.csv is None else self.csv
        rows.map(no_formula).to_csv(file, index=False)
