"""The cost of scoring long paths: `python -m benchmarks.long_paths`. Four times the length is 16 times the cells."""

from functools import partial

from benchmarks.inputs import random_paths
from benchmarks.measure import best_seconds, print_table, verdict
from scanpath3d import score

TARGET = 20


def _row(windows: int) -> list[object]:
    scorings = {}
    for fixations in (64, 256):
        scorings[str(fixations)] = partial(score, *random_paths(windows, fixations))
    short, long = best_seconds(scorings, 3).values()
    return [windows, short, long, long / short, verdict(TARGET, long / short <= TARGET)]


if __name__ == "__main__":
    header = ["Windows", "64 fixations, s", "256 fixations, s", "Times as long", "At most"]
    print_table(header, map(_row, (10, 100, 1000)))
