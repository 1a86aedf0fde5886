"""One epoch of each kind of model in `examples/paper.toml`, scaled to all of its epochs on all of ADT.

The time is that of the whole `models` stage, with its reading of features, its validation and its calibration.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import scratch_folder, store_with_features
from benchmarks.measure import ADT_TRAINING_WINDOWS, cost_of, print_table
from scanpath3d.model.specs import NAMED
from scanpath3d.model.stage import MODELS
from tests.helpers import build, plan_of

SEQUENCES = 20
NAMES = ["paper", "paper_trajectory", "tppgaze_3d", "lookahead"]


def models(scratch: Path) -> Iterator[list[object]]:
    file = store_with_features(scratch, SEQUENCES)  # its worker goes on to train, so torch is loaded already
    for name in NAMES:
        train = {"models": [name], "epochs": 1}
        cost = cost_of(partial(build, file, ["models"], train=train))
        (run,) = plan_of(file, train=train).summaries(MODELS.step).values()
        rate = run.train_windows / cost.seconds
        epochs = NAMED[name].epochs
        yield [f"`{name}`", run.train_windows, rate, epochs, epochs * ADT_TRAINING_WINDOWS / rate / 3600]


if __name__ == "__main__":
    with scratch_folder() as folder:
        print_table(["Model", "Windows", "Windows a second", "Epochs", "Hours for ADT"], models(folder))
