"""Each asset check can fail."""

import json

import numpy as np
import pytest

import scanpath3d
from scanpath3d.assets.checks import CHECKS
from scanpath3d.pipeline.errors import UserError
from tests.helpers import TO_WINDOWS, build, gaze_table, plan_of, table_study, write_settings


def offenders(file):
    plan = plan_of(file)
    return {(check.asset, check.name): found for check in CHECKS if (found := check.offenders(plan))}


def test_a_split_file_that_parts_a_person_stops_the_run(tmp_path):
    split = {"train": ["person0", "person2"], "val": ["person1"], "test": ["person3"]}
    (tmp_path / "split.json").write_text(json.dumps(split))
    file = table_study(tmp_path, source={"person": "person[01]|(person)"}, split={"file": "split.json"})
    with pytest.raises(UserError, match=r"No person or event.*person2 \(train\) with person3 \(test\)"):
        scanpath3d.run(file)
    assert not (tmp_path / "store/predictions").exists()


def test_a_split_file_that_parts_an_adt_event_offends(real_data, tmp_path):
    (tmp_path / "split.json").write_text('{"train": ["Apartment*_M1292"], "test": ["Apartment*_71292"]}')
    source = {"links": real_data / "adt-links-no-urls.json"}
    file = write_settings(tmp_path, source=source, split={"file": "split.json"})
    assert len(offenders(file)["windows", "splits_are_disjoint"]) == 18  # the events with two wearers


def test_little_valid_gaze_warns_and_goes_on(tmp_path, capsys):
    file, table = table_study(tmp_path), gaze_table(8, seed=1)
    table.loc[150:, "gaze_x"] = np.nan
    table.to_csv(tmp_path / "tables/person1.csv", index=False)
    scanpath3d.run(file, "*fixations")
    assert "Check not met: At least 80%" in capsys.readouterr().err
    assert offenders(file) == {("gaze_points", "enough_gaze_is_valid"): ["person1"]}


def test_values_that_are_not_finite_stop_the_run(tmp_path):
    file = table_study(tmp_path)
    build(file, [*TO_WINDOWS, "predictions", "eval_report"])
    assert offenders(file) == {}
    for asset, unit in (("eval_report", "report"), ("fixations", "person0"), ("gaze_points", "person0")):
        note = plan_of(file).store.note(asset, unit)
        note.write_text(note.read_text().replace('"finite": true', '"finite": false'))
        with pytest.raises(UserError, match=f"Check not met.*finite.*See {unit}"):
            scanpath3d.run(file, f"*{asset}")
