"""A sequence of Aria Digital Twin 2.0, as Meta's downloader leaves it."""

import json
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.geometry import SECOND
from pipeline.recording import Recording
from pipeline.sources.catalog import Entry
from pipeline.sources.mps import align, read_gaze, read_trajectory
from pipeline.video import Video


def read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except FileNotFoundError:
        raise UserError(f"{file} is missing. Download the sequence's ground truth (group 6) again.") from None
    except (ValueError, TypeError):
        raise UserError(f"{file} is damaged or cut short. Download the ground truth again.") from None


def read(entry: Entry) -> Recording:
    is_old = (entry.path / "gt-metadata.json").exists()
    if is_old or "subtours" in (metadata := read_json(entry.path / "metadata.json")):
        raise UserError(f"{entry.path} is ADT 1.x, with a folder for each device. Download version 2.0.")
    gaze_file, pose_file = entry.path / "eyegaze.csv", entry.path / "aria_trajectory.csv"
    gaze, trajectory = read_gaze(gaze_file), read_trajectory(pose_file)

    # A file cut at the end of a line parses well. But gaze covers the ground truth, and a distance needs a pose.
    if gaze.time_ns[-1] < trajectory.time_ns[-1] - SECOND:
        raise UserError(f"{gaze_file} ends over a second before the poses do: it is cut short. Download it again.")
    if not trajectory.notes and (gaze.time_ns[gaze.distances > 0] > trajectory.time_ns[-1] + SECOND).any():
        raise UserError(f"{pose_file} ends over a second before the gaze does: it is cut short. Download it again.")

    assert entry.calibration
    video = Video(entry.calibration)
    return align(
        gaze, trajectory, video.rig(), video if entry.downloads is None else None, {"scene": str(metadata.get("scene"))}
    )
