"""Whatever is done to a study between runs, its store loses nothing and ends as a fresh one would."""

import json
import os

import numpy as np
import pandas as pd
import pytest

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.splits import as_lists
from tests.helpers import TINY_MODEL, WITHOUT_REPORT, build, gaze_table, plan_of, table_study

CHANGES = [{"fixations": {"threshold_m": 0.07}}, {"windows": {"future": 5}}, {"train": {"seeds": [1]}}]


class Study:
    def __init__(self, folder, seed):
        self.random = np.random.default_rng(seed)
        self.file = table_study(folder, 5, train=TINY_MODEL)
        self.tables, self.store = folder / "tables", folder / "store"
        self.added = 5
        self.splits, self.kept = {}, {}

    def some(self, count=1):
        return list(self.random.choice(sorted(self.tables.iterdir()), count, replace=False))

    def add(self):
        gaze_table(8, seed=self.added).to_csv(self.tables / f"person{self.added}.csv", index=False)
        self.added += 1

    def delete(self):
        self.some()[0].unlink()
        if len(list(self.tables.iterdir())) < 3:
            self.add()

    def touch(self):
        os.utime(self.some()[0], (int(self.random.integers(10**9)),) * 2)

    def narrow(self):
        return {"source": {"sequences": [table.stem for table in self.some(3)]}}

    def change(self):
        """For one run; the next changes it back."""
        return CHANGES[self.random.integers(len(CHANGES))]

    def annotate(self):
        folders = sorted([*self.store.glob("models/*/runs/*"), *self.store.glob("recordings/*")])
        note = self.random.choice(folders) / "notes.txt"
        note.write_text("mine")
        self.kept[note] = b"mine"

    def run(self, overrides):
        try:
            build(self.file, WITHOUT_REPORT, **overrides)
        except UserError as error:
            assert "split has no recording" in str(error)
        for name, split in plan_of(self.file, **overrides).splits.items():
            assert self.splits.setdefault(name, split) == split
        for weights in self.store.glob("models/*/runs/*/weights.safetensors"):
            self.kept.setdefault(weights, weights.read_bytes())
        assert all(path.read_bytes() == content for path, content in self.kept.items())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_any_history_keeps_splits_models_and_notes_and_gives_a_fresh_store_s_tables(tmp_path, seed):
    study = Study(tmp_path, seed)
    study.run({})
    actions = [study.add, study.delete, study.touch, study.narrow, study.change, study.annotate]
    for action in study.random.permutation(actions * 2):
        study.run(action() or {})
    while len(set(plan_of(study.file).splits.values())) < 3:
        study.add()
        study.run({})
    build(study.file)

    (tmp_path / "split.json").write_text(json.dumps(as_lists(plan_of(study.file).splits)))
    build(study.file, store="fresh", split={"file": "split.json"})
    for table in ("windows.parquet", "predictions/tiny.parquet", "report/metrics.parquet"):
        old, fresh = (pd.read_parquet(tmp_path / store / table) for store in ("store", "fresh"))
        pd.testing.assert_frame_equal(old, fresh, check_exact=True)
