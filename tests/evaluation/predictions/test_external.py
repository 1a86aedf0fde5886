import numpy as np
import pandas as pd
import pytest

from scanpath3d.evaluation.predictions.external import read_external
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.windows.load import load_split
from tests.helpers import plan_of


@pytest.fixture
def rows(table_run):
    """The truth, 0.1 m to the right."""
    return pd.read_parquet(table_run.parent / "a.parquet")


@pytest.fixture
def errors_of(table_run, tmp_path):
    windows = load_split(plan_of(table_run), "test")

    def read(*tables):
        files = [tmp_path / f"{number}.csv" for number in range(len(tables))]
        for table, file in zip(tables, files, strict=True):
            table.to_csv(file, index=False)
        by_seed = read_external(files, windows)
        return {seed: np.abs(paths - windows.truth())[..., :3].sum(axis=2).mean() for seed, paths in by_seed.items()}

    return read


def test_seeds_come_from_a_column_or_from_the_order_of_the_files(rows, errors_of):
    further = rows.assign(x=rows["x"] + 1)
    shuffled = pd.concat([further.assign(seed=7), rows.assign(seed=3)]).sample(frac=1, random_state=0)
    assert errors_of(shuffled) == pytest.approx({3: 0.1, 7: 1.1}, abs=1e-5)
    assert errors_of(further, rows) == pytest.approx({0: 1.1, 1: 0.1}, abs=1e-5)


def test_files_may_each_hold_a_part_of_one_seed(rows, errors_of):
    seeded = rows.assign(seed=2)
    assert errors_of(seeded[:30], seeded[30:]) == pytest.approx({2: 0.1}, abs=1e-5)


BROKEN = {
    "misses forecasts.*for 1 of": lambda rows: [rows[:-10]],
    "more than one forecast for 1 of": lambda rows: [pd.concat([rows, rows[:1]])],
    "other settings": lambda rows: [rows.assign(time_ns=1)],
    "seed 5, misses forecasts": lambda rows: [pd.concat([rows.assign(seed=4), rows[1:].assign(seed=5)])],
    "0.csv with .*1.csv has more than one": lambda rows: [rows.assign(seed=0), rows.assign(seed=0)],
    "not a whole number": lambda rows: [rows.assign(seed=0.5)],
    "infinite duration_s": lambda rows: [rows.assign(duration_s=np.inf)],
}


@pytest.mark.parametrize("message", BROKEN)
def test_bad_files_are_refused(rows, errors_of, message):
    with pytest.raises(UserError, match=message):
        errors_of(*BROKEN[message](rows))
