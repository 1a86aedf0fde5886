"""Whole commands that should answer at once, each beside the least that its libraries take."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import repeat, scratch_folder, settings_file, simulate
from benchmarks.measure import best_seconds, print_table, python, verdict
from tests.helpers import ROOT, gaze_table

ROUNDS = 3
_EMPTY_RUN = """
import dagster as dg
assets = [dg.asset(lambda: None, name=f"a{i}", deps=[f"a{i - 1}"] if i else []) for i in range(9)]
dg.materialize(assets, run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}})
"""


def command(*words: object) -> Callable[[], None]:
    return partial(python, "-m", "scanpath3d", *words)


def ways_to_run(file: Path) -> dict[str, Callable[[], None]]:
    """Each makes the report of a settings file in a new process."""
    home = file.parent / "dagster"
    home.mkdir(exist_ok=True)
    shutil.copy(ROOT / "dagster.yaml", home)
    environment = os.environ | {"DAGSTER_HOME": str(home), "SCANPATH3D_SETTINGS": str(file)}
    materialize = ["asset", "materialize", "-m", "scanpath3d.assets.definitions", "--select", "*eval_report"]
    return {
        "`scanpath3d run`": command("run", file),
        "`scanpath3d.run`": partial(python, "-c", f"import scanpath3d; scanpath3d.run({str(file)!r})"),
        "`dagster asset materialize`": partial(python, "-m", "dagster", *materialize, env=environment),
    }


def _nothing_to_do(folder: Path, count: int) -> Iterator[list[object]]:
    sequences = repeat(simulate(2, seconds=30), folder / "sequences", count)
    file = settings_file(folder, source={"path": sequences}, train={"models": []})
    command("run", file)()
    runs = ways_to_run(file)
    others = {"empty": partial(python, "-c", _EMPTY_RUN), "status": command("status", file)}
    seconds = best_seconds(runs | others, ROUNDS)
    for way in runs:
        ratio = seconds[way] / seconds["empty"]
        yield [f"{way}, with nothing to do", f"{count} sequences", seconds[way], "nine empty assets", ratio, ""]
    yield ["`scanpath3d status`", f"{count} sequences", seconds["status"], "", "", ""]


def _predict(folder: Path) -> list[object]:
    gaze_table(seconds=60, rate_hz=120).to_csv(folder / "gaze.csv", index=False, float_format="%.6f")
    predict = command("predict", "pretrained", folder / "gaze.csv", "--out", folder / "forecasts.parquet")
    seconds = best_seconds({"predict": predict, "torch": partial(python, "-c", "import torch")}, 5)
    ratio = seconds["predict"] / seconds["torch"]
    work = "`scanpath3d predict pretrained`"
    return [work, "a minute at 120 Hz", seconds["predict"], "`import torch`", ratio, verdict(1.5, ratio <= 1.5)]


def commands(scratch: Path) -> Iterator[list[object]]:
    for count in (8, 184):
        yield from _nothing_to_do(scratch / str(count), count)
    yield _predict(scratch)


if __name__ == "__main__":
    with scratch_folder() as folder:
        print_table(["Command", "Input", "Seconds", "Beside", "Times as long", "At most"], commands(folder))
