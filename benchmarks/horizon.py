"""Latency and memory of forecasts by time: `python -m benchmarks.horizon [MINUTES]`.

Each made-up sample is pushed to the shipped model, and then `at` is asked. The work does not depend on the gaze.
"""

import sys
import time

import numpy as np
import psutil
from scipy.spatial.transform import Rotation

from benchmarks.measure import print_table
from scanpath3d import LiveForecaster

LAP_S = 30
TARGETS = {number: ([number / 5 - 2, 0, 2], 0.1) for number in range(20)}


def measure(rate_hz: int, minutes: float) -> list[object]:
    random = np.random.default_rng(0)
    count = LAP_S * rate_hz
    heads = Rotation.from_euler("y", np.sin(np.linspace(0, 8 * np.pi, count))[:, None])
    poses = np.column_stack([np.zeros((count, 3)), heads.as_quat()])
    points = heads.apply(random.normal([0, 0, 2], 0.3, (count, 3))[np.arange(count) * 3 // rate_hz])
    points += random.normal(0, 0.002, points.shape)

    live = LiveForecaster(up=[0, -1, 0])
    laps = max(round(minutes * 60 / LAP_S), 2)
    seconds = np.ones((laps, count))
    memory = []
    for lap in range(laps):
        for row in range(count):
            start = time.perf_counter()
            live.push((lap * count + row) * 10**9 // rate_hz, poses[row], points[row])
            live.at(0.3)
            seconds[lap, row] = time.perf_counter() - start
        memory.append(psutil.Process().memory_info().rss / 1e6)

    start = time.perf_counter()
    for _ in range(200):
        live.chances(TARGETS, 0.5)
    chances_ms = (time.perf_counter() - start) / 200 * 1000
    median, tail = np.percentile(seconds, [50, 99]) * 1000
    return [rate_hz, median, tail, chances_ms, f"{memory[0]:.0f} and {memory[-1]:.0f}"]


def main(minutes: float = 5) -> None:
    header = ["Samples a second", "Median, ms", "99th percentile, ms", "20 chances, ms", "MB, first and last"]
    print_table(header, (measure(rate_hz, minutes) for rate_hz in (10, 72, 200)))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
