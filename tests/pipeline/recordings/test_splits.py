"""No recording changes its split unasked, and no split gives another away."""

import json
import os
import shutil
from collections import Counter

import pandas as pd
import pytest

import scanpath3d
from scanpath3d.evaluation.chain import open_run
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.names import shared_people
from scanpath3d.pipeline.settings import load_settings
from scanpath3d.pipeline.windows.load import load_split
from tests.helpers import NAMES, TINY_MODEL, TO_WINDOWS, build, gaze_table, plan_of, table_study, write_settings


def study(folder, names, **sections):
    """Splits need no more of a recording than its name and its bytes."""
    add(folder, names)
    source = {"kind": "table", "path": "tables"} | sections.pop("source", {})
    return write_settings(folder, source=source, train={"models": []}, **sections)


def add(folder, names):
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / f"tables/{name}.csv").write_text(name)


def settle(file, **overrides):
    """The splits that a run would use and leave in the store."""
    with open_run(load_settings(file, overrides), []) as run:
        run.plan.remember()
        return run.plan.splits


def takes(count, first=0):
    return [f"take{number}" for number in range(first, first + count)]


@pytest.mark.parametrize("tried", [1, 2, 3, 5])
def test_a_trial_on_a_few_recordings_keeps_their_splits(tmp_path, tried):
    file = study(tmp_path, takes(20))
    trial = settle(file, source={"sequences": takes(tried)})
    everything = settle(file)
    assert trial.items() < everything.items() and "train" in trial.values()
    assert Counter(everything.values()) == {"train": 16, "val": 2, "test": 2}


def test_deleting_the_test_recordings_moves_no_other_and_they_come_back_to_it(tmp_path):
    file = study(tmp_path, takes(20))
    before = settle(file)
    tested = [name for name in before if before[name] == "test"]
    for name in tested:
        (tmp_path / f"tables/{name}.csv").unlink()
    assert settle(file).items() < before.items()
    with pytest.raises(UserError, match=r"The test split has no recording\. Add recordings"):
        plan_of(file).require_split("test")
    add(tmp_path, [*tested, "new"])
    assert settle(file).items() > before.items()


def test_only_new_split_settings_split_anew_and_the_run_says_so(tmp_path, caplog):
    file = study(tmp_path, takes(20))
    first = settle(file)
    assert settle(file, fixations={"threshold_m": 0.2}) == first and not caplog.text
    for change in ({"split": {"seed": 1}}, {"source": {"person": r"(\d)$"}}):
        caplog.clear()
        assert settle(file, **change) != first and "split anew" in caplog.text
        assert settle(file) == first


def test_a_trial_on_a_few_adt_sequences_leads_to_the_standard_split(real_data, tmp_path):
    def settings(folder):
        return write_settings(tmp_path / folder, source={"links": real_data / "adt-links-no-urls.json"})

    standard = settle(settings("fresh"))
    few = [name for name in standard if standard[name] == "train"][:3]
    settle(settings("tried"), source={"sequences": few})
    with pytest.raises(UserError, match=r"val split has no recording.*such as Apartment_.*source\.sequences"):
        plan_of(settings("tried"), source={"sequences": few}).require_split("val")
    assert settle(settings("tried")) == standard
    assert Counter(standard.values()) == {"train": 147, "val": 18, "test": 19}


def test_one_recording_runs_as_far_as_features_and_a_model_says_what_it_lacks(adt, encoder, tmp_path):
    file = write_settings(tmp_path, source={"path": adt / NAMES[0]}, features={"encoder": encoder})
    assert build(file, [*TO_WINDOWS, "frames", "features"])["features"] == 1
    with pytest.raises(UserError, match="The val split has no recording"):
        build(file, ["models"])


def test_a_narrowed_run_says_what_it_did_to_the_windows(tmp_path, caplog):
    file = table_study(tmp_path)
    build(file, TO_WINDOWS)
    assert not caplog.text
    build(file, TO_WINDOWS, source={"sequences": plan_of(file).in_split("train")})
    assert "2 of 4 recordings" in caplog.text and "no val or test window" in caplog.text


