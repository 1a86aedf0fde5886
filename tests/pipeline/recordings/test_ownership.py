"""A store belongs to one source, and knows its recordings by their content."""

import os
import shutil

import pytest

from scanpath3d.pipeline.errors import UserError
from tests.helpers import TO_WINDOWS, build, gaze_table, overwrite, stamps, table_study


@pytest.fixture
def file(tmp_path):
    made = table_study(tmp_path)
    build(made, TO_WINDOWS)
    return made


def test_another_folder_is_refused_though_names_sizes_and_dates_are_equal(file, tmp_path):
    other = shutil.copytree(tmp_path / "tables", tmp_path / "other")
    for table in other.iterdir():
        overwrite(table, -3, b"77")
    before = stamps(tmp_path / "store")
    with pytest.raises(UserError, match=r"another source \(table, .*tables\)\. Set `store`"):
        build(file, TO_WINDOWS, source={"path": other})
    assert stamps(tmp_path / "store") == before


def test_moving_copying_and_touching_redo_nothing(file, tmp_path):
    os.utime(tmp_path / "tables/person0.csv", (1, 1))
    assert not any(build(file, TO_WINDOWS).values())
    shutil.copytree(tmp_path / "tables", tmp_path / "copy", copy_function=shutil.copyfile)
    assert not any(build(file, TO_WINDOWS, source={"path": "copy"}).values())
    moved = (tmp_path / "copy").rename(tmp_path / "moved")
    gaze_table(8, seed=7).to_csv(moved / "person7.csv", index=False)
    assert list(build(file, TO_WINDOWS, source={"path": moved}).values()) == [1, 1, 1, 1]


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(file, tmp_path):
    overwrite(tmp_path / "tables/person0.csv", -4, b"777")
    assert list(build(file, TO_WINDOWS).values()) == [1, 1, 1, 1]


@pytest.mark.parametrize("store", ["tables/store", "tables", "."])
def test_a_store_and_its_source_may_not_hold_each_other(tmp_path, store):
    file = table_study(tmp_path, store=store)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UserError, match=r"lies inside.*Set `store`"):
        build(file, TO_WINDOWS)
    assert set(tmp_path.rglob("*")) == before


def test_a_mistyped_path_does_not_claim_the_store(tmp_path):
    file = table_study(tmp_path)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/budget.csv").write_text("nonsense")
    with pytest.raises(UserError, match=r"budget\.csv"):
        build(file, ["recordings"], source={"path": "other"})
    assert build(file, ["recordings"]) == {"recordings": 4}


def test_a_store_of_format_1_takes_other_sequences_of_its_source(tmp_path):
    file = table_study(tmp_path)
    build(file, ["recordings"], source={"sequences": ["person0"]})
    shutil.rmtree(tmp_path / "store/.state/source")  # format 1 recorded no owner
    assert build(file, ["recordings"], source={"sequences": ["person1"]}) == {"recordings": 1}
