"""The head's rows of a table: check them, and bring them to the gaze's times when they have a file of their own."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import CLOCK_TOLERANCE_NS, SECOND, Array, has_unit_length, length, typical_period_ns
from scanpath3d.pipeline.recordings.formats.tables.rays import METRES, has_values, head_rotations
from scanpath3d.pipeline.recordings.formats.tables.rows import Rows
from scanpath3d.pipeline.recordings.recording import BLOCK_ROWS, PLACEHOLDER
from scanpath3d.pipeline.recordings.sources.table import TableSource
from scanpath3d.pipeline.streams import chunks

_MAX_AGE_PERIODS = 1.5  # a head row is too old for a sample once it is older than both of these
_MAX_AGE_NS = SECOND // 20
_AWAY_FROM_ORIGIN_M = 0.3


def check_quaternions(file: Path, rows: Rows) -> None:
    if "head_q" not in rows.vectors:
        return
    quaternions = rows.vectors["head_q"][has_values(rows.vectors["head_q"])]
    if not len(quaternions) or not has_unit_length(quaternions).all():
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


def _carried_on(head: Rows, before: Array, last: Array, shares: Array, source: TableSource) -> tuple[Array, Array]:
    """Positions `[n, 3]` and quaternions `[n, 4]`: the rows `last`, and `shares` `[n, 1]` of the step from `before`."""
    start, _ = head_rotations(head.excerpt(before), source)
    end, _ = head_rotations(head.excerpt(last), source)
    positions = head.vectors["head"]
    turn = Rotation.from_rotvec((start.inv() * end).as_rotvec() * shares)
    return positions[last] + shares * (positions[last] - positions[before]), (end * turn).as_quat()


def head_at(file: Path, head: Rows, time_ns: Array, source: TableSource) -> dict[str, Array]:
    """`head` `[n, 3]` and `head_q` `[n, 4]` at these times, or NaN where no row is recent enough.

    The head moves on from its last two rows. The next row would tell a forecast where the head is about to turn.
    """
    tracked = np.flatnonzero(has_values(*head.vectors.values()))
    if len(tracked) < 2:
        raise UserError(f"{file}: fewer than two rows have a head pose. Check source.columns and source.valid.")
    known_ns = head.time_ns[tracked]
    period_ns = round(typical_period_ns(known_ns))
    max_age_ns = max(_MAX_AGE_PERIODS * period_ns, _MAX_AGE_NS)
    positions = np.full((len(time_ns), 3), np.nan)
    quaternions = np.full((len(time_ns), 4), np.nan)
    for block in chunks(len(time_ns), BLOCK_ROWS):
        times = time_ns[block]
        last = (np.searchsorted(known_ns, times + CLOCK_TOLERANCE_NS, side="right") - 1).clip(0)
        before = (last - 1).clip(0)
        age_ns = times - known_ns[last]
        step_ns = known_ns[last] - known_ns[before]
        has_speed = (last > 0) & (step_ns <= 2 * max_age_ns)
        known = (np.abs(age_ns) <= CLOCK_TOLERANCE_NS) | (has_speed & (age_ns <= max_age_ns))
        if known.any():
            rows = block.start + np.flatnonzero(known)
            shares = age_ns / step_ns.clip(period_ns)  # rows that are stamped close together give no leap
            positions[rows], quaternions[rows] = _carried_on(
                head, tracked[before[known]], tracked[last[known]], shares[known, None], source
            )
    if np.isnan(positions).all():
        raise UserError(f"{file}: its times do not overlap the gaze's. Both files must use one clock and one unit.")
    return {"head": positions, "head_q": quaternions}
