import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.colors import to_hex

from scanpath3d import WindowDataset
from scanpath3d.evaluation.metrics import PAPER_METRICS
from scanpath3d.evaluation.report.colours import method_colours
from scanpath3d.evaluation.report.examples import View, examples_plot
from scanpath3d.evaluation.report.figures import further_plots, ranking_plot
from scanpath3d.evaluation.report.results import gather
from scanpath3d.evaluation.report.stage import EVAL_REPORT
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import length
from scanpath3d.pipeline.windows.load import load_split
from tests.helpers import build, plan_of, write_settings, write_tables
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
        assert table.loc[methods.split()].filter([*PAPER_METRICS[:-1], "euc_xy", "euc_z"]).notna().all(axis=None)
    assert tables[0].loc["tppgaze_zero_shot (not run)"].isna().all()
    assert tables[0].loc["last_point", "dtw"] == pytest.approx(tables[0].loc["last_point", "euc"])
    assert tables[0].loc["last_point", "mm_shape"] == pytest.approx(tables[0].loc["center_prior", "mm_shape"])
    page = (report / "index.html").read_text()
    assert "set report.tppgaze_checkpoint" in page
    assert "(published)" not in page
    assert str(paper_run.parent) not in page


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


def test_published_figures_stand_beside_ours_on_adt(full_report):
    rows = pd.read_csv(full_report / "tables/table1.csv").set_index("method")
    assert rows.loc["paper (published)", "euc"] == 1.382
    assert "lookahead (published)" not in rows.index


@pytest.mark.slow
def test_the_zero_shot_rows(paper_run, tmp_path):
    file = shutil.copytree(paper_run.parent, tmp_path / "copy") / paper_run.name
    torch.save(released_state("transformer"), tmp_path / "released.pth")
    report = {"tppgaze_checkpoint": tmp_path / "released.pth", "split": "val"}
    build(file, REPORTING, train={"models": []}, report=report)
    metrics = pd.read_parquet(file.parent / "store/report/metrics.parquet").query("method == 'tppgaze_zero_shot'")
    assert metrics["space"].tolist() == ["3d", "2d"] and metrics[PAPER_METRICS].notna().all(axis=None)
    lifted = pd.read_parquet(file.parent / "store/predictions/tppgaze_zero_shot.parquet")
    assert (lifted[["world_x", "world_y", "world_z"]].abs() <= [3.501, 2.701, 3.001]).all(axis=None)  # in the room


def test_the_dataset_says_what_to_run_first(tmp_path):
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables", seconds=2))
    with pytest.raises(UserError, match=r"--select '\*windows'"):
        WindowDataset(file, "test")


def test_the_dataset_batches_with_features(paper_run):
    batch = next(iter(torch.utils.data.DataLoader(WindowDataset(paper_run, "train", features=True), 4)))
    assert batch["patches"].shape == (4, 256, 16) and batch["globals"].shape == (4, 10, 16)
    torch.testing.assert_close(batch["poses"][0, -1], torch.tensor([0.0] * 6 + [1]))


def test_external_seeds_are_pooled_and_compared_with_any_method(table_report):
    row = pd.read_parquet(table_report / "metrics.parquet").set_index("method").loc["mine"]
    assert list(row[["euc", "n_seeds", "euc_seed_sd"]]) == pytest.approx([0.2, 2, 0.02**0.5], abs=1e-6)
    pairs = pd.read_csv(table_report / "tables/pairs.csv").set_index(["method", "reference"])
    assert list(pairs.loc["mine", "mine_low"]) == pytest.approx([-0.05] * 3, abs=1e-6)


def test_the_report_says_what_was_kept_apart_and_names_no_folder(table_run, table_report):
    page = (table_report / "index.html").read_text()
    assert plan_of(table_run).kept_apart in page.partition("<nav")[0]
    assert "a.parquet" in page and str(table_run.parent) not in page


def test_a_method_has_one_colour_in_every_figure(table_run):
    results = gather(plan_of(table_run))
    plots = [examples_plot(results), *further_plots(results)]
    lines = [line for plot in plots for axes in plot.figure.axes for line in axes.lines]
    drawn = {(line.get_label(), line.get_color()) for line in lines if line.get_label() in results.ranked}
    assert len(drawn) == 6 and drawn <= results.colours.items()
    examples = {line.get_label() for line in plots[0].figure.axes[0].lines}
    assert examples == {"observed", "truth", "mine", "mine_low", "last_point"}
    bars = ranking_plot(results).figure.axes[0].patches
    assert [to_hex(bar.get_facecolor()) for bar in bars] == [results.colours[method] for method in results.ranked]