def test_an_edit_to_the_store_s_split_file_is_refused_or_honoured_and_never_overwritten(tmp_path):
    file, written = study(tmp_path, takes(6)), tmp_path / "store/split.json"
    settle(file)
    lists = json.loads(written.read_text())
    lists["test"].append(moved := lists["train"].pop())
    written.write_text(json.dumps(lists))
    with pytest.raises(UserError, match=rf"split\.json has been edited.*{moved}.*under \[split\]"):
        settle(file)
    assert settle(file, split={"file": "store/split.json"})[moved] == "test"
    assert written.read_text() == json.dumps(lists)


def test_a_file_once_named_as_split_file_is_not_written_by_other_settings(tmp_path):
    file, written = study(tmp_path, takes(20)), tmp_path / "store/split.json"
    settle(file)
    settle(file, split={"file": "store/split.json"})
    before = written.read_text()
    with pytest.raises(UserError, match="move it away"):
        settle(file, split={"seed": 1})
    assert written.read_text() == before


def test_a_name_that_looks_like_a_pattern_stands_for_itself(tmp_path):
    (tmp_path / "split.json").write_text('{"train": ["rec1"], "val": ["rec[2-3]"], "test": ["rec[1]"]}')
    file = study(tmp_path, ["rec[1]", "rec1", "rec2"], split={"file": "split.json"})
    assert settle(file) == {"rec1": "train", "rec2": "val", "rec[1]": "test"}


@pytest.mark.parametrize("seed", range(4))
def test_copies_are_kept_in_the_split_of_their_original(tmp_path, seed):
    file = study(tmp_path, "abcde", split={"seed": seed})
    shutil.copy(tmp_path / "tables/c.csv", tmp_path / "tables/c - Copy.csv")
    first = settle(file)
    assert first["c - Copy"] == first["c"]
    for name in "abde":  # a renamed recording is a copy whose original is gone
        (tmp_path / f"tables/{name}.csv").rename(tmp_path / f"tables/{name}2.csv")
    assert {name.removesuffix("2"): split for name, split in settle(file).items()} == first


def test_a_split_file_that_parts_copies_is_refused(tmp_path):
    (tmp_path / "split.json").write_text('{"train": ["a", "c"], "val": ["b"], "test": ["c - Copy"]}')
    file = study(tmp_path, "abc", split={"file": "split.json"})
    shutil.copy(tmp_path / "tables/c.csv", tmp_path / "tables/c - Copy.csv")
    with pytest.raises(UserError, match=r"same content.*one split in .*split\.json"):
        settle(file)


def test_a_recording_that_becomes_a_copy_of_another_split_s_is_refused(tmp_path):
    file = study(tmp_path, "abc")
    name_of = {split: name for name, split in settle(file).items()}
    shutil.copy(tmp_path / f"tables/{name_of['train']}.csv", tmp_path / f"tables/{name_of['test']}.csv")
    with pytest.raises(UserError, match=r"same content.*source\.exclude"):
        settle(file)
    assert len(settle(file, source={"exclude": [name_of["test"]]})) == 2


def test_names_that_share_a_person_stop_the_run_until_the_user_says_who_is_who(tmp_path):
    file = study(tmp_path, [f"P0{person}_{trial}" for person in range(1, 5) for trial in "abcd"])
    with pytest.raises(UserError, match=r"P01_a and P01_b.*person = '\^\(P\\d\+\)'.*person = '\.\+'"):
        settle(file)
    assert not (tmp_path / "store").exists()
    splits = settle(file, source={"person": r"^(P\d+)"})
    assert len({(name[:3], split) for name, split in splits.items()}) == 4
    assert "4 people apart" in plan_of(file, source={"person": r"^(P\d+)"}).kept_apart
    assert len(settle(file, source={"person": ".+"})) == 16


