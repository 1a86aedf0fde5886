"""The cost of `scanpath3d compare` as reports pile up: `python -m benchmarks.compare`."""

import json
import shutil
import tempfile
import timeit
from functools import partial
from pathlib import Path

from scanpath3d import run
from scanpath3d.evaluation.report.compare import compare
from scanpath3d.pipeline.settings import load_settings
from scanpath3d.pipeline.store import Store

SETTINGS = 'store = "store"\nsource = { kind = "simulated", count = 4, seconds = 8 }\ntrain = { models = [] }\n'


def _add_reports(store: Store, count: int) -> None:
    """Copies of the latest report, each with another threshold in its record, until the store has `count`."""
    for number in range(len(list(store.reports().iterdir())), count):
        file = shutil.copytree(store.report(), store.reports() / f"{number:08}") / "record.json"
        record = json.loads(file.read_text())
        record["settings"]["fixations"]["threshold_m"] += number / 1000
        file.write_text(json.dumps(record))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "settings.toml")
        file.write_text(SETTINGS)
        run(file)
        settings = load_settings(file)
        print("\n| Kept reports | Seconds, after the imports | Milliseconds a report |")
        print("|--:|--:|--:|")
        for count in (10, 100):
            _add_reports(Store(settings.store), count)
            seconds = min(timeit.repeat(partial(compare, settings), number=1, repeat=3))
            print(f"| {count} | {seconds:.3g} | {1000 * seconds / count:.1f} |", flush=True)


if __name__ == "__main__":
    main()
