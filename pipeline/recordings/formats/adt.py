"""A sequence of Aria Digital Twin 2.0, as Meta's downloader leaves it."""

import json
from pathlib import Path
from typing import Any

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND
from scanpath3d.pipeline.recordings.formats.mps import Gaze, Trajectory, align, read_gaze, read_trajectory
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.recording import Recording
from scanpath3d.pipeline.recordings.sources.source import Entry


def read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except FileNotFoundError:
        raise UserError(f"{file} is missing. Download the sequence's ground truth (group 6) again.") from None
    except (ValueError, TypeError):
        raise UserError(f"{file} is damaged or cut short. Download the ground truth again.") from None


def _read_metadata(folder: Path) -> dict[str, Any]:
    if not (folder / "gt-metadata.json").exists():
        metadata = read_json(folder / "metadata.json")
        if "subtours" not in metadata:
            return metadata
    raise UserError(f"{folder} is ADT 1.x, with a folder for each device. Download version 2.0.")


def _check_ends(folder: Path, gaze: Gaze, trajectory: Trajectory) -> None:
    """A file cut at the end of a line parses well. But gaze covers the ground truth, and a distance needs a pose."""
    fix = "it is cut short. Download it again, or use source.links, which verifies checksums."
    if gaze.time_ns[-1] < trajectory.time_ns[-1] - SECOND:
        raise UserError(f"{folder / 'eyegaze.csv'} ends over a second before the poses do: {fix}")
    if not trajectory.notes and (gaze.time_ns[gaze.distances > 0] > trajectory.time_ns[-1] + SECOND).any():
        raise UserError(f"{folder / 'aria_trajectory.csv'} ends over a second before the gaze does: {fix}")


def read(entry: Entry) -> Recording:
    metadata = _read_metadata(entry.path)
    gaze = read_gaze(entry.path / "eyegaze.csv")
    trajectory = read_trajectory(entry.path / "aria_trajectory.csv")
    if entry.downloads is None:  # a download has its checksum
        _check_ends(entry.path, gaze, trajectory)
    assert entry.calibration
    video = Video(entry.calibration)
    notes = {"scene": str(metadata.get("scene"))}
    return align(gaze, trajectory, video.rig(), video if entry.calibration == entry.video else None, notes)
