"""Gaze points, from a sequence's files to its Parquet file, on simulated sequences with a twin of ADT's size."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import plain
from benchmarks.inputs import repeat, scratch_folder, settings_file, simulate
from benchmarks.measure import Comparison, Cost, apart, cost_of, print_comparisons
from scanpath3d.pipeline.geometry import length
from scanpath3d.pipeline.recordings.recording import XYZ
from tests.helpers import build

STILL, MOVING = 304, 45  # objects in the real ADT sample; a moving one has a row for every frame


def _furnish(sequence: Path) -> None:
    """Repeat the simulated room's few objects under new ids, until there are as many as in ADT's apartment."""
    files = [sequence / name for name in ("scene_objects.csv", "3d_bounding_box.csv")]
    tables = [pd.read_csv(file, dtype={"object_uid": str}) for file in files]
    known = json.loads((sequence / "instances.json").read_text())
    instances = {}
    copies = []
    for kind, count in (("static", STILL), ("dynamic", MOVING)):
        copies += np.resize([uid for uid in known if known[uid]["motion_type"] == kind], count).tolist()
    for new, uid in enumerate(copies, 10**15):
        instances[new] = known[uid] | {"instance_id": new, "instance_name": f"{known[uid]['instance_name']}_{new}"}
    (sequence / "instances.json").write_text(json.dumps(instances))
    ids = pd.DataFrame({"object_uid": copies, "new": list(instances)})
    for file, table in zip(files, tables, strict=True):
        table = table.merge(ids)
        table.assign(object_uid=table["new"]).drop(columns="new").to_csv(file, index=False)


def _side(side: str, inputs: list[Path]) -> list[Cost]:
    def work(folder: Path) -> None:
        if side == "ours":
            build(settings_file(folder, source={"path": folder / "sequences"}), ["recordings", "gaze_points"])
            return
        for sequence in (folder / "sequences").iterdir():
            plain.gaze_points(sequence, folder / f"{sequence.name}.parquet", skip_objects=side == "trimmed")

    return [cost_of(work, folder) for folder in inputs][1:]  # the first loads the libraries


def _agreement(folder: Path) -> str:
    expected = pd.read_parquet(folder / "copy_seq0001.parquet").set_index("time_ns")
    found = pd.read_parquet(folder / "store/gaze_points/copy_seq0001.parquet").query("valid")
    error = length((found.set_index("time_ns")[XYZ] - expected).dropna().to_numpy()).max()
    unmatched = len(expected.index.symmetric_difference(found["time_ns"]))
    return f"{error * 1000:.3f} mm apart; {unmatched} unmatched"


def gaze(scratch: Path) -> Iterator[Comparison]:
    sequences = [shutil.copytree(made, scratch / made.name) for made in simulate(2, seconds=100)]
    for sequence in sequences:
        _furnish(sequence)
    counts = (2, 4, 184)
    inputs = [repeat(sequences, scratch / str(count) / "sequences", count).parent for count in counts]
    ours = apart(_side, "ours", inputs)
    for side, work in {"stock": "Gaze points", "trimmed": "The same, the baseline told to skip objects"}.items():
        for count, slow, fast in zip(counts[1:], apart(_side, side, inputs), ours, strict=True):
            yield Comparison(work, f"{count} x 3,000 samples", slow, fast, notes=_agreement(scratch / str(count)))


if __name__ == "__main__":
    with scratch_folder() as folder:
        print_comparisons(gaze(folder))
