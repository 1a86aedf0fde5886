"""Latency and memory of live forecasts of fixations: `python -m benchmarks.live [MINUTES]`.

A simulated recording is replayed in a loop, as fast as it is taken. For the model with video, each sample comes with a
1408 px frame.
"""

import sys
import time
from pathlib import Path

import numpy as np
import psutil

import scanpath3d
from benchmarks.inputs import TO_FEATURES, scratch_folder, settings_file, simulate
from benchmarks.measure import apart, busy_programs, print_table
from scanpath3d.pipeline.engine.workers import cores
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from tests.helpers import build


def _replay(model: Path, recording: Path, with_video: bool, minutes: float) -> list[object]:
    points = scanpath3d.predict(model.with_name("lookahead_gaze"), recording).gaze_points
    times, poses, gaze = (points[columns].to_numpy() for columns in ("time_ns", POSE, XYZ))
    frame = np.zeros((1408, 1408, 3), np.uint8) if with_video else None
    lap_ns = int(times[-1] - times[0]) + 10**9
    laps = max(round(minutes * 60e9 / lap_ns), 2)

    live = scanpath3d.LiveForecaster(model)
    seconds = np.ones((laps, len(times)), np.float32)
    gave_forecast = np.ones((laps, len(times)), bool)
    memory = []
    for lap in range(laps):
        for row in range(len(times)):
            start = time.perf_counter()
            forecast = live.push(int(times[row]) + lap * lap_ns, poses[row], gaze[row], frame)
            seconds[lap, row] = time.perf_counter() - start
            gave_forecast[lap, row] = forecast is not None
        memory.append(psutil.Process().memory_info().rss / 1e6)

    timed = "any `push`" if with_video else "a `push` that returns a forecast"
    median, tail = np.percentile(seconds if with_video else seconds[gave_forecast], [50, 99]) * 1000
    return [f"`{model.name}`: {timed}", median, tail, f"{memory[0]:,.0f} and {memory[-1]:,.0f}"]


def main(minutes: float = 5) -> None:
    with scratch_folder() as folder:
        source = {"path": simulate(4, seconds=4)[0].parent}
        file = settings_file(folder, source=source, train={"models": ["lookahead_gaze", "lookahead"], "epochs": 1})
        apart(build, file, [*TO_FEATURES, "models"])
        models, recording = folder / "store/models", simulate(2, seconds=30)[0]
        rows = [
            apart(_replay, models / "lookahead_gaze", recording, False, minutes),
            apart(_replay, models / "lookahead", recording, True, 1),
        ]
        with busy_programs(cores()):
            _, *figures = apart(_replay, models / "lookahead_gaze", recording, False, 1)
        rows.insert(1, ["The same, while other programs use every core", *figures])
    print_table(["Stream", "Median, ms", "99th percentile, ms", "MB, first and last"], rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
