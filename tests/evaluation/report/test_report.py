import csv
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from scanpath3d.evaluation.dataset import WindowDataset
from scanpath3d.evaluation.metrics import METRICS
from scanpath3d.evaluation.report.results import Results, gather
from scanpath3d.evaluation.report.tables import make_tables
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import length
from tests.helpers import TO_WINDOWS, build, gaze_table, plan_of, write_settings, write_tables
from tests.released_tppgaze import released_state

REPORTING = ["predictions", "eval_report"]


def test_the_paper_s_settings_fill_every_row_but_the_zero_shot_ones(paper_run):
    report = paper_run.parent / "store/report"
    tables = [pd.read_csv(report / f"tables/table{number}.csv").set_index("method") for number in range(1, 6)]
    expected = [
        "dataset_average center_prior observed_average last_point linear tppgaze_3d paper_trajectory paper_image "
        "paper_image_pose paper_video paper",
        "paper_trajectory paper_video paper",
        "tppgaze_2d paper_2d tppgaze_3d paper",
        "paper_context_0 paper_context_1 paper_context_3 paper_context_5 paper",
        "paper_causal paper_partial_causal paper",
    ]
    for table, methods in zip(tables, expected, strict=True):
        assert table.loc[methods.split()].filter([*METRICS[:-1], "euc_xy", "euc_z"]).notna().all(axis=None)
    assert tables[0].loc["tppgaze_zero_shot (not run)"].isna().all()
    assert tables[0].loc["last_point", "dtw"] == pytest.approx(tables[0].loc["last_point", "euc"])
    assert tables[0].loc["last_point", "mm_shape"] == pytest.approx(tables[0].loc["center_prior", "mm_shape"])
    page = (report / "index.html").read_text()
    assert "set report.tppgaze_checkpoint" in page and "(published)" not in page and str(paper_run.parent) not in page
    assert {path.suffix for path in report.glob("figures/examples.*")} == {".png", ".pdf"}


def test_scores_follow_from_the_stored_forecasts_and_fixations(paper_run):
    store = plan_of(paper_run).store
    rows = pd.read_parquet(store.predictions("lookahead"))
    fixations = pd.concat({name: pd.read_parquet(store.fixations(name)) for name in set(rows["sequence"])})
    truth = fixations.loc[list(zip(rows["sequence"], rows["first_fixation"] + 9 + rows["step"], strict=True))]
    euc = length(rows[["world_x", "world_y", "world_z"]].to_numpy() - truth[["x", "y", "z"]].to_numpy()).mean()
    metrics = pd.read_parquet(store.report() / "metrics.parquet").set_index(["space", "method"])
    assert metrics.loc[("3d", "lookahead"), "euc"] == pytest.approx(euc)
    assert (rows["duration_s"] > 0).all() and np.allclose(rows["alternative_probability"].map(sum), 1)
    assert metrics.groupby("space")["n_windows"].nunique().tolist() == [1, 1]


def test_published_figures_stand_beside_ours_on_adt_only(paper_run, monkeypatch):
    monkeypatch.setattr(Results, "scenes", {"Apartment"})
    rows = make_tables(gather(plan_of(paper_run)))[0].rows.set_index("method")
    assert rows.loc["paper (published)", "euc"] == 1.382 and "lookahead (published)" not in rows.index


def test_the_zero_shot_rows(paper_run, tmp_path):
    file = shutil.copytree(paper_run.parent, tmp_path / "copy") / paper_run.name
    torch.save(released_state("transformer"), tmp_path / "released.pth")
    build(
        file, REPORTING, train={"models": []}, report={"tppgaze_checkpoint": tmp_path / "released.pth", "split": "val"}
    )
    metrics = pd.read_parquet(file.parent / "store/report/metrics.parquet").query("method == 'tppgaze_zero_shot'")
    assert metrics["space"].tolist() == ["3d", "2d"] and metrics[METRICS].notna().all(axis=None)
    lifted = pd.read_parquet(file.parent / "store/predictions/tppgaze_zero_shot.parquet")
    assert (lifted[["world_x", "world_y", "world_z"]].abs() <= [3.501, 2.701, 3.001]).all(axis=None)  # in the room


