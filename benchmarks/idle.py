"""A run with nothing to do."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Cost, Row, cost_of, repeat, simulate

_EMPTY_RUN = """
import dagster as dg
assets = [dg.asset(lambda: None, name=f"a{i}", deps=[f"a{i - 1}"] if i else []) for i in range(9)]
dg.materialize(assets, run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}})
"""


def idle(scratch: Path) -> Iterator[Row]:
    """Whole commands, the best of five in turns, against nine empty Dagster assets."""

    def run(words: list[str | Path]) -> None:
        subprocess.run([sys.executable, *words], check=True, capture_output=True)

    def fastest(commands: list[list[str | Path]]) -> list[Cost]:
        rounds = [[cost_of(run, words) for words in commands] for _ in range(5)]
        return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)]

    sequences = simulate(scratch / "made", 2, seconds=20)
    for count in (8, 184):
        file, folder = scratch / f"{count}.toml", repeat(sequences, scratch / str(count), count)
        file.write_text(f"store = '{count}.store'\nsource.path = '{folder}'\ntrain.models = []")
        slow, fast = fastest([["-c", _EMPTY_RUN], ["-m", "scanpath3d", "run", file]])
        yield Row("Nothing to do", f"{count} sequences", slow, fast, 1 / 1.5, "")
