"""Starting from a trained model, which must not have seen the test recordings."""

import json
import os
import shutil

import pytest
import torch

from scanpath3d.model.provenance import learned_from
from scanpath3d.model.saved import load_model
from scanpath3d.model.weights import WEIGHTS, read_metadata
from scanpath3d.pipeline.errors import UserError
from tests.helpers import TINY_MODEL, TO_WINDOWS, build, gaze_table, plan_of, table_study
from tests.model.helpers import as_format_1, train_here


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A study with a trained model: its folder, and its people by split."""
    file = table_study(tmp_path_factory.mktemp("first"), train=TINY_MODEL)
    build(file, TO_WINDOWS)
    plan = plan_of(file)
    run, _ = train_here(plan, "tiny", file.parent / "scratch")
    shutil.copytree(run, plan.store.model("tiny"))
    return file.parent, json.loads(plan.store.split().read_text())


def next_study(folder, start, test_table, name="renamed", seed=10, **changes):
    """New people to train on, and a copy of `test_table` to test on."""
    (folder / "tables").mkdir(parents=True)
    shutil.copy(test_table, folder / f"tables/{name}.csv")
    for offset, person in enumerate(["ann", "bob"]):
        gaze_table(8, seed=seed + offset).to_csv(folder / f"tables/{person}.csv", index=False)
    (folder / "split.json").write_text(json.dumps({"train": ["ann"], "val": ["bob"], "test": [name]}))
    train = TINY_MODEL | {"start_from": {"tiny": start}}
    return plan_of(table_study(folder, 0, split={"file": "split.json"}, train=train), **changes)


def table_of(first, split):
    folder, people = first
    return folder / f"tables/{people[split][0]}.csv"


def test_a_model_records_its_recordings_without_names_or_paths(first):
    folder, people = first
    content = (folder / "store/models/tiny" / WEIGHTS).read_bytes()
    assert len(read_metadata(folder / "store/models/tiny").learned_from) == len(people["train"] + people["val"])
    assert b"person" not in content and str(folder).encode() not in content


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_model_that_learned_from_a_test_recording_is_refused_at_the_start(first, tmp_path, split):
    plan = next_study(tmp_path, first[0] / "store/models/tiny", table_of(first, split))
    with pytest.raises(UserError, match="has learned from 1 of the test recordings, such as renamed"):
        build(plan.settings.file)
    assert not plan.store.recording("ann").exists()


def test_in_a_cross_validation_every_recording_is_a_test_recording(first):
    folder, _ = first
    start = {"start_from": {"tiny": next((folder / "scratch").glob("models/tiny/runs/*"))}}
    plan_of(folder / "settings.toml", train=start).check()
    with pytest.raises(UserError, match="has learned from 3"):
        plan_of(folder / "settings.toml", train=start, split={"folds": 3}).check()


def test_a_model_takes_the_weights_and_the_record_of_the_one_that_it_starts_from(first, tmp_path):
    start = first[0] / "store/models/tiny"
    slow = {"variants": {"tiny": {"learning_rate": 1e-9}}}
    plan = next_study(tmp_path / "second", start, table_of(first, "test"), train=slow)
    build(plan.settings.file, TO_WINDOWS)
    second, _ = train_here(plan.renewed(), "tiny", tmp_path / "scratch")
    torch.testing.assert_close(*(load_model(folder).network.state_dict() for folder in (start, second)))
    with pytest.raises(UserError, match="has learned from 1"):
        next_study(tmp_path / "third", second, table_of(first, "train"), seed=20).check()

    wider = plan_of(plan.settings.file, train={"variants": {"tiny": {"width": 32}}})
    with pytest.raises(UserError, match="another network"):
        train_here(wider, "tiny", tmp_path / "scratch")


@pytest.fixture
def old_model(first, tmp_path):
    store = shutil.copytree(first[0] / "store", tmp_path / "old")
    as_format_1(store / "models/tiny" / WEIGHTS)
    return store / "models/tiny"


@pytest.mark.parametrize("has_content_ids", [True, False])
def test_a_model_of_format_1_is_judged_by_its_store(first, old_model, tmp_path, has_content_ids):
    seen, unseen = table_of(first, "train"), table_of(first, "test")
    if not has_content_ids:
        (owner,) = old_model.parents[1].rglob("owner*")
        owner.unlink()
        (old_model.parents[1] / "split.json").unlink()  # as where `split.file` was given
    name = "renamed" if has_content_ids else seen.stem
    with pytest.raises(UserError, match="may, by the split of its store, have learned"):
        next_study(tmp_path / "a", old_model, seen, name).check()
    plan = next_study(tmp_path / "b", old_model, unseen, unseen.stem)
    plan.check()
    os.utime(old_model / WEIGHTS, (0, 0))  # its store has been split anew since
    with pytest.raises(UserError, match="have learned"):
        plan.check()


def test_a_model_of_format_1_without_its_store_is_said_to_be_unknown(first, old_model, tmp_path, caplog):
    plan = next_study(tmp_path / "a", old_model.rename(tmp_path / "alone"), table_of(first, "train"))
    plan.check()
    assert len(learned_from(plan, "tiny")) == 2
    assert "does not record what it learned from" in caplog.text


@pytest.mark.parametrize("ending", ["", WEIGHTS])
def test_a_model_cannot_start_from_the_weights_that_it_replaces(first, ending):
    folder, _ = first
    start = {"start_from": {"tiny": folder / "store/models/tiny" / ending}}
    with pytest.raises(UserError, match="the folder that it trains into"):
        plan_of(folder / "settings.toml", train=start).check()
