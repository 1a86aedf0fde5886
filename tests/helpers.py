import json
import os
from pathlib import Path
from time import monotonic, sleep

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from scanpath3d.evaluation.chain import STAGES, open_run
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.pipeline.settings import load_settings

ROOT = Path(__file__).parent.parent
NAMES = [f"Apartment_release_work_seq{number}_M1292" for number in (101, 102, 103, 104)]
SMALL_PAPER = {"width": 16, "heads": 1, "feed_forward": 16, "layers": 1}
TO_WINDOWS = ["recordings", "gaze_points", "fixations", "windows"]
ASSETS = [*TO_WINDOWS, "frames", "features", "models", "predictions", "eval_report"]


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=str)


def write_settings(folder, **sections):
    folder.mkdir(parents=True, exist_ok=True)
    sections = {"store": "store", "compute": {"threads": 1}} | sections
    (folder / "settings.toml").write_text("".join(f"{key} = {_toml(value)}\n" for key, value in sections.items()))
    return folder / "settings.toml"


def build(file, assets=ASSETS, **overrides):
    """Run assets without Dagster. Returns how many units each one computed."""
    with open_run(load_settings(file, overrides), assets) as run:
        return {asset: run.materialize(STAGES[asset]) for asset in assets}


def plan_of(file, **overrides):
    return Experiment(load_settings(file, overrides))


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def gaze_table(seconds=20.0, rate_hz=30.0, seed=0):
    """A head that sways, and gaze that jumps between points about 2 m ahead, in the default table columns."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate_hz)) / rate_hz
    head = np.column_stack([0.3 * np.sin(time), np.full_like(time, -1.6), 0.2 * np.cos(0.7 * time)])
    turn = Rotation.from_euler("YX", np.column_stack([0.4 * np.sin(0.5 * time), 0.1 * np.cos(time)]))
    target = np.cumsum(random.random(len(time)) < 6 / rate_hz)
    gaze = random.normal([0, -1.4, 2], 0.4, (target[-1] + 1, 3))[target] + random.normal(0, 0.003, (len(time), 3))
    columns = ["time_s", *(f"head_{c}" for c in ("x", "y", "z", "qx", "qy", "qz", "qw")), "gaze_x", "gaze_y", "gaze_z"]
    return pd.DataFrame(np.column_stack([time, head, turn.as_quat(), gaze]), columns=columns)


def write_tables(folder, count=4, **options):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        gaze_table(seed=seed, **options).to_csv(folder / f"person{seed}.csv", index=False)
    return {"kind": "table", "path": folder}


TINY_MODEL = {"models": ["tiny"], "epochs": 1, "variants": {"tiny": SMALL_PAPER | {"base": "paper_trajectory"}}}
WITHOUT_REPORT = ASSETS[:-1]


def table_study(folder, count=4, seconds=8, **sections):
    """A settings file for short tables of `count` people, with no model unless `train` is given."""
    source = write_tables(folder / "tables", count, seconds=seconds) | sections.pop("source", {})
    return write_settings(folder, **{"source": source, "train": {"models": []}} | sections)


def overwrite(file, offset, content):
    """Change bytes as a failing disk does: the file keeps its size and its date."""
    status = file.stat()
    with file.open("r+b") as stream:
        stream.seek(offset if offset >= 0 else status.st_size + offset)
        stream.write(content)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def wait_for(condition, seconds=120):
    deadline = monotonic() + seconds
    while not condition():
        assert monotonic() < deadline
        sleep(0.01)
