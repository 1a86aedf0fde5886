"""`scanpath3d.find_fixations`: the `fixations` stage on a table in memory."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import ValidationError

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule, detect_fixations, thinned
from scanpath3d.pipeline.fixations.rate import working_rate_hz
from scanpath3d.pipeline.recordings.recording import POSE, XYZ, rate_of
from scanpath3d.pipeline.section import describe
from scanpath3d.pipeline.settings import Fixations

_DEFAULTS = Fixations()
_MAX_RATE_HZ = 10_000
_AT_ORIGIN = dict(zip(POSE, [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0], strict=True))


def _checked(gaze_points: pd.DataFrame, needs_poses: bool) -> pd.DataFrame:
    """The table with every column that `thinned` reads."""
    has_poses = needs_poses or any(column in gaze_points for column in POSE)
    needed = ["time_ns", *XYZ, *(POSE if has_poses else [])]
    if missing := [column for column in needed if column not in gaze_points]:
        raise UserError(f"find_fixations: the table lacks {', '.join(missing)}. docs/formats.md describes gaze points.")
    time_ns = gaze_points["time_ns"].to_numpy()
    if not np.issubdtype(time_ns.dtype, np.signedinteger) or (np.diff(time_ns) <= 0).any():
        raise UserError("find_fixations: time_ns must hold whole nanoseconds that rise from row to row.")
    if len(time_ns) > 1 and rate_of(time_ns) > _MAX_RATE_HZ:
        raise UserError(f"find_fixations: time_ns implies {rate_of(time_ns):,.0f} samples a second. Give nanoseconds.")
    table = gaze_points if has_poses else gaze_points.assign(**_AT_ORIGIN)
    valid = np.isfinite(table[[*XYZ, *POSE]].to_numpy(float)).all(axis=1)
    if "valid" in table:
        valid &= table["valid"].to_numpy(bool, na_value=False)
    return table.assign(valid=valid)


def find_fixations(
    gaze_points: pd.DataFrame,
    threshold_m: float = _DEFAULTS.threshold_m,
    rate_hz: float = _DEFAULTS.rate_hz,
    *,
    method: Literal["step", "ivt"] = _DEFAULTS.method,
    max_gap_periods: float = _DEFAULTS.max_gap_periods,
    max_blink_s: float = _DEFAULTS.max_blink_s,
    ivt_velocity_deg_s: float = _DEFAULTS.ivt_velocity_deg_s,
    ivt_min_duration_s: float = _DEFAULTS.ivt_min_duration_s,
    distance_m: float | None = None,
) -> pd.DataFrame:
    """The fixations of one recording, a row for each, as the store holds them.

    `gaze_points` has a row per sample, with `time_ns` and the world point `x`, `y`, `z` in metres. A row is skipped if
    it holds NaN, or if the optional column `valid` is false. The pose columns, `camera_x` to `camera_qw`, are needed
    for I-VT alone. The options are the settings under `[fixations]`. Give `distance_m` if the points were put that far
    along rays that have no distance.
    """
    try:
        options = Fixations(
            threshold_m=threshold_m,
            rate_hz=rate_hz,
            method=method,
            max_gap_periods=max_gap_periods,
            max_blink_s=max_blink_s,
            ivt_velocity_deg_s=ivt_velocity_deg_s,
            ivt_min_duration_s=ivt_min_duration_s,
        )
    except ValidationError as error:
        raise UserError(f"find_fixations: {describe(error)}.") from None
    table = _checked(gaze_points, needs_poses=method == "ivt")
    if len(table) > 1:
        rate_hz = working_rate_hz(rate_hz, rate_of(table["time_ns"].to_numpy()))
    rule = Rule.from_settings(options, threshold_m, rate_hz, distance_m)
    fixations = detect_fixations(thinned(table, rule), rule)
    return fixations if POSE[0] in gaze_points else fixations.drop(columns=POSE)
