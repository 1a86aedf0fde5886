"""A table as LaTeX that needs no package, and fits the text width of the standard classes (345 pt)."""

import re
from collections.abc import Iterator, Sequence
from math import ceil

from tabulate import LATEX_ESCAPE_RULES, tabulate

from scanpath3d.evaluation.metrics import Quantity
from scanpath3d.evaluation.report.table import Cell, Row, Table

_ESCAPES = str.maketrans(LATEX_ESCAPE_RULES | {"|": r"\textbar{}", "\n": " "})
_ARROWS = {"lower": r" $\downarrow$", "higher": r" $\uparrow$", None: ""}
_LINES_IN_A_PART = 36

# Widths are counted in digits of the table's font, which are 4.25 pt wide.
_DIGIT_PT = 4.25
_PAGE = 80
_LONGEST_LABEL = 22  # a longer one is wrapped
_LONGEST_TEXT = 54
_NARROWEST_COLUMN = 9.5  # which the longest word of a heading needs
_BETWEEN_COLUMNS = 1.5


def _escaped(text: str) -> str:
    """Lines may break after an underscore, since names have no spaces."""
    quoted = re.sub(r'"([^"]*)"', r"``\1''", text)
    return quoted.translate(_ESCAPES).replace(r"\_", r"\_\allowbreak{}")


def _wrapped(latex: str, width: float, position: str, align: str) -> str:
    return rf"\parbox[{position}]{{{width * _DIGIT_PT:.0f}pt}}{{{align}\strut {latex}\strut}}"


def _text(text: str, longest: int) -> str:
    """In braces, so that a `[` or `*` at its start is not taken for an option of the line break before it."""
    if len(text) > longest:
        return _wrapped(_escaped(text), longest, "t", r"\raggedright")
    return f"{{{text.translate(_ESCAPES)}}}"


def _label(row: Row) -> str:
    label = _text(row.label, _LONGEST_LABEL)
    return rf"\textit{{{label}}}" if row.published else label


def _cell(cell: Cell) -> str:
    if not cell.is_number:
        return _text(cell.text, _LONGEST_TEXT)
    if not cell.text:
        return "--"
    value = rf"\mathbf{{{cell.text}}}" if cell.marked else cell.text
    return f"${value}_{{{cell.bounds[0]}}}^{{{cell.bounds[1]}}}$" if cell.bounds else f"${value}$"


def _number_width(text: str) -> float:
    return len(text) + 0.6 * text.startswith(("+", "-"))


def _width(cell: Cell) -> float:
    if not cell.is_number:
        return min(len(cell.text), _LONGEST_TEXT)
    bounds = max(map(_number_width, cell.bounds)) if cell.bounds else 0
    return max(_number_width(cell.text) + 0.9 * bounds, _NARROWEST_COLUMN)


def _heading(column: Quantity, width: float, is_number: bool) -> str:
    unit = rf"\\({_escaped(column.unit)})" if column.unit else ""
    heading = _escaped(column.heading) + _ARROWS[column.better] + unit
    return _wrapped(heading, width, "b", r"\raggedleft" if is_number else r"\raggedright")


def _lines(row: Row) -> int:
    shares = [len(row.label) / _LONGEST_LABEL, *(len(cell.text) / _LONGEST_TEXT for cell in row.cells)]
    return ceil(max(shares))


def _runs(sizes: Sequence[float], room: float) -> Iterator[slice]:
    """Runs of columns or rows that fit together."""
    start = 0
    for index in range(1, len(sizes)):
        if sum(sizes[start : index + 1]) > room:
            yield slice(start, index)
            start = index
    yield slice(start, len(sizes))


def _tabulars(table: Table) -> Iterator[str]:
    """A table that is wider or longer than a page is set in parts, one below another."""
    by_column = list(zip(*(row.cells for row in table.body), strict=True))
    widths = [max(map(_width, cells)) for cells in by_column]
    are_numbers = [cells[0].is_number for cells in by_column]
    headings = list(map(_heading, table.columns, widths, are_numbers))
    alignments = ["right" if is_number else "left" for is_number in are_numbers]
    for columns in _runs([width + _BETWEEN_COLUMNS for width in widths], _PAGE - _LONGEST_LABEL):
        for rows in _runs([_lines(row) for row in table.body], _LINES_IN_A_PART):
            yield tabulate(
                [[_label(row), *map(_cell, row.cells[columns])] for row in table.body[rows]],
                headers=[table.label.capitalize(), *headings[columns]],
                tablefmt="latex_raw",
                colalign=["left", *alignments[columns]],
                disable_numparse=True,
            )


def as_latex(table: Table, data: str) -> str:
    """`data` says what the figures were measured on."""
    intervals = "Below and above each value are the ends of its 95% interval." if table.has_intervals else ""
    notes = " ".join(filter(None, [data, table.note, intervals, table.marks_note]))
    lines = [
        r"{\footnotesize\raggedright\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.25}",
        rf"\textbf{{{_escaped(table.title)}}}\par\nobreak\medskip",
        "\\par\\medskip\n".join(_tabulars(table)) + r"\par\nobreak\medskip",
        _escaped(notes) + r"\par}",
    ]
    return "\n".join(lines) + "\n"
