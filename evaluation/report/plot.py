"""A figure of the report, and the style that they share."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH_IN = 5.5  # a paper's text width, at which the letters keep their size
_DPI = 180
_FOOTER_LETTERS_PER_INCH = 19


@contextmanager
def report_style() -> Iterator[None]:
    """Make and save figures within this."""
    with matplotlib.rc_context(
        {
            "font.size": 9,
            "axes.titlesize": 9,
            "legend.fontsize": 8,
            "legend.frameon": False,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "pdf.fonttype": 42,  # TrueType; publishers refuse the default, Type 3
            "text.parse_math": False,
        }
    ):
        yield


def new_figure(
    height_in: float, rows: int = 1, columns: int = 1, width_in: float = WIDTH_IN
) -> tuple[Figure, list[Axes]]:
    figure = Figure((width_in, height_in), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def add_legend(figure: Figure) -> None:
    """At the right, in a figure that is made tall enough for it."""
    legend = figure.legend(loc="outside right upper")
    figure.set_figheight(max(figure.get_figheight(), 0.17 * len(legend.get_texts()) + 0.6))


@dataclass(frozen=True)
class Plot:
    key: str  # the name of its files
    caption: str
    figure: Figure

    def save(self, folder: Path, data: str) -> None:
        """As PNG and PDF, with a line that says what `data` it shows."""
        footer = textwrap.fill(data, round(self.figure.get_figwidth() * _FOOTER_LETTERS_PER_INCH))
        self.figure.supxlabel(footer, fontsize=6.5, color="#59636e")
        self.figure.savefig(folder / f"{self.key}.png", dpi=_DPI)
        self.figure.set_layout_engine("none")  # the layout is done
        self.figure.savefig(folder / f"{self.key}.pdf", dpi=_DPI, metadata={"CreationDate": None})
