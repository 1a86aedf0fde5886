"""`scanpath3d inspect` at the usual size and at ten times that: `python -m benchmarks.inspect_scale`."""

import tempfile
from pathlib import Path

from benchmarks.measure import apart, cost_of
from scanpath3d.evaluation.inspection.show import inspect
from scanpath3d.pipeline.settings import load_settings
from tests.helpers import gaze_table

RATE_HZ = 90
SIZES = [(20, 120), (200, 120), (20, 1200)]  # recordings, and the seconds of each


def main() -> None:
    print("| Recordings | Minutes each | Seconds | Peak MB | Page, MB |")
    print("|--:|--:|--:|--:|--:|")
    for count, seconds in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            tables = Path(scratch, "tables")
            tables.mkdir()
            gaze_table(seconds, RATE_HZ).to_csv(tables / "0.csv", index=False, float_format="%.6f")
            for number in range(1, count):
                (tables / f"{number}.csv").hardlink_to(tables / "0.csv")
            store = Path(scratch, "store")
            cost = apart(
                cost_of, inspect, load_settings(None, {"store": store, "source": {"kind": "table", "path": tables}})
            )
            page_mb = (store / "inspect/index.html").stat().st_size / 1e6
            print(
                f"| {count} | {seconds / 60:g} | {cost.seconds:.1f} | {cost.peak_mb:,.0f} | {page_mb:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
