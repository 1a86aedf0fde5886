"""The "Dine In or Take Out" VR recordings: Unity head poses and the points that gaze hits."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND, Array, nearest, pose_of, rotation
from scanpath3d.pipeline.recordings.formats.columns import in_time_order, read_columns, stack
from scanpath3d.pipeline.recordings.formats.table import UNITY_FLIP, from_unity
from scanpath3d.pipeline.recordings.recording import DIRECTION, Recording, Setup, rate_of, samples_from_points
from scanpath3d.pipeline.recordings.sources.source import Entry

_POSITION, _ANGLES = ["posX", "posY", "posZ"], ["rotY", "rotX", "rotZ"]
_MIN_PITCH_SPREAD_DEG = 1.0  # recordings have under 0.03 with the tracker off, and over 12 with it on


def _rows(entry: Entry, name: str, columns: list[str]) -> tuple[Array, dict[str, Array]]:
    file = entry.path / name
    rows = read_columns(file, ["timeStampNs", "gameTime", *columns], text=["objectName"])
    started = rows["gameTime"] != 0
    return in_time_order(file, {column: values[started] for column, values in rows.items()}, "timeStampNs", 1)


def read(entry: Entry) -> Recording:
    time_ns, head = _rows(entry, "Head.csv", [*_POSITION, *_ANGLES])
    gaze_ns, gaze = _rows(entry, "EyeGaze.csv", [*_POSITION, "objectName"])
    if not np.isfinite(stack(head, [*_POSITION, *_ANGLES])).all():
        raise UserError(f"{entry.path / 'Head.csv'} has an empty cell. Restore the file.")
    if gaze_ns[-1] > time_ns[-1] + SECOND:
        raise UserError(f"{entry.path / 'Head.csv'} ends before the gaze does: it is cut short. Restore the file.")
    turns = Rotation.from_euler("YXZ", stack(head, _ANGLES), degrees=True)
    poses = from_unity(pose_of(stack(head, _POSITION), turns))
    row = nearest(gaze_ns, time_ns)
    seen = np.abs(gaze_ns[row] - time_ns) < 1_000_000  # both files are written in the same engine frame
    points = np.where(seen[:, None], stack(gaze, _POSITION)[row] * UNITY_FLIP, np.nan)
    samples = samples_from_points(time_ns, poses, points).assign(object=pd.Series(gaze["objectName"][row]).where(seen))

    in_head = rotation(poses).inv().apply(samples[DIRECTION].to_numpy(copy=True))
    low, high = np.degrees(np.nanpercentile(np.arcsin(in_head[:, 1].clip(-1, 1)), [10, 90]))
    notes = {}
    if high - low < _MIN_PITCH_SPREAD_DEG:
        notes["left_out"] = f"the eye tracker was off: gaze pitch in the head spans {high - low:.2f} degrees"
    return Recording(samples, Setup([0.0, -1.0, 0.0], rate_of(time_ns), None, UNITY_FLIP.tolist(), notes))
