"""The cost of scoring long paths: `python -m benchmarks.long_paths`. Four times the length is 16 times the cells."""

import timeit
from functools import partial

import numpy as np

from scanpath3d import score

TARGET = 20


def _seconds(windows: int, fixations: int) -> float:
    random = np.random.default_rng(fixations)
    pred, truth = random.normal(0, 0.3, (2, windows, fixations, 4)).cumsum(axis=2)
    pred[..., 3], truth[..., 3] = random.uniform(0.03, 0.5, (2, windows, fixations))
    return min(timeit.repeat(partial(score, pred, truth), number=1, repeat=3))


def main() -> None:
    print("| Windows | 64 fixations, s | 256 fixations, s | Ratio | Target |")
    print("|--:|--:|--:|--:|---|")
    for windows in (10, 100, 1000):
        short, long = _seconds(windows, 64), _seconds(windows, 256)
        missed = "" if long / short <= TARGET else ", missed"
        print(f"| {windows:,} | {short:.3g} | {long:.3g} | {long / short:.1f} | at most {TARGET}{missed} |", flush=True)


if __name__ == "__main__":
    main()