@pytest.mark.parametrize(
    ("names", "people"),
    [
        ("walk_sub-01 sit_sub-01 walk_sub-02", "sub-01 sub-01 sub-02"),
        ("ann_1 ann_2 bob_1 bob_2", "ann ann bob bob"),
        ("User7-day1 User7-day2", "User7 User7"),
        ("take_1 take_2 take_3", None),
        ("P1_walk P2_walk P3_sit P4_sit", None),
        ("walk_P1 walk_P2 sit_P3 sit_P4", None),
        ("2026-01-01 2026-01-02 2027-01-01 2027-01-02", None),
    ],
)
def test_which_names_plainly_share_a_person(names, people):
    found = shared_people(names.split())
    assert (found and " ".join(found[1].values())) == people


def test_a_name_that_is_not_utf_8_is_named(tmp_path):
    file = study(tmp_path, "abc")
    try:
        (tmp_path / "tables" / os.fsdecode(b"caf\xe9.csv")).write_text("x")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    with pytest.raises(UserError, match=r"caf\\udce9 is not UTF-8.*Rename"):
        settle(file)
    with pytest.raises(UserError, match=r"^store: .*caf\\udce9/store is not UTF-8.*Rename"):
        settle(study(tmp_path / os.fsdecode(b"caf\xe9"), "abc"))


def test_five_folds_of_the_cafe_test_each_person_exactly_once(cafe, tmp_path):
    plan = plan_of(write_settings(tmp_path, source={"kind": "cafe", "path": cafe}, split={"folds": 5}))
    people = [
        {split: {name[:5] for name in fold.in_split(split)} for split in ("train", "val", "test")}
        for fold in plan.folds
    ]
    tested = Counter(person for fold in people for person in fold["test"])
    assert len(tested) == 28 and set(tested.values()) == {1}
    assert all(sum(map(len, fold.values())) == 28 and len(fold["val"]) == 3 for fold in people)


def test_each_fold_trains_without_its_test_people_and_one_report_pools_them(tmp_path):
    file = table_study(tmp_path, 6, split={"folds": 3}, train=TINY_MODEL)
    assert build(file)["models"] == 3
    plan = plan_of(file)
    for fold in plan.folds:
        assert not set(load_split(fold, "train").names + load_split(fold, "val").names) & set(fold.in_split("test"))
    scores = pd.read_parquet(plan.store.report() / "scores.parquet").query("method == 'tiny'")
    assert scores["sequence"].nunique() == 6 and not scores.duplicated(["sequence", "first_fixation"]).any()

    assert {item["sequence"] for item in scanpath3d.WindowDataset(file, "train", fold=2)} == set(
        plan.folds[1].in_split("train")
    )
    with pytest.raises(UserError, match="from 1 to 3"):
        scanpath3d.WindowDataset(file, "train")

    before = plan.selection.splits
    gaze_table(8, seed=9).to_csv(tmp_path / "tables/late.csv", index=False)
    assert plan_of(file).selection.splits.items() > before.items()
    with pytest.raises(UserError, match="too few people for 9 folds"):
        build(file, split={"folds": 9})


def test_a_trial_outside_the_apartment_leaves_the_standard_split_as_it_is(real_data, tmp_path):
    def settings(folder):
        return write_settings(tmp_path / folder, source={"links": real_data / "adt-links-no-urls.json"})

    assert len(settle(settings("tried"), source={"sequences": ["Lite_*"]})) > 1
    assert settle(settings("tried")) == settle(settings("fresh"))


def test_a_picked_threshold_outlives_an_exclusion_but_not_a_move_into_the_test_split(tmp_path):
    def picked_from(train, test, **overrides):
        lists = {"train": [f"person[{train}]"], "val": ["person3"], "test": [f"person[{test}]"]}
        (tmp_path / "split.json").write_text(json.dumps(lists))
        build(file, TO_WINDOWS[:3], **overrides)
        return json.loads((tmp_path / "store/threshold.json").read_text())["sequences"]

    file = table_study(tmp_path, split={"file": "split.json"}, fixations={"mean_duration_s": 0.15})
    assert picked_from("01", "2") == ["person0", "person1"]
    assert picked_from("01", "2", source={"exclude": ["person1"]}) == ["person0", "person1"]
    assert picked_from("0", "12") == ["person0"]
