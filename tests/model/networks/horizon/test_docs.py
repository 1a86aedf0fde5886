import shutil

import pandas as pd
import pytest

from scanpath3d.assets.cli import main
from tests.helpers import NAMES
from tests.test_docs import DEMO, follow


@pytest.mark.slow
def test_the_page_s_examples_run(adt, tmp_path, monkeypatch):
    recording = shutil.copytree(adt / NAMES[0], tmp_path / "data/demo/simulated" / DEMO)
    monkeypatch.chdir(tmp_path)
    names = follow("horizon")
    assert names["point"][1] == pytest.approx(names["ahead"].point, abs=0.05)
    assert pd.read_csv("forecasts.csv")["ahead_s"].unique().tolist() == [0.1, 0.3]

    assert main(["predict", "pretrained", str(recording), "--out", "a.parquet", "--video", "a.mp4"]) == 0
    assert (tmp_path / "a.mp4").stat().st_size > 10_000
