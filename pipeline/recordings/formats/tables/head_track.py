"""The head's rows of a table: check them, and interpolate them when they come from a file of their own."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import CLOCK_TOLERANCE_NS, SECOND, Array, length, nearest, typical_period_ns
from scanpath3d.pipeline.recordings.formats.tables.rays import METRES, has_values, head_rotations
from scanpath3d.pipeline.recordings.formats.tables.rows import Rows
from scanpath3d.pipeline.recordings.recording import BLOCK_ROWS, PLACEHOLDER
from scanpath3d.pipeline.recordings.sources.table import TableSource
from scanpath3d.pipeline.streams import chunks

_GAP_PERIODS = 3.5  # the head is not interpolated across a gap longer than both of these
_GAP_NS = SECOND // 10
_AWAY_FROM_ORIGIN_M = 0.3


def check_quaternions(file: Path, rows: Rows) -> None:
    if "head_q" not in rows.vectors:
        return
    norms = length(rows.vectors["head_q"])
    if np.isnan(norms).all() or (np.abs(norms - 1) > 0.05).any():
        raise UserError(f"{file}: head_qx to head_qw are not unit quaternions in every row. Check source.columns.")


def drop_unset_poses(rows: Rows, source: TableSource) -> None:
    """Engines put a head that is not tracked at the origin. That is a position only if the head also comes near it."""
    positions = rows.vectors["head"]
    ranges = length(positions) * METRES[source.length_unit]
    at_origin = ranges == 0
    elsewhere = ranges[ranges > 0]
    if at_origin.any() and len(elsewhere) and elsewhere.min() > _AWAY_FROM_ORIGIN_M:
        positions[at_origin] = np.nan
        rows.invalid[PLACEHOLDER] += int(at_origin.sum())
        rows.lost_values = True


def _interpolate(head: Rows, before: Array, after: Array, time_ns: Array, source: TableSource) -> tuple[Array, Array]:
    """Positions `[n, 3]` and quaternions `[n, 4]` on the line through the head's rows `before` and `after`."""
    start, _ = head_rotations(head.excerpt(before), source)
    end, _ = head_rotations(head.excerpt(after), source)
    shares = ((time_ns - head.time_ns[before]) / (head.time_ns[after] - head.time_ns[before]))[:, None]
    positions = head.vectors["head"]
    turn = Rotation.from_rotvec((start.inv() * end).as_rotvec() * shares)
    return positions[before] + shares * (positions[after] - positions[before]), (start * turn).as_quat()


def head_at(file: Path, head: Rows, time_ns: Array, source: TableSource) -> dict[str, Array]:
    """`head` `[n, 3]` and `head_q` `[n, 4]` at these times. NaN in a gap, and over one period past either end."""
    tracked = np.flatnonzero(has_values(*head.vectors.values()))
    if len(tracked) < 2:
        raise UserError(f"{file}: fewer than two rows have a head pose. Check source.columns and source.valid.")
    known_ns = head.time_ns[tracked]
    period_ns = round(typical_period_ns(known_ns))
    positions = np.full((len(time_ns), 3), np.nan)
    quaternions = np.full((len(time_ns), 4), np.nan)
    for block in chunks(len(time_ns), BLOCK_ROWS):
        times = time_ns[block]
        after = np.searchsorted(known_ns, times).clip(1, len(known_ns) - 1)
        bridged = known_ns[after] - known_ns[after - 1] <= max(_GAP_PERIODS * period_ns, _GAP_NS)
        in_range = (times >= known_ns[0] - period_ns) & (times <= known_ns[-1] + period_ns)
        on_a_row = np.abs(known_ns[nearest(known_ns, times)] - times) <= CLOCK_TOLERANCE_NS
        known = (bridged & in_range) | on_a_row
        if known.any():
            rows = block.start + np.flatnonzero(known)
            after = after[known]
            positions[rows], quaternions[rows] = _interpolate(
                head, tracked[after - 1], tracked[after], times[known], source
            )
    if np.isnan(positions).all():
        raise UserError(f"{file}: its times do not overlap the gaze's. Both files must use one clock and one unit.")
    return {"head": positions, "head_q": quaternions}
