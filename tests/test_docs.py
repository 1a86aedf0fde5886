"""The examples in the docs, run as a reader would after `make report`."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scanpath3d.assets.cli import main
from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.inference.predict import predict
from scanpath3d.pipeline.settings import Settings, load_settings
from tests.helpers import NAMES, ROOT, gaze_table, write_tables

DEMO = "Simulated_room_seq000_M0000"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def follow(page):
    names = {}
    for language, code in blocks(f"docs/{page}.md"):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            assert main(shlex.split(code)[1:]) == 0
        elif named := re.match(r"# (\w+\.toml)\n", code):
            Path(named[1]).write_text(code)
    return names


@pytest.fixture
def clone(paper_run, adt, tmp_path, monkeypatch):
    """A working folder whose demo store is the tests' own run."""
    shutil.copytree(paper_run.parent, tmp_path, dirs_exist_ok=True)
    demo = shutil.copytree(tmp_path / "store", tmp_path / "data/demo")
    shutil.copytree(adt / NAMES[0], demo / "simulated" / DEMO)
    for stage in ("gaze_points", "fixations"):
        (demo / stage / f"{NAMES[0]}.parquet").rename(demo / stage / f"{DEMO}.parquet")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_tables(clone):
    write_tables(clone / "tables", 3, seconds=8)
    follow("tables")
    assert (clone / "data/table/report/index.html").exists()


def test_aria(clone, own_recording):
    own_recording.parent.rename(clone / "recordings")
    follow("aria")
    assert (clone / "data/aria/fixations/walk.parquet").exists() and (clone / "glasses.json").exists()


def test_predict(clone):
    assert len(follow("predict")["result"].forecasts) and len(list(clone.glob("forecasts.*"))) == 3


def test_live(clone, capsys):
    follow("live")
    assert len(capsys.readouterr().out.splitlines()) > 20


@pytest.mark.slow
def test_export(clone):
    expected = predict("data/demo/models/lookahead_gaze", f"data/demo/simulated/{DEMO}").forecasts
    np.testing.assert_allclose(follow("export")["world"], expected.query("first_fixation == 10")[WORLD], atol=1e-3)


def test_your_model(clone):
    follow("your-model")
    with (clone / "settings.toml").open("a") as settings:
        settings.write(blocks("docs/your-model.md")[-1][1])
    assert main(["run", "settings.toml", "--select", "predictions"]) == 0
    assert (clone / "store/predictions/mine.parquet").exists()


def test_every_settings_example_loads_and_every_key_is_described(tmp_path):
    pages = sorted(ROOT.glob("docs/*.md"))
    for code in (code for page in pages for language, code in blocks(page) if language == "toml"):
        (tmp_path / "example.toml").write_text(code)
        load_settings(tmp_path / "example.toml")
    text = "".join(page.read_text() for page in pages)
    keys = {key for section in Settings.model_json_schema()["$defs"].values() for key in section["properties"]}
    assert [key for key in keys if not re.search(rf"[`.]{key}\b", text)] == []


def test_the_recipe_for_a_source_gives_a_report_s_name_a_fingerprint_and_a_recording(tmp_path):
    names = {}
    exec(next(code for language, code in blocks("docs/code.md") if language == "python"), names)
    table = gaze_table(2).to_numpy()
    np.savez(tmp_path / "a.npz", time_ns=(table[:, 0] * 1e9).astype(int), poses=table[:, 1:8], gaze=table[:, 8:] * 100)
    source = names["ArchiveSource"](path=tmp_path, metres_per_unit=0.01)
    (entry,) = source.find(None)
    distances = np.linalg.norm(table[:, 8:] - table[:, 1:4], axis=1)
    np.testing.assert_allclose(source.read(entry).samples["distance_m"], distances)
    assert source.options() == {"kind": "archive", "metres_per_unit": 0.01} and "archive" in source.title([])


def test_quality(clone):
    assert len(follow("quality")["fixations"])


@pytest.mark.slow
def test_the_tutorial(cafe, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("data", "cafe", "eyenavgs"))
    (tmp_path / "examples/cafe").symlink_to(cafe)
    monkeypatch.chdir(tmp_path)
    settings = Path("examples/tutorial.toml")
    for language, code in blocks("docs/tutorial.md"):
        if language == "toml":
            settings.write_text(settings.read_text() + code)
        for command in code.splitlines() if language == "sh" else ():
            assert main(shlex.split(command)[1:]) == 0
    reports = sorted(Path("examples/data/tutorial/reports").glob("*/metrics.parquet"), key=lambda f: f.stat().st_mtime)
    step, ivt = (pd.read_parquet(file).set_index("method") for file in reports)
    assert step.loc["lookahead", "euc_ratio"] == pytest.approx(0.8, abs=0.05)
    assert ivt.loc["lookahead", "n_windows"] < step.loc["lookahead", "n_windows"] / 2
    assert "fixations.method" in capsys.readouterr().out and len(list(tmp_path.glob("forecasts.*"))) == 2


def test_the_readme_s_example_runs():
    names = {}
    exec(next(code for language, code in blocks("README.md") if language == "python"), names)
    assert 0 < names["ahead"].radius_deg < 90


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (page.name, target, anchor)
