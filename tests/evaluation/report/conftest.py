import shutil

import pytest

from scanpath3d.evaluation import summary
from scanpath3d.evaluation.report import page
from scanpath3d.evaluation.report.results import Results
from tests.evaluation.conftest import shifted_truth
from tests.helpers import build, plan_of


@pytest.fixture(scope="session")
def table_report(table_run):
    return table_run.parent / "store/report"


@pytest.fixture(scope="session")
def full_report(paper_run, tmp_path_factory):
    """The largest page: every table, the published rows, and a method with three seeds.

    The simulated sequences pass for ADT's apartment, and its two test sequences are allowed intervals.
    """
    folder = shutil.copytree(paper_run.parent, tmp_path_factory.mktemp("full") / "run")
    files = [folder / f"seed{seed}.parquet" for seed in range(3)]
    for seed, file in enumerate(files):
        shifted_truth(paper_run, 2 + seed / 10).to_parquet(file)
    report = {"external": {"a_rather_long_name_for_a_method": files}}
    build(folder / paper_run.name, ["predictions"], report=report)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Results, "scenes", {"Apartment"})
        patch.setattr(summary, "FEWEST_GROUPS", 2)
        patch.setattr(page, "FEWEST_GROUPS", 2)
        page.write_report(plan_of(folder / paper_run.name, report=report), "full", folder / "full")
    return folder / "full"
