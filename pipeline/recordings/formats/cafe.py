"""The "Dine In or Take Out" VR recordings: Unity head poses and the points that gaze hits."""

from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND, Array, nearest
from scanpath3d.pipeline.recordings.formats.columns import read_columns, stack
from scanpath3d.pipeline.recordings.formats.conventions import UNITY
from scanpath3d.pipeline.recordings.formats.ordering import in_time_order
from scanpath3d.pipeline.recordings.recording import Recording, Setup, rate_of, samples_from_points
from scanpath3d.pipeline.recordings.sources.source import Entry

_POSITION = ["posX", "posY", "posZ"]
_ANGLES = ["rotX", "rotY", "rotZ"]
_UP = [0.0, -1.0, 0.0]
_SAME_FRAME_NS = 1_000_000  # both files are written in the same engine frame


def _read_rows(file: Path, names: list[str]) -> tuple[Array, dict[str, Array]]:
    """The times and the named columns, without the rows from before the game has started."""
    columns = read_columns(file, ["timeStampNs", "gameTime", *names], text=["objectName"])
    started = columns["gameTime"] != 0
    columns = {name: values[started] for name, values in columns.items()}
    return in_time_order(file, columns, "timeStampNs", 1)


def read(entry: Entry) -> Recording:
    head_file = entry.path / "Head.csv"
    time_ns, head = _read_rows(head_file, [*_POSITION, *_ANGLES])
    gaze_ns, gaze = _read_rows(entry.path / "EyeGaze.csv", [*_POSITION, "objectName"])
    if not np.isfinite(stack(head, [*_POSITION, *_ANGLES])).all():
        raise UserError(f"{head_file} has an empty cell. Restore the file.")
    if gaze_ns[-1] > time_ns[-1] + SECOND:
        raise UserError(f"{head_file} ends before the gaze does: it is cut short. Restore the file.")

    poses = UNITY.camera_poses(stack(head, _POSITION), UNITY.from_euler(stack(head, _ANGLES)))
    gaze_row = nearest(gaze_ns, time_ns)
    has_gaze = np.abs(gaze_ns[gaze_row] - time_ns) < _SAME_FRAME_NS
    points = stack(gaze, _POSITION)[gaze_row] * UNITY.flip
    points[~has_gaze] = np.nan
    samples = samples_from_points(time_ns, poses, points)
    samples["object"] = pd.Series(gaze["objectName"][gaze_row]).where(has_gaze)
    return Recording(samples, Setup(_UP, rate_of(time_ns), to_source=UNITY.flip.tolist()))
