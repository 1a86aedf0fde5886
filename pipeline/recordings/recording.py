"""The one kind of recording that every source gives, and its stored form."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.geometry import SECOND, Array, length, typical_period_ns, unit
from scanpath3d.pipeline.parquet import read_parquet, write_parquet

XYZ = ["x", "y", "z"]
POSE = [f"camera_{part}" for part in ("x", "y", "z", "qx", "qy", "qz", "qw")]
EYE = [f"eye_{axis}" for axis in XYZ]
DIRECTION = [f"direction_{axis}" for axis in XYZ]
MEASURED = [*POSE, *EYE, *DIRECTION, "distance_m"]

# Why a reader has emptied a sample.
FLAGGED = "flagged by the tracker"
PLACEHOLDER = "a placeholder in place of a value"

BLOCK_ROWS = 2**16  # a long recording is worked on in blocks, or temporary arrays would outweigh its samples


@dataclass(frozen=True)
class Setup:
    """What holds for a whole recording."""

    up: list[float]  # unit vector, world
    rate_hz: float  # of its gaze samples
    camera: Camera | None = None
    to_source: list[float] = field(default_factory=lambda: [1.0, 1.0, 1.0])  # world * this = the source's own axes
    notes: dict[str, str] = field(default_factory=dict)
    invalid: dict[str, int] = field(default_factory=dict)  # cause -> samples whose gaze the reader has emptied


_SETUP = TypeAdapter(Setup)


@dataclass(frozen=True)
class Recording:
    """`samples` has a row per gaze sample in time order, in world coordinates and metres, NaN where unknown:

    `time_ns`, the upright camera's `POSE`, the ray's origin `EYE` and unit `DIRECTION`, `distance_m` along it, and
    the `object` that it hits if the source says.
    """

    samples: pd.DataFrame
    setup: Setup
    frame_times_ns: Array | None = None  # None without video, and before it is downloaded


def samples_table(time_ns: Array, poses: Array, eyes: Array, directions: Array, distances: Array) -> pd.DataFrame:
    """From `[n]` times, `[n, 7]` poses, `[n, 3]` eyes and directions, and `[n]` distances, of which 0 is unknown."""
    distances = np.where(np.isfinite(distances) & (distances > 0), distances, np.nan)
    values = [time_ns, *poses.T, *eyes.T, *directions.T, distances]
    return pd.DataFrame(dict(zip(["time_ns", *MEASURED], values, strict=True)))


def samples_from_points(time_ns: Array, poses: Array, points: Array) -> pd.DataFrame:
    """For trackers that report the world point `[n, 3]`: rays start at the head."""
    offsets = points - poses[:, :3]
    return samples_table(time_ns, poses, poses[:, :3], unit(offsets), length(offsets))


def rate_of(time_ns: Array) -> float:
    return SECOND / typical_period_ns(time_ns)


def save_recording(recording: Recording, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_parquet(recording.samples, folder / "samples.parquet")
    (folder / "setup.json").write_bytes(_SETUP.dump_json(recording.setup, indent=1))
    if recording.frame_times_ns is not None:
        write_parquet(pd.DataFrame({"time_ns": recording.frame_times_ns}), folder / "frame_times.parquet")


def load_setup(folder: Path) -> Setup:
    return _SETUP.validate_json((folder / "setup.json").read_bytes())


def load_frame_times(folder: Path) -> Array | None:
    file = folder / "frame_times.parquet"
    return read_parquet(file)["time_ns"].to_numpy() if file.exists() else None


def load_recording(folder: Path) -> Recording:
    """Without its frame times."""
    return Recording(read_parquet(folder / "samples.parquet"), load_setup(folder))
