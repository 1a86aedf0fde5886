"""What `inspect` finds out about one recording. Each function runs in a worker, on a scratch store."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scanpath3d.evaluation.inspection.plots import Plot, detail_plot, overview_plot
from scanpath3d.pipeline.fixations.detect import Rule, blinks, detect_fixations, thinned
from scanpath3d.pipeline.gaze_points.stage import intersect_sequence
from scanpath3d.pipeline.geometry import SECOND, Array, rotation, unit
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.download.frame_times import stored_frame_times
from scanpath3d.pipeline.recordings.quality import assess, rays_of, summarise
from scanpath3d.pipeline.recordings.recording import POSE, XYZ, load_setup, save_recording
from scanpath3d.pipeline.recordings.sample_rules import Fault, has_direction
from scanpath3d.pipeline.recordings.sources.source import Entry, Source
from scanpath3d.pipeline.recordings.verdicts import QualitySummary
from scanpath3d.pipeline.settings import Intersection, Settings
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.cut import cut_sequence

_RANGE_PERCENTILES = [10, 90]


@dataclass(frozen=True)
class SampleFigures:
    seconds: float
    quality: QualitySummary
    left_out: str | None  # by the quality check, or by its reader
    eye_range_deg: tuple[float, float] | None  # across and up, in the head
    head_range_deg: tuple[float, float] | None  # across and up, in the world
    plot: Plot


@dataclass(frozen=True)
class FixationFigures:
    valid_share: float
    blinks: int
    fixations: int
    durations_s: tuple[float, float, float] | None  # the 10th, 50th and 90th percentiles
    windows: int
    lost_to_gaps: int
    without_frames: int
    plot: Plot


def _angles_deg(directions: Array, up: Array) -> Array:
    """Directions `[n, 3]` as `[n, 2]`: degrees to the right of their mean heading, and above the horizon."""
    first_axis = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
    headings = directions @ first_axis + 1j * (directions @ np.cross(first_axis, up))
    across = np.angle(headings * np.conj(np.nansum(headings)))
    upward = np.arcsin((directions @ up).clip(-1, 1))
    return np.asarray(np.degrees(np.column_stack([across, upward])))


def _range_deg(angles_deg: Array) -> tuple[float, float] | None:
    known = angles_deg[np.isfinite(angles_deg).all(axis=1)]
    if not len(known):
        return None
    low, high = np.percentile(known, _RANGE_PERCENTILES, axis=0)
    across, upward = (high - low).tolist()
    return across, upward


def read_recording(source: Source, entry: Entry, scratch: Store) -> SampleFigures:
    recording = source.read(entry)
    save_recording(recording, scratch.recording(entry.name))
    quality = assess(recording)
    rays = rays_of(recording.samples)

    # Frozen gaze is invalid, but it is what the user must see.
    has_gaze = has_direction(quality.faults) | (quality.faults == Fault.FROZEN)
    right, down, ahead = np.where(has_gaze[:, None], rays.in_head(), np.nan).T
    eye_deg = np.degrees(np.column_stack([np.arctan2(right, ahead), -np.arcsin(down.clip(-1, 1))]))
    poses = rays.poses[np.isfinite(rays.poses).all(axis=1)]
    forward = rotation(poses).apply([0, 0, 1]) if len(poses) else np.empty((0, 3))

    time_s = (rays.time_ns - rays.time_ns[0]) / SECOND
    return SampleFigures(
        seconds=float(time_s[-1]),
        quality=summarise(recording, quality),
        left_out=quality.left_out,
        eye_range_deg=_range_deg(eye_deg),
        head_range_deg=_range_deg(_angles_deg(forward, np.array(recording.setup.up))),
        plot=overview_plot(time_s, eye_deg, has_direction(quality.faults)),
    )


def find_gaze_points(entry: Entry, options: Intersection, models: Path | None, scratch: Store) -> None:
    scratch.gaze_points(entry.name).parent.mkdir(exist_ok=True)
    intersect_sequence(scratch.recording(entry.name), entry, options, models, scratch)


def measure_fixations(settings: Settings, entry: Entry, rule: Rule, scratch: Store) -> FixationFigures:
    points = read_parquet(scratch.gaze_points(entry.name), ["time_ns", "valid", *XYZ, *POSE])
    samples = thinned(points, rule)
    fixations = detect_fixations(samples, rule)
    blinks_ns = blinks(samples, rule)
    frame_times_ns = stored_frame_times(Store(settings.store) if entry.downloads else scratch, entry.name)
    cut = cut_sequence(fixations, frame_times_ns, settings.windows, settings.windows.train_stride)

    durations_s = None
    if len(fixations):
        shortest, median, longest = np.percentile(fixations["duration_s"], [10, 50, 90]).tolist()
        durations_s = shortest, median, longest

    time_ns = points["time_ns"].to_numpy()
    up = np.array(load_setup(scratch.recording(entry.name)).up)
    gaze_deg = _angles_deg(unit(points[XYZ].to_numpy() - points[POSE[:3]].to_numpy()), up)
    fixations_ns = fixations[["start_ns", "end_ns"]].to_numpy()
    time_s, fixations_s, blinks_s = ((times - time_ns[0]) / SECOND for times in (time_ns, fixations_ns, blinks_ns))
    return FixationFigures(
        valid_share=float(points["valid"].mean()),
        blinks=len(blinks_ns),
        fixations=len(fixations),
        durations_s=durations_s,
        windows=len(cut.starts),
        lost_to_gaps=cut.lost_to_gaps,
        without_frames=cut.without_frames,
        plot=detail_plot(time_s, gaze_deg, fixations_s, blinks_s),
    )
