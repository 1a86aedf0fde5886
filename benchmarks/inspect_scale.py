"""`scanpath3d inspect` at the usual size and at ten times that: `python -m benchmarks.inspect_scale`."""

from benchmarks.inputs import scratch_folder, settings_file
from benchmarks.measure import apart, cost_of, print_table
from scanpath3d.evaluation.inspection.show import inspect
from scanpath3d.pipeline.settings import load_settings
from tests.helpers import gaze_table

RATE_HZ = 90
SIZES = [(20, 120), (200, 120), (20, 1200)]  # recordings, and the seconds of each


def _row(count: int, seconds: int) -> list[object]:
    with scratch_folder() as folder:
        tables = folder / "tables"
        tables.mkdir()
        gaze_table(seconds, RATE_HZ).to_csv(tables / "0.csv", index=False, float_format="%.6f")
        for number in range(1, count):
            (tables / f"{number}.csv").hardlink_to(tables / "0.csv")
        settings = load_settings(settings_file(folder, source={"kind": "table", "path": tables}))
        cost = apart(cost_of, inspect, settings)
        page_mb = (settings.store / "inspect/index.html").stat().st_size / 1e6
    return [count, seconds / 60, cost.seconds, cost.peak_mb, page_mb]


if __name__ == "__main__":
    print_table(["Recordings", "Minutes each", "Seconds", "Peak MB", "Page, MB"], (_row(*size) for size in SIZES))
