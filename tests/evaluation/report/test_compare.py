import json
import re
import shutil

import pandas as pd
import pytest

from scanpath3d.evaluation.report.compare import compare
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.settings import load_settings
from tests.helpers import build, write_settings
from tests.test_docs import follow


@pytest.fixture
def file(table_run, tmp_path):
    """A copy of the run, whose settings have no external forecasts."""
    folder = shutil.copytree(table_run.parent, tmp_path / "copy")
    lines = table_run.read_text().splitlines(keepends=True)
    (folder / table_run.name).write_text("".join(line for line in lines if not line.startswith("report")))
    return folder / table_run.name


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def row_of(text, label):
    return next(re.split(r"\s{2,}", line.strip())[1:] for line in text.splitlines() if line.startswith(f"{label} "))


@pytest.mark.slow
def test_two_thresholds_give_two_kept_reports_and_one_comparison(file):
    store = file.parent / "store"
    (first,) = (store / "reports").iterdir()
    before = contents(first)
    build(file, fixations={"threshold_m": 0.2})
    (second,) = set((store / "reports").iterdir()) - {first}
    assert contents(first) == before
    assert contents(second) == contents(store / "report")

    text = compare(load_settings(file))
    assert row_of(text, "report") == [first.name, f"{second.name} (latest)"]
    assert row_of(text, "fixations.threshold_m") == ["0.05", "0.2"]
    assert "windows.observed" not in text and "different windows" in text
    assert row_of(text, "mine") == ["0.200 (0.200 to 0.200)", "-"]
    errors = [pd.read_parquet(kept / "metrics.parquet").set_index("method")["euc"] for kept in (first, second)]
    assert [cell.split()[0] for cell in row_of(text, "last_point")] == [f"{euc['last_point']:.3f}" for euc in errors]


def test_a_report_of_format_1_is_kept_before_it_is_replaced(file):
    store = file.parent / "store"
    shutil.rmtree(store / "reports")
    record = json.loads((store / "report/record.json").read_text())
    old_record = json.dumps({key: record[key] for key in record.keys() - {"id", "made", "ranked_by"}})
    (store / "report/record.json").write_text(old_record)
    (store / "report/notes.txt").write_text("mine")
    old_page = (store / "report/index.html").read_bytes()
    (listed,) = row_of(compare(load_settings(file)), "report")

    build(file)
    kept = store / "reports" / listed.split()[0]
    assert (kept / "record.json").read_text() == old_record and (kept / "index.html").read_bytes() == old_page
    assert (store / "report/notes.txt").exists() and not (kept / "notes.txt").exists()
    assert len(row_of(compare(load_settings(file)), "report")) == 2
    shutil.rmtree(kept)
    assert not any(build(file).values())


def test_a_damaged_report_is_named_and_the_others_are_compared(file, caplog):
    (kept,) = (file.parent / "store/reports").iterdir()
    for number in range(5):
        shutil.copytree(kept, kept.with_name(f"copy{number}"))
    (kept.with_name("copy2") / "metrics.parquet").write_bytes(b"PAR1")
    text = compare(load_settings(file))
    assert [f"copy{number}" in text for number in range(5)] == [True, True, False, True, True]
    assert "copy2 is left out" in caplog.text


def test_a_store_with_no_report_says_so(tmp_path):
    with pytest.raises(UserError, match="has no report yet"):
        compare(load_settings(write_settings(tmp_path)))


def test_the_command_in_the_docs(table_run, monkeypatch, capsys):
    monkeypatch.chdir(table_run.parent)
    follow("report")
    assert row_of(capsys.readouterr().out, "mine_low") == ["0.250 (0.250 to 0.250)"]


def test_an_edit_to_the_user_s_network_shows_among_the_differences(file):
    (kept,) = (file.parent / "store/reports").iterdir()
    edited = shutil.copytree(kept, kept.with_name("edited"))
    for folder, checksum in ((kept, "a" * 64), (edited, "b" * 64)):
        record = json.loads((folder / "record.json").read_text())
        record["models"] = {"drift": {"code_sha256": checksum}}
        (folder / "record.json").write_text(json.dumps(record))
    assert sorted(row_of(compare(load_settings(file)), "code of drift")) == ["aaaaaaaa", "bbbbbbbb"]
