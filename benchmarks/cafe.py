"""Train `lookahead` on the café data, on one core in float32 and by default."""

import tarfile
from functools import partial
from pathlib import Path

from benchmarks.inputs import KEPT, real_data, scratch_folder, settings_file
from benchmarks.measure import Comparison, apart, cost_of, print_comparisons
from scanpath3d.model.specs import NAMED
from scanpath3d.model.stage import MODELS
from tests.helpers import TO_WINDOWS, build, plan_of


def cafe(scratch: Path, archive: Path) -> Comparison:
    if not (KEPT / "cafe").exists():
        with tarfile.open(archive) as files:
            files.extractall(scratch, filter="data")
        (scratch / "cafe").rename(KEPT / "cafe")
    source = {"kind": "cafe", "path": KEPT / "cafe"}
    train = {"models": ["lookahead"]}
    file = settings_file(scratch, source=source, split={"file": archive.with_name("cafe-split.json")}, train=train)
    apart(build, file, TO_WINDOWS)

    costs, errors = [], []
    for compute in ({"threads": 1, "precision": "float32"}, {}):
        costs.append(apart(cost_of, partial(build, file, ["models"], compute=compute)))
        (run,) = plan_of(file, compute=compute).summaries(MODELS.step).values()
        errors.append(f"{run.val_euc:.4f}")
    size = f"{NAMED['lookahead'].epochs} x {run.train_windows:,} windows"
    return Comparison("Training `lookahead`", size, *costs, 2, f"validation EUC {' and '.join(errors)}")


def main() -> None:
    if (archive := real_data("cafe.tar.xz")) is None:
        print("Skipped: SCANPATH3D_REAL_DATA has no cafe.tar.xz.")
        return
    with scratch_folder() as folder:
        print_comparisons([cafe(folder, archive)])


if __name__ == "__main__":
    main()
