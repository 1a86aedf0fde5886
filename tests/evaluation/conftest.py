import pandas as pd
import pytest

from scanpath3d import WindowDataset
from tests.helpers import ASSETS, TO_WINDOWS, build, gaze_table, write_settings, write_tables

AWKWARD_NAMES = ["<script>", "=1+1", "<img src=x onerror=alert(1)>", "[a_b$%&\\x"]


def shifted_truth(file, shift_m):
    """The rows of an external file whose forecasts are the true fixations, moved to the right."""
    rows = []
    for window in WindowDataset(file, "test"):
        key = {name: window[name] for name in ("sequence", "first_fixation", "time_ns")}
        for step, (x, y, z, _) in enumerate(window["future"].tolist(), 1):
            rows.append(key | {"step": step, "x": x + shift_m, "y": y, "z": z})
    return pd.DataFrame(rows)


@pytest.fixture(scope="session")
def table_run(tmp_path_factory):
    """The settings file of a report on four test people with awkward names. Tests leave it unchanged.

    `mine` is 0.1 m and 0.3 m off with its two seeds, and `mine_low` is 0.25 m off.
    """
    folder = tmp_path_factory.mktemp("tables")
    source = write_tables(folder / "tables", 2) | {"person": ".+"}
    for seed, name in enumerate(AWKWARD_NAMES, 10):
        gaze_table(seed=seed).to_csv(folder / f"tables/{name}.csv", index=False)
    (folder / "split.json").write_text('{"train": ["person0"], "val": ["person1"], "test": ["[!p]*"]}')
    sections = {"source": source | {"path": "tables"}, "split": {"file": "split.json"}, "train": {"models": []}}
    file = write_settings(folder, **sections)
    build(file, TO_WINDOWS)
    for name, shift_m in (("a", 0.1), ("b", 0.3), ("c", 0.25)):
        shifted_truth(file, shift_m).to_parquet(folder / f"{name}.parquet")
    write_settings(
        folder, **sections, report={"external": {"mine": ["a.parquet", "b.parquet"], "mine_low": "c.parquet"}}
    )
    build(file, ASSETS)
    return file
