"""The ten metrics, on planar paths, which are all that `multimatch_gaze` takes."""

from collections.abc import Iterator

import numpy as np

from benchmarks import plain
from benchmarks.inputs import random_paths
from benchmarks.measure import Comparison, measured, print_comparisons
from scanpath3d.evaluation.metrics import PAPER_METRICS, score


def metrics() -> Iterator[Comparison]:
    for count in (646, 10_000):
        pred, truth = random_paths(count, 10) * [1, 1, 0, 1]
        plain.metrics(pred[0], truth[0])
        with measured() as slow:
            expected = np.array([plain.metrics(*pair) for pair in zip(pred, truth, strict=True)])
        with measured() as fast:
            found = score(pred, truth)
        error = np.abs(np.column_stack([found[name] for name in PAPER_METRICS]) - expected).max()
        yield Comparison("Metrics", f"{count:,} windows", slow, fast, notes=f"largest difference {error:.0e}")


if __name__ == "__main__":
    print_comparisons(metrics())
