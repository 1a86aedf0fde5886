"""Whole commands at the usual size and at ten times that. Their time should grow no more than tenfold."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import command
from benchmarks.inputs import scratch_folder, settings_file, store_with_features
from benchmarks.measure import Cost, apart, cost_of, print_table, verdict
from scanpath3d.pipeline.engine.files import size_of
from tests.helpers import TINY_MODEL, write_tables


def _verify(folder: Path, times: int) -> tuple[str, Cost]:
    file = apart(store_with_features, folder, 4 * times)
    return f"{size_of(folder / 'store') / 1e9:.2f} GB", cost_of(command("status", file, "--verify"))


def _folds(folder: Path, times: int) -> tuple[str, Cost]:
    """From the tables to the report. The model is tiny, so that it does not hide the rest."""
    people = 20 * times
    source = write_tables(folder / "tables", people, seconds=60)
    file = settings_file(folder, source=source, split={"folds": 5}, windows={"train_stride": 5}, train=TINY_MODEL)
    return f"{people} people", cost_of(command("run", file))


def growth(scratch: Path) -> Iterator[list[object]]:
    for name, measure in {"`status --verify`": _verify, "A run with five folds": _folds}.items():
        usual_size, usual = measure(scratch / f"{measure.__name__}-1", 1)
        large_size, large = measure(scratch / f"{measure.__name__}-10", 10)
        ratio = large.seconds / usual.seconds
        sizes, memory = f"{usual_size} and {large_size}", f"{usual.peak_mb:,.0f} and {large.peak_mb:,.0f}"
        yield [name, sizes, usual.seconds, large.seconds, ratio, verdict(10, ratio <= 10), memory]


if __name__ == "__main__":
    with scratch_folder() as folder:
        header = ["Work", "Sizes", "Usual, s", "Ten times that, s", "Times as long", "At most", "Peak MB"]
        print_table(header, growth(folder))
