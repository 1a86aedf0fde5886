"""The cost of `scanpath3d compare` as reports pile up: `python -m benchmarks.compare`."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import scratch_folder, settings_file
from benchmarks.measure import best_seconds, print_table
from scanpath3d.evaluation.report.compare import compare
from scanpath3d.pipeline.settings import load_settings
from scanpath3d.pipeline.store import Store
from tests.helpers import build


def _add_reports(store: Store, count: int) -> None:
    """Copies of the latest report, each with another threshold in its record, until the store has `count`."""
    for number in range(len(list(store.reports().iterdir())), count):
        file = shutil.copytree(store.report(), store.reports() / f"{number:08}") / "record.json"
        record = json.loads(file.read_text())
        record["settings"]["fixations"]["threshold_m"] += number / 1000
        file.write_text(json.dumps(record))


def _rows(file: Path) -> Iterator[list[object]]:
    settings = load_settings(file)
    for count in (10, 100):
        _add_reports(Store(settings.store), count)
        yield [count, *best_seconds({"compare": partial(compare, settings)}, 3).values()]


if __name__ == "__main__":
    with scratch_folder() as folder:
        file = settings_file(folder, source={"count": 4, "seconds": 8}, train={"models": []})
        build(file)
        print_table(["Kept reports", "Seconds, after the imports"], _rows(file))
