"""The time and memory that one long table needs, stage by stage: `python -m benchmarks.long_table [HOURS]`."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from benchmarks.inputs import scratch_folder, settings_file
from benchmarks.measure import Cost, apart, cost_of, print_table, verdict
from tests.helpers import TO_WINDOWS, build, gaze_table

RATE_HZ = 120
TARGET_MB = 1500  # for ten hours


def write_table(file: Path, hours: float) -> None:
    table = pa.Table.from_pandas(gaze_table(hours * 3600, RATE_HZ).round(7))
    pyarrow.csv.write_csv(table, file)


def _run(settings: Path) -> list[Cost]:
    """All stages in one run's processes, so that what one leaves in memory counts against the next."""
    return [cost_of(build, settings, [stage]) for stage in TO_WINDOWS]


def main(hours: float = 10.0) -> None:
    with scratch_folder() as folder:
        file = folder / "long.csv"
        apart(write_table, file, hours)
        print(f"One table of {hours:g} hours at {RATE_HZ} Hz, {file.stat().st_size / 1e6:,.0f} MB of CSV\n")
        costs = apart(_run, settings_file(folder, source={"kind": "table", "path": file}))
    rows = [
        [f"`{stage}`", cost.seconds, cost.peak_mb, verdict(TARGET_MB, cost.peak_mb <= TARGET_MB)]
        for stage, cost in zip(TO_WINDOWS, costs, strict=True)
    ]
    print_table(["Stage", "Seconds", "Peak MB", "At most"], rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
