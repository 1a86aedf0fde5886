import re
import shutil

import numpy as np
import pandas as pd
import pytest

from scanpath3d.assets.cli import main
from scanpath3d.evaluation.inspection.plots import HEIGHT, WIDTH, detail_plot, overview_plot
from scanpath3d.evaluation.inspection.show import inspect
from scanpath3d.evaluation.inspection.survey import take_survey
from scanpath3d.pipeline.settings import load_settings
from tests.adt_server import AdtServer
from tests.helpers import NAMES, TO_WINDOWS, build, gaze_table, plan_of, write_settings, write_tables

GAZE = ["gaze_x", "gaze_y", "gaze_z"]


def known_table():
    """20 s at 30 Hz from a still head: gaze jumps every 0.2 s among points 20 degrees across and 10 degrees high."""
    table = gaze_table()
    table.iloc[:, 1:8] = [0, 0, 0, 0, 0, 0, 1]
    target = np.arange(len(table)) // 6
    across = np.radians(np.where(target % 2, 10, -10))
    upward = np.radians(np.where(target % 4 < 2, 5, -5))
    directions = np.column_stack([np.sin(across) * np.cos(upward), -np.sin(upward), np.cos(across) * np.cos(upward)])
    table[GAZE] = directions * (2 + 0.003 * target[:, None])
    return table


def row_of(text, name):
    return re.split(r"\s{2,}", next(line for line in text.splitlines() if line.startswith(name)))


def test_figures_of_known_gaze_beside_bad_recordings_and_unsettled_people(tmp_path):
    folder = tmp_path / "tables"
    folder.mkdir()
    table = known_table()
    table.to_csv(folder / "P01_clean.csv", index=False)
    table.loc[[*range(120, 126), *range(180, 186), *range(300, 330)], GAZE] = np.nan  # two blinks, and a gap of 1 s
    table.to_csv(folder / "P01_gaps.csv", index=False)
    table[GAZE] = [0, 0, 2]
    table.to_csv(folder / "P02_off.csv", index=False)
    (folder / "P02_<img src=x>.csv").write_text("when,where\n1,2\n2,3\n")
    file = write_settings(tmp_path, source={"kind": "table", "path": folder, "person": "^nobody"})

    text, any_read = inspect(load_settings(file))
    assert any_read
    clean = ["20.0", "30", "100.0%", "0", "20 x 10", "0 x 0", "100", "200 (200-200)", "81", "0", "0", "ok"]
    assert row_of(text, "P01_clean")[1:] == clean
    # 48 fixations before the gap and 45 after it hold 29 and 26 windows of 20; 93 in a row would hold 74.
    gaps = row_of(text, "P01_gaps")
    assert (gaps[3], gaps[4], gaps[7], gaps[9], gaps[10]) == ("93.0%", "2", "93", "55", "19")
    assert row_of(text, "P02_off")[-1] == "left out"
    assert row_of(text, "P02_<img")[-1] == "failed"
    assert "the eye tracker was off" in text

    page = (tmp_path / "store/inspect/index.html").read_text()
    assert page.count("<svg") == 5
    assert "<img" not in page and "http" not in page
    assert [path.name for path in (tmp_path / "store").iterdir()] == ["inspect"]


def test_the_settings_proposed_for_a_table_that_does_not_load_make_it_load(tmp_path, capsys):
    (tmp_path / "tables").mkdir()
    gaze_table().rename(columns={"time_s": "Timestamp"}).to_csv(tmp_path / "tables/a.csv", index=False)
    file = write_settings(tmp_path, source={"kind": "table", "path": "tables"})
    assert main(["inspect", str(file)]) == 1
    shown = capsys.readouterr().out
    file.write_text(shown[shown.index("\n[source]") : shown.index("Plots of each")])
    assert main(["inspect", str(file)]) == 0
    assert row_of(capsys.readouterr().out, "a ")[-1] == "ok"


def test_the_counts_are_those_of_a_run_with_mixed_rates_and_a_picked_threshold(tmp_path):
    source = write_tables(tmp_path / "tables")
    gaze_table(rate_hz=20, seed=9).to_csv(tmp_path / "tables/slow.csv", index=False)
    file = write_settings(tmp_path, source=source, fixations={"mean_duration_s": 0.1})
    survey = take_survey(load_settings(file))
    build(file, TO_WINDOWS)
    plan = plan_of(file)
    windows = pd.read_parquet(plan.store.windows())["sequence"].value_counts()
    for name in plan.in_split("train"):
        assert survey.fixations[name].windows == windows[name]
        assert survey.fixations[name].fixations == len(pd.read_parquet(plan.store.fixations(name)))


def test_linked_sequences_are_fetched_and_one_that_fails_hides_no_other(adt, tmp_path):
    with AdtServer([adt / name for name in NAMES[:3]]) as server:
        server.refusals[f"ADT_{NAMES[0]}_main_groundtruth.zip"] = 403
        file = write_settings(tmp_path, source={"links": server.write_links(tmp_path / "links.json")})
        text, _ = inspect(load_settings(file))
    assert [row_of(text, name)[-1] for name in NAMES[:3]] == ["failed", "ok", "ok"]
    assert "expired" in text


def test_plots_put_gaze_where_it_is_and_do_not_grow():
    time_s = np.arange(400_000) / 100
    angles_deg = np.column_stack([np.zeros(len(time_s)), np.where(time_s < 2000, 10.0, -10.0)])
    valid = time_s < 3000
    overview = overview_plot(time_s, angles_deg, valid)
    assert overview.lines[1].startswith("M1 0h0") and overview.lines[1].endswith(f" {HEIGHT}")
    assert overview.bands["lost"] == f"M750.0 0H{WIDTH}.0V{HEIGHT}H750.0z"

    detail = detail_plot(time_s, angles_deg, np.array([[5, 6], [2000, 2001.0]]), np.empty((0, 2)))
    assert (detail.axes.start_s, detail.axes.end_s) == (1995, 2005)
    assert detail.bands == {"fixation": "", "next-fixation": f"M500.0 0H600.0V{HEIGHT}H500.0z", "blink": ""}
    assert all(len(line) < 10_000 for line in overview.lines + detail.lines)


def test_no_line_is_drawn_through_a_blink_that_has_no_rows():
    time_s = np.delete(np.arange(300) / 30, range(100, 106))
    plot = detail_plot(time_s, np.zeros((len(time_s), 2)), np.empty((0, 2)), np.empty((0, 2)))
    assert plot.lines[0].count("M") == 2


@pytest.mark.slow
def test_the_page_opens_offline_and_fits_a_phone(tmp_path):
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if program is None:
        pytest.skip("no Chromium on the PATH")
    inspect(load_settings(write_settings(tmp_path, source=write_tables(tmp_path / "tables", 2))))
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        page = browser.new_page(viewport={"width": 380, "height": 800}, offline=True)
        messages = []
        page.on("console", lambda message: messages.append(message.text))
        page.goto((tmp_path / "store/inspect/index.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.locator("path.across").first.evaluate("path => path.getBBox().width") > 0.99 * WIDTH
    assert not messages
