import shutil

import pandas as pd
import pytest

from scanpath3d.evaluation.report.results import gather
from tests.helpers import plan_of


def test_forecasts_meet_their_own_windows_in_whatever_order_the_sequences_are_stored(table_run, tmp_path):
    plan = plan_of(shutil.copytree(table_run.parent, tmp_path / "copy") / table_run.name)
    file = plan.store.predictions("mine_low")  # the truth, 0.25 m to the right
    by_sequence = [rows for _, rows in pd.read_parquet(file).groupby("sequence", sort=False)]
    pd.concat(by_sequence[::-1]).to_parquet(file)
    errors = gather(plan).first_seed_errors("mine_low")
    assert errors == pytest.approx(0.25, abs=1e-5)
