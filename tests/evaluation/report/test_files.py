"""The tables and figures, as they go into a spreadsheet or a paper."""

import csv
import re
import shutil
import subprocess

import pandas as pd
import pytest

from scanpath3d.evaluation.metrics import Quantity
from scanpath3d.evaluation.report.table import Table


def test_names_stay_text_in_csv_and_latex(table_report):
    with (table_report / "tables/sequences.csv").open() as file:
        assert {"<script>", "'=1+1"} <= {row["sequence"] for row in csv.DictReader(file)}
    latex = (table_report / "tables/sequences.tex").read_text()
    assert r"{\ensuremath{<}script\ensuremath{>}}" in latex
    assert r"{[a\_b\$\%\&\textbackslash{}x}" in latex


def test_latex_carries_units_intervals_and_the_name_of_the_data(table_report):
    latex = (table_report / "tables/table1.tex").read_text()
    row = pd.read_parquet(table_report / "metrics.parquet").set_index("method").loc["last_point"]
    assert f"${row['euc']:.3f}_{{{row['euc_low']:.3f}}}^{{{row['euc_high']:.3f}}}$" in latex
    assert r"EUC $\downarrow$\\(m)" in latex and r"Dir $\downarrow$\\(rad)" in latex
    assert "Your own tables" in latex


def test_the_best_is_marked_by_its_direction_and_published_rows_do_not_compete():
    rows = pd.DataFrame(
        {"method": list("abcd"), "x": [2, 1.0001, 1.0002, 0], "y": [0.1, 0.3, None, 1], "published": [0, 0, 0, 1]}
    ).astype({"published": bool})
    table = Table("key", "", "", [Quantity("x", "", better="lower"), Quantity("y", "", better="higher")], rows)
    marks = [[cell.marked for cell in row.cells] for row in table.body]
    assert marks == [[False, False], [True, True], [True, False], [False, False]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on the PATH")
@pytest.mark.slow
def test_every_latex_table_fits_the_page_of_a_plain_article(full_report, table_report, tmp_path):
    files = [*full_report.glob("tables/*.tex"), *table_report.glob("tables/*.tex")]
    body = "\n\\bigskip\n".join(rf"\input{{{file}}}" for file in files)
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert len(files) > 15
    assert re.findall("Overfull.*", (tmp_path / "paper.log").read_text("latin-1")) == []


def test_figures_embed_truetype_fonts(table_report):
    figures = [file.read_bytes() for file in table_report.glob("figures/*.pdf")]
    assert len(figures) == 4
    assert all(b"/FontFile2" in pdf and b"/Type3" not in pdf for pdf in figures)