def test_many_methods_have_different_colours():
    colours = method_colours([f"model{number}" for number in range(40)], list("abcdefgh"))
    assert len(set(colours.values())) == 48


def test_a_fixation_outside_the_view_is_flagged_on_its_side(table_run):
    view = View(gather(plan_of(table_run)), 0)
    assert view.width_deg == pytest.approx(np.degrees(224 / 100), abs=0.2)  # the plain lens has 100 px a radian
    ahead, behind_left, above = view.drawable(np.array([[0, 0, 2, 0.1], [-0.1, 0, -2, 0.1], [0, -2, 0.1, 0.1]]))
    assert [list(ahead[4:]), list(behind_left[4:]), list(above[4:])] == [[0.5, 0.5, 1], [0.02, 0.5, 0], [0.5, 0.02, 0]]


def test_the_field_of_view_is_the_camera_s_own(paper_run):
    view = View(gather(plan_of(paper_run)), 0)
    left, right = view.camera.rays(np.array([[0, 0.5], [1, 0.5]]))
    assert view.width_deg == pytest.approx(np.degrees(np.arccos(left @ right)), abs=1.5)


@pytest.mark.slow
def test_gaze_with_no_distance_is_reported_in_degrees_alone(tmp_path):
    train = {"models": ["lookahead"], "epochs": 1}
    source = write_tables(tmp_path / "tables", seconds=10)
    file = write_settings(tmp_path, source=source, intersection={"method": "direction"}, train=train)
    build(file)
    report = tmp_path / "store/report"
    summary = plan_of(file).summaries(EVAL_REPORT.step)["report"]
    assert summary.unit == "degrees" and summary.finite
    assert list(summary.table[0]) == [
        "method",
        "angle_deg",
        "dtw_deg",
        "fre_deg",
        "eye_deg",
        "tde_deg",
        "angle_deg_ratio",
    ]
    best = min(summary.table, key=lambda row: row["angle_deg"])
    assert f"{best['method']} is best, with a mean error (Angle)" in (report / "index.html").read_text()
    tables = [*map(pd.read_parquet, report.glob("*.parquet")), *map(pd.read_csv, report.glob("tables/*.csv"))]
    in_metres = ("euc", "EUC", "mm_shape", "mm_length", "mm_position", "radius_m", "saccade_m")
    assert [column for table in tables for column in table if column.startswith(in_metres)] == []
    assert [file.name for file in report.glob("tables/*.tex") if "(m)" in file.read_text()] == []


@pytest.mark.slow
def test_a_model_that_forecasts_by_time_has_its_tables_and_comes_first(tmp_path):
    train = {"models": ["horizon"], "epochs": 1, "variants": {"horizon": {"width": 8, "blocks": 1}}}
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables", seconds=10), train=train)
    build(file)
    report = tmp_path / "store/report"
    forecasts = pd.read_parquet(tmp_path / "store/predictions/horizon.parquet").query("ahead_s == 0.3")
    rows = pd.read_csv(report / "tables/by_time.csv").set_index("method")
    assert list(rows.index) == ["horizon", "hold", "head_direction", "constant_velocity"]
    assert list(rows["0.3 s"][:2]) == pytest.approx(list(forecasts[["error_deg", "hold_error_deg"]].mean()), rel=1e-5)
    assert (report / "index.html").read_text().split("<h2>")[1].startswith("At 0.3 s ahead")
    assert (report / "figures/by_time.pdf").exists()
    assert plan_of(file).summaries(EVAL_REPORT.step)["report"].by_time[0]["0.3 s"] == round(rows["0.3 s"].iloc[0], 3)


@pytest.mark.slow
def test_folds_are_pooled_and_each_is_forecast_from_its_own_training_split(tmp_path):
    source = write_tables(tmp_path / "tables", 6, seconds=8)
    file = write_settings(tmp_path, source=source, split={"folds": 3}, train={"models": []})
    build(file)
    plan = plan_of(file)
    forecasts = pd.read_parquet(plan.store.predictions("dataset_average"))
    for fold in plan.folds:
        truth = load_split(fold, "train").truth()
        tested = forecasts[forecasts["sequence"].isin(fold.in_split("test"))]
        np.testing.assert_allclose(tested["x"], truth[..., 0].mean())
    scores = pd.read_parquet(plan.store.report() / "scores.parquet").query("method == 'last_point'")
    windows = load_split(plan, "test")
    np.testing.assert_allclose(scores["euc"], length((windows.truth() - windows.past()[:, -1:])[..., :3]).mean(axis=1))
    record = json.loads((plan.store.report() / "record.json").read_text())
    assert sorted(name for fold in record["folds"] for name in fold["test"]) == sorted(plan.sequences)