def test_another_model_s_forecasts_become_a_row(tmp_path):
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables"), train={"models": []})
    with pytest.raises(UserError, match=r"--select '\*windows'"):
        WindowDataset(file, "test")
    build(file, TO_WINDOWS)
    rows = [
        {
            "sequence": item["sequence"],
            "first_fixation": item["first_fixation"],
            "time_ns": item["time_ns"],
            "step": step,
            "x": x + 0.5,
            "y": y,
            "z": z,
        }
        for item in WindowDataset(file, "test")
        for step, (x, y, z, _) in enumerate(item["future"].tolist(), 1)
    ]
    external = {"external": {"mine": tmp_path / "mine.parquet"}}
    pd.DataFrame(rows[::-1]).to_parquet(tmp_path / "mine.parquet")
    build(file, REPORTING, report=external)
    metrics = pd.read_parquet(tmp_path / "store/report/metrics.parquet").set_index("method")
    assert metrics.loc["mine", "euc"] == pytest.approx(0.5, abs=1e-6)
    for broken, message in (
        (rows[:-10], "misses forecasts.*for 1 of"),
        (rows + rows[:1], "more than one"),
        ([rows[0] | {"time_ns": 1}, *rows[1:]], "other settings"),
    ):
        pd.DataFrame(broken).to_parquet(tmp_path / "mine.parquet")
        with pytest.raises(UserError, match=message):
            build(file, REPORTING, report=external)


def test_the_dataset_batches_with_features(paper_run):
    batch = next(iter(torch.utils.data.DataLoader(WindowDataset(paper_run, "train", features=True), 4)))
    assert batch["patches"].shape == (4, 256, 16) and batch["globals"].shape == (4, 10, 16)
    torch.testing.assert_close(batch["poses"][0, -1], torch.tensor([0.0] * 6 + [1]))


@pytest.fixture(scope="module")
def awkward_report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    source = write_tables(folder / "tables", 2)
    names = ["<script>", "=1+1", "<img src=x onerror=alert(1)>", "a_b$%&\\x"]
    for seed, name in enumerate(names, 10):
        gaze_table(seed=seed).to_csv(folder / f"tables/{name}.csv", index=False)
    (folder / "split.json").write_text('{"train": ["person0"], "val": ["person1"], "test": ["[!p]*"]}')
    build(write_settings(folder, source=source, split={"file": "split.json"}, train={"models": []}))
    return folder / "store/report"


def test_names_stay_text_in_csv_and_latex(awkward_report):
    with (awkward_report / "tables/sequences.csv").open() as file:
        assert {"<script>", "'=1+1"} <= {row["sequence"] for row in csv.DictReader(file)}
    latex = (awkward_report / "tables/sequences.tex").read_text()
    assert r"\textless{}script\textgreater{} &" in latex and r"a\_b\$\%\&\textbackslash{}x &" in latex


@pytest.mark.parametrize("width", [1280, 380])
def test_the_page_in_a_browser(paper_run, awkward_report, width):
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page, faults = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("request", lambda request: faults.append(request.url) if request.url.startswith("http") else None)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        for report, method in ((paper_run.parent / "store/report", "lookahead"), (awkward_report, "linear")):
            page.goto((report / "index.html").as_uri())
            page.select_option("#method", method)
            page.select_option("#window", label="worst 1")
            assert re.search(r"EUC \d+\.\d\d m", page.inner_text("#caption"))
            page.wait_for_function(
                "first => document.getElementById('space').toDataURL() != first",
                arg=page.evaluate("document.getElementById('space').toDataURL()"),
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert "<script>" in page.inner_text("#sequences")
    assert faults == []
