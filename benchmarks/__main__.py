"""Each stage beside its plain baseline: `python -m benchmarks [gaze frames metrics idle chain]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.chain import chain
from benchmarks.frames import frames
from benchmarks.gaze import gaze
from benchmarks.idle import idle
from benchmarks.metrics import metrics


def main() -> None:
    benchmarks = {function.__name__: function for function in (gaze, frames, metrics, idle, chain)}
    if not set(sys.argv[1:]) <= benchmarks.keys():
        sys.exit(__doc__)
    print("| Stage | Input | Plain, s | Ours, s | Speed-up | Target | Peak MB, plain and ours | Agreement |")
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            for row in benchmarks[name](Path(scratch)):
                print(row, flush=True)


if __name__ == "__main__":
    main()
