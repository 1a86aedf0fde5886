"""The time and memory that one long table needs, stage by stage: `python -m benchmarks.long_table [HOURS]`."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.spatial.transform import Rotation

from benchmarks.inputs import scratch_folder, settings_file
from benchmarks.measure import Cost, apart, cost_of
from scanpath3d.pipeline.recordings.formats.tables.layout import TIME, VECTORS
from tests.helpers import TO_WINDOWS, build

RATE_HZ = 120
TARGET_MB = 1500  # for ten hours
_NAMES = [TIME, *VECTORS["head"], *VECTORS["head_q"], *VECTORS["gaze"]]
_MINUTE = 60 * RATE_HZ


def _minute(number: int, random: np.random.Generator) -> pa.Table:
    """A head that sways, and gaze that jumps six times a second between points about 2 m ahead."""
    time = (number * _MINUTE + np.arange(_MINUTE)) / RATE_HZ
    head = np.column_stack([0.3 * np.sin(time), np.full_like(time, -1.6), 0.2 * np.cos(0.7 * time)])
    turn = Rotation.from_euler("YX", np.column_stack([0.4 * np.sin(0.5 * time), 0.1 * np.cos(time)]))
    target = np.cumsum(random.random(_MINUTE) < 6 / RATE_HZ)
    gaze = random.normal([0, -1.4, 2], 0.4, (target[-1] + 1, 3))[target] + random.normal(0, 0.003, (_MINUTE, 3))
    return pa.table(list(np.column_stack([time, head, turn.as_quat(), gaze]).round(7).T), names=_NAMES)


def write_table(file: Path, hours: float) -> None:
    random = np.random.default_rng(0)
    with pyarrow.csv.CSVWriter(file, pa.schema(dict.fromkeys(_NAMES, pa.float64()))) as writer:
        for number in range(round(hours * 60)):
            writer.write_table(_minute(number, random))


def _run(settings: Path) -> list[Cost]:
    """All stages in one run's processes, so that what one leaves in memory counts against the next."""
    return [cost_of(build, settings, [stage]) for stage in TO_WINDOWS]


def main(hours: float = 10.0) -> None:
    with scratch_folder() as folder:
        file = folder / "long.csv"
        write_table(file, hours)
        print(f"One table of {hours:g} hours at {RATE_HZ} Hz, {file.stat().st_size / 1e6:,.0f} MB of CSV\n")
        costs = apart(_run, settings_file(folder, source={"kind": "table", "path": file}))
    print("| Stage | Seconds | Peak MB |\n|---|--:|--:|")
    for stage, cost in zip(TO_WINDOWS, costs, strict=True):
        missed = f", over the target of {TARGET_MB:,}" if cost.peak_mb > TARGET_MB else ""
        print(f"| `{stage}` | {cost.seconds:.3g} | {cost.peak_mb:,.0f}{missed} |")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
