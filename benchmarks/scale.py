"""Time and memory on ten times ADT's sequences, and on more features than fit in memory."""

import resource
from functools import partial
from pathlib import Path

from benchmarks.commands import command
from benchmarks.inputs import repeat, scratch_folder, settings_file, simulate, store_with_features
from benchmarks.measure import Cost, apart, cost_of, print_table
from scanpath3d.pipeline.engine.files import size_of
from tests.helpers import SMALL_PAPER, build

CAP_GB = 4


def _sequences(count: int) -> list[object]:
    with scratch_folder() as folder:
        sequences = repeat(simulate(2, seconds=100), folder / "sequences", count)
        cost = cost_of(command("run", settings_file(folder, source={"path": sequences}, train={"models": []})))
    return [f"{count:,} sequences of 3,000 samples, to the heuristics' report", cost.seconds, cost.peak_mb]


def _train_under_cap(file: Path) -> Cost:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_GB * 10**9,) * 2)  # workers inherit it; it counts mapped files too
    train = {"models": ["paper"], "epochs": 1, "variants": {"paper": SMALL_PAPER}}  # it is the reading that is tried
    return cost_of(partial(build, file, ["models"], train=train, compute={"threads": 1}))


def _cache(count: int) -> list[object]:
    with scratch_folder() as folder:
        cost = apart(_train_under_cap, apart(store_with_features, folder, count))
        size = f"{size_of(folder / 'store/features') / 1e9:.0f} GB of features"
    return [f"An epoch of a narrow `paper` on {size}, in {CAP_GB} GB of address space", cost.seconds, cost.peak_mb]


if __name__ == "__main__":
    print_table(["Work", "Seconds", "Peak MB"], [_sequences(184), _sequences(1840), _cache(100)])
