"""Latency and memory of live forecasting: `python -m benchmarks.live MODEL RECORDING [HOURS]`.

The recording is replayed in a loop. For a model with video, each sample comes with a 1408 px frame.
"""

import sys
import time

import numpy as np
import psutil

from scanpath3d.model.inference.live import LiveForecaster
from scanpath3d.model.inference.predict import predict
from scanpath3d.pipeline.recordings.recording import POSE, XYZ


def main(model: str, recording: str, hours: str = "0.2") -> None:
    points, live = predict(model, recording).gaze_points, LiveForecaster(model)
    times, poses, gaze = (points[columns].to_numpy() for columns in ("time_ns", POSE, XYZ))
    frame = np.zeros((1408, 1408, 3), np.uint8) if live._encoder else None
    lap_ns = int(times[-1] - times[0]) + 10**9
    laps = max(round(float(hours) * 3600e9 / lap_ns), 2)
    seconds, made, memory = np.ones((laps, len(times)), np.float32), np.ones((laps, len(times)), bool), []
    for lap in range(laps):
        for row in range(len(times)):
            start = time.perf_counter()
            made[lap, row] = live.push(int(times[row]) + lap * lap_ns, poses[row], gaze[row], frame) is not None
            seconds[lap, row] = time.perf_counter() - start
        memory.append(psutil.Process().memory_info().rss / 1e6)
    for label, values in (("every push", seconds), ("pushes that return a forecast", seconds[made])):
        median, tail = np.percentile(values, [50, 99]) * 1000
        print(f"{label}: {values.size:,}, median {median:.2f} ms, 99th percentile {tail:.2f} ms")
    print(
        f"memory: {memory[0]:.0f} MB after the first lap, {memory[-1]:.0f} MB after {laps * lap_ns / 3600e9:.1f} hours"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
