"""Any tracker's recording as a CSV or Parquet table, with the head in the same file or in another."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array, evenly_spread, upright_axis
from scanpath3d.pipeline.recordings.formats.conventions import CONVENTIONS
from scanpath3d.pipeline.recordings.formats.tables.checks import check_frames, check_lengths, check_rate
from scanpath3d.pipeline.recordings.formats.tables.head_track import check_quaternions, drop_unset_poses, head_at
from scanpath3d.pipeline.recordings.formats.tables.layout import VECTORS
from scanpath3d.pipeline.recordings.formats.tables.rays import METRES, stated_world_up, world_rays
from scanpath3d.pipeline.recordings.formats.tables.rows import Rows, open_layout, read_rows
from scanpath3d.pipeline.recordings.quality import assess
from scanpath3d.pipeline.recordings.recording import (
    BLOCK_ROWS,
    MEASURED,
    POSE,
    Recording,
    Setup,
    rate_of,
    samples_table,
)
from scanpath3d.pipeline.recordings.sources.table import TableSource
from scanpath3d.pipeline.streams import chunks

_POSES_FOR_UP = 200_000


def _read_one_file(file: Path, source: TableSource) -> Rows:
    table, layout = open_layout(file, source)
    columns = layout.head() | layout.gaze()
    rows = read_rows(table, layout.time(), columns, source.valid, source)
    check_rate(file, rows.time_ns, source)
    check_quaternions(file, rows)
    drop_unset_poses(rows, source)
    return rows


def _read_two_files(file: Path, head_file: Path, source: TableSource) -> Rows:
    if not head_file.is_file():
        raise UserError(f"{file}: the file that source.head_file names, {source.head_file}, is not beside it.")
    table, layout = open_layout(file, source)
    head_table, head_layout = open_layout(head_file, source)
    gaze_conditions = head_conditions = source.valid
    if source.valid:
        head_conditions = {column: rule for column, rule in source.valid.items() if column in head_table}
        gaze_conditions = {
            column: rule for column, rule in source.valid.items() if column in table or column not in head_table
        }

    rows = read_rows(table, layout.time(), layout.gaze(), gaze_conditions, source)
    check_rate(file, rows.time_ns, source)
    head = read_rows(head_table, head_layout.time(), head_layout.head(), head_conditions, source)
    check_quaternions(head_file, head)
    drop_unset_poses(head, source)
    vectors = rows.vectors | head_at(head_file, head, rows.time_ns, source)
    return replace(rows, vectors=vectors, columns=rows.columns | head.columns)


def _samples(rows: Rows, source: TableSource) -> pd.DataFrame:
    """Built in blocks, so that a long recording needs little more memory than its table and its samples."""
    values = np.empty((len(MEASURED), len(rows.time_ns)))
    for block in chunks(len(rows.time_ns), BLOCK_ROWS):
        rays = world_rays(rows.excerpt(block), source)
        part = samples_table(rows.time_ns[block], rays.poses, rays.eyes, rays.directions, rays.distances)
        values[:, block] = part[MEASURED].to_numpy().T
    samples = pd.DataFrame(values.T, columns=MEASURED, copy=False)
    samples.insert(0, "time_ns", rows.time_ns)
    return samples


def _up(samples: pd.DataFrame, source: TableSource) -> Array:
    """`[3]` in our world."""
    stated = stated_world_up(source)
    if stated is not None:
        return stated
    tracked = np.flatnonzero(samples[POSE[0]].notna())
    spread = evenly_spread(tracked, _POSES_FOR_UP)
    return upright_axis(samples.iloc[spread][POSE].to_numpy(copy=True))


def _revision(rows: Rows, source: TableSource) -> dict[str, str]:
    """A note if version 1 of this reader gave other samples under the same settings: later stages are then redone."""
    has_point = "gaze" in rows.columns
    taken_for_a_point = set(VECTORS["gaze"]) & {name.lower() for name in source.columns.values()}
    differs = (
        rows.lost_values
        or (has_point and source.direction_frame == "head")
        or (not has_point and bool(taken_for_a_point or {"gaze_origin", "left"} & rows.columns.keys()))
    )
    return {"revision": "2"} if differs else {}


def _no_usable_row_error(file: Path) -> UserError:
    return UserError(f"{file}: no row has both a head pose and gaze. Check source.columns and source.valid.")


def read(files: list[Path], source: TableSource) -> Recording:
    """`files` is the table, followed by its head file if the settings name one."""
    file = files[0]
    rows = _read_two_files(file, files[1], source) if source.head_file else _read_one_file(file, source)
    samples = _samples(rows, source)
    has_pose = samples[POSE[0]].notna()
    if not has_pose.any():
        raise _no_usable_row_error(file)

    to_source = CONVENTIONS[source.convention].flip / METRES[source.length_unit]
    setup = Setup(
        up=_up(samples, source).tolist(),
        rate_hz=rate_of(rows.time_ns),
        to_source=to_source.tolist(),
        notes=_revision(rows, source),
        invalid=dict(rows.invalid),
    )
    recording = Recording(samples, setup)
    usable = np.flatnonzero(has_pose & samples["direction_x"].notna())
    if not len(usable):
        if assess(recording).cause:  # the tracker was off, and the quality check leaves it out
            return recording
        raise _no_usable_row_error(file)

    check_lengths(file, rows, usable, source)
    if source.check_frames:
        check_frames(file, rows, usable, recording, source)
    return recording
