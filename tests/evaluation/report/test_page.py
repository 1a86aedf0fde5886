"""The page in Chromium. Any error, dialog or request to the network fails a test."""

import re
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.slow

DESKTOP = {"width": 1280, "height": 720}
PHONE = {"width": 380, "height": 740}
A4_TEXT = {"width": 687, "height": 1000}  # 182 mm between the margins


@pytest.fixture(scope="module")
def browser(table_report, full_report):
    """The reports are made first, since Dagster cannot run inside Playwright's event loop."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    faults = []
    page = browser.new_page(offline=True)
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("request", lambda request: faults.append(request.url) if request.url.startswith("http") else None)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))

    def open_report(report, viewport=DESKTOP):
        page.set_viewport_size(viewport)
        page.goto((report / "index.html").as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def drawn(page, view="#frame"):
    return page.eval_on_selector_all(f"{view} g", "paths => paths.map(path => path.dataset.name)")


def state(page):
    """The window and methods of the controls, which the views must show too."""
    methods = page.eval_on_selector_all("[name=method]:checked", "boxes => boxes.map(box => box.value)")
    window = page.input_value("#window")
    sequence, _, first_fixation = window.rpartition(".")
    assert drawn(page) == drawn(page, "#space") == ["observed", "truth", *methods]
    assert page.text_content("#caption").startswith(f"{sequence}, from fixation {first_fixation}.")
    return window, methods


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_states_the_result(visit, table_report, viewport):
    page = visit(table_report, viewport)
    finding = page.inner_text(".finding")
    assert finding.startswith("mine is best, with a mean error (EUC) of 0.200 m")
    assert "It leads the next best, mine_low, by 0.050 m (95% interval 0.050 to 0.050)." in finding
    chart = page.locator("#figure-ranking img").bounding_box()
    assert chart["y"] + chart["height"] <= viewport["height"]


def test_the_best_of_each_column_is_marked(visit, full_report):
    page = visit(full_report)
    for table in ("table1", "table2", "table3", "table4", "table5"):
        rows = page.eval_on_selector_all(
            f"#{table} tbody tr:not(.published)",
            "rows => rows.map(row => [...row.querySelectorAll('td')].map("
            "cell => [cell.firstChild.textContent, getComputedStyle(cell).fontWeight == 700]))",
        )
        for column in zip(*rows, strict=True):
            best = min(float(text) for text, _ in column if text != "-")
            assert [bold for _, bold in column] == [text != "-" and float(text) == best for text, _ in column]
        assert page.locator(f"#{table} .published").count() > 0
    assert page.locator(".published .marked").count() == 0
    assert page.locator("#differences tr", has_text="a_rather_long").locator("td").nth(-2).inner_text() == "3"


def test_controls_and_views_agree_after_back_and_a_window_has_its_own_address(visit, full_report):
    page = visit(full_report)
    first = state(page)
    page.select_option("#window", index=5)
    page.set_checked("[value=linear]", True)
    chosen, address = state(page), page.url
    assert chosen != first

    page.click("nav >> text=Table 4")
    page.go_back()
    assert state(page) == chosen
    page.click("#figure-steps >> text=PNG")
    page.go_back()
    assert state(page) == chosen
    page.go_back()
    page.go_back()
    assert state(page) == first
    page.goto("about:blank")
    page.goto(address)
    assert state(page) == chosen
    page.goto(address.replace("window=", "window=gone"))
    assert state(page) == first


def test_methods_turn_on_and_off_over_the_same_window_in_their_own_colours(visit, full_report):
    page = visit(full_report)
    page.select_option("#window", index=3)
    window, _ = state(page)
    truth = page.inner_html("#frame [data-name=truth]")
    page.set_checked("[value=paper]", True)
    page.set_checked("[value=lookahead]", True)
    page.set_checked("[value=last_point]", False)
    assert state(page)[0] == window and page.inner_html("#frame [data-name=truth]") == truth
    assert {"paper", "lookahead"} <= set(drawn(page)) and "last_point" not in drawn(page)
    assert page.get_attribute("#space [data-name=paper]", "fill") == page.get_attribute("[value=paper]", "data-colour")
    page.set_checked("#alternatives", True)
    assert page.locator("#frame [data-name=lookahead] polyline").count() == 2 + 6


def test_every_window_draws_with_every_method(visit, table_report):
    page = visit(table_report)
    page.eval_on_selector_all("[name=method]", "boxes => boxes.forEach(box => box.checked = true)")
    for index in range(page.locator("#window option").count()):
        page.select_option("#window", index=index)
        assert len(state(page)[1]) == 7
        assert "NaN" not in page.inner_html(".views")
    assert "<script>" in page.inner_text("#sequences")


def test_fixations_outside_the_view_are_marked(visit, table_report):
    page = visit(table_report)
    page.set_checked("[value=linear]", True)
    worst = page.locator("option", has_text=re.compile("worst for [^;]*linear"))
    page.select_option("#window", worst.get_attribute("value"))
    outside = page.locator("#frame [data-name=linear] .outside").count()
    assert outside > 0 and page.locator("#frame [data-name=linear] circle").count() == 10 - outside
    assert f"{outside} of 10 fixations are outside the view" in page.inner_text("#errors")
    assert "spans 128 degrees" in page.inner_text("#caption")


def test_each_table_and_figure_links_to_its_files(visit, full_report):
    page = visit(full_report)
    links = page.eval_on_selector_all(
        "section:has(table) h2 a, figcaption a", "links => links.map(link => link.getAttribute('href'))"
    )
    files = [*full_report.glob("tables/*"), *full_report.glob("figures/*")]
    assert sorted(links) == sorted(file.relative_to(full_report).as_posix() for file in files)


def test_headings_have_a_definition_a_unit_and_a_direction(visit, full_report):
    page = visit(full_report)
    definitions = " ".join(page.locator("dl").all_inner_texts())
    for words in ("DTW Dynamic time warping", "EYE Eyenalysis", "Sh MultiMatch shape", "K alternative paths"):
        assert words in definitions
    assert "Gaussian noise" in page.inner_text("#table1 .note")
    headings = [" ".join(text.split()) for text in page.locator("#table3 thead th").all_inner_texts()]
    assert {"EUC image lengths ↓", "Dir rad ↓", "Dur share ↓"} <= set(headings)
    assert "↑" in page.inner_text("#objects thead")


def test_on_a_phone_hidden_columns_have_a_cue_and_can_be_scrolled_to(visit, full_report):
    page = visit(full_report, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.wait_for_selector("#table1 .cue")
    cues = page.eval_on_selector_all(
        ".scroll", "tables => tables.map(t => [t.scrollWidth > t.clientWidth, !t.previousElementSibling.hidden])"
    )
    assert {tuple(pair) for pair in cues} == {(True, True), (False, False)}
    page.focus("#table1 .scroll")
    page.keyboard.press("ArrowRight")
    page.wait_for_function("document.querySelector('#table1 .scroll').scrollLeft > 0")


def test_the_3d_view_stands_still_takes_focus_and_turns_by_keys_or_dragging(visit, table_report):
    page = visit(table_report)
    at_rest = page.inner_html("#space")
    page.locator("[name=method]").last.focus()
    page.keyboard.press("Tab")
    page.wait_for_timeout(200)
    assert page.evaluate("document.activeElement.id") == "space" and page.inner_html("#space") == at_rest
    page.keyboard.press("ArrowLeft")
    turned = page.inner_html("#space")
    assert turned != at_rest
    page.drag_and_drop("#space", "#space", source_position={"x": 99, "y": 99}, target_position={"x": 200, "y": 99})
    assert page.inner_html("#space") != turned


def test_on_paper_no_column_is_cut_off(visit, full_report):
    page = visit(full_report, A4_TEXT)
    page.emulate_media(media="print")
    right_edges = page.eval_on_selector_all(
        "table, img, svg", "all => all.map(one => one.getBoundingClientRect().right)"
    )
    assert max(right_edges) <= A4_TEXT["width"] + 0.5


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="no pdftotext on the PATH")
def test_what_is_folded_away_is_printed(visit, table_report):
    pdf = visit(table_report).pdf(format="A4")
    assert (
        b'"store format"' in subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout
    )
