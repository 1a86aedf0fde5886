"""The café data set."""

import numpy as np
import pandas as pd
import pytest

from scanpath3d import find_fixations
from scanpath3d.pipeline.engine import workers
from scanpath3d.pipeline.gaze_points import intersect
from scanpath3d.pipeline.recordings.sample_rules import Fault
from tests.helpers import build, plan_of, write_settings
from tests.pipeline.recordings.sources.wearer import read, read_table


def build_unfiltered_gaze_points(file):
    """The reference figures come from all samples, of which the quality check would reject 0.7%."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intersect, "find_faults", lambda recording: np.full(len(recording.samples), Fault.NONE))
        patch.setattr(workers, "isolated", lambda function, unwanted: function())  # a child would not see the patch
        build(file, ["gaze_points"], compute={"workers": 1})


@pytest.mark.slow
def test_cafe_counts_and_last_point_error(cafe, real_data, tmp_path):
    source, split = {"kind": "cafe", "path": cafe}, {"file": real_data / "cafe-split.json"}
    file = write_settings(tmp_path, source=source, split=split, fixations={"max_blink_s": 0}, train={"models": []})
    build(file, ["recordings"])
    build_unfiltered_gaze_points(file)
    build(file, ["fixations", "windows", "predictions", "eval_report"])
    left_out = plan_of(file).left_out
    assert len(left_out) == 39 and all("eye tracker was off" in reason for reason in left_out.values())
    counts = pd.read_parquet(tmp_path / "store/windows.parquet")["split"].value_counts()
    assert dict(counts) == pytest.approx({"train": 62_000, "val": 325, "test": 884}, rel=0.03)
    euc = pd.read_parquet(tmp_path / "store/report/metrics.parquet").set_index("method")["euc"]
    expected = {"last_point": 1.926, "observed_average": 2.343, "dataset_average": 2.611}
    assert dict(euc[list(expected)]) == pytest.approx(expected, rel=0.03)


def test_a_cafe_recording_saved_as_a_table_gives_the_same_fixations(cafe, tmp_path):
    folder = cafe / "VRData/0P9C0/0P9C0_3_0"
    head, gaze = (pd.read_csv(folder / name).query("gameTime > 0") for name in ("Head.csv", "EyeGaze.csv"))
    rows = head.merge(gaze, on="timeStampNs", suffixes=("", "_gaze"))
    columns = {"time_s": "timeStampNs"}
    for axis in "XYZ":
        columns[f"head_{axis.lower()}"] = f"pos{axis}"
        columns[f"head_r{axis.lower()}"] = f"rot{axis}"
        columns[f"gaze_{axis.lower()}"] = f"pos{axis}_gaze"
    both = read(folder, "cafe")[1], read_table(tmp_path, rows, columns=columns, time_unit="ns")[1]
    pd.testing.assert_frame_equal(*(find_fixations(points, 0.1) for points in both))
