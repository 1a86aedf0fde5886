"""Refuse a table whose settings give it the wrong unit or frame."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND, Array, evenly_spread, length, typical_period_ns
from scanpath3d.pipeline.recordings.formats.tables.fit import STEP_S, Fit, measure_fit
from scanpath3d.pipeline.recordings.formats.tables.rays import METRES, gaze_origins, stated_world_up, world_rays
from scanpath3d.pipeline.recordings.formats.tables.readings import Reading, other_readings
from scanpath3d.pipeline.recordings.formats.tables.rows import Rows
from scanpath3d.pipeline.recordings.formats.times import NANOSECONDS
from scanpath3d.pipeline.recordings.quality import assess
from scanpath3d.pipeline.recordings.recording import Recording, rate_of
from scanpath3d.pipeline.recordings.sources.table import TableSource

_RATES_HZ = (2, 5000)
_USUAL_RATES_HZ = (9, 1500)
_LIKELIEST_RATE_HZ = 70
_DISTANCES_M = (0.1, 25)
_EYES_APART_M = (0.02, 0.2)
_ORIGIN_FROM_HEAD_M = 0.5
_MAX_ROWS = 20_000  # the checks look at this many, evenly spread

_OTHER_CAUSES = (
    'Likely causes: the head looks along -z (source.convention = "openxr"), the quaternion\'s columns are in another '
    "order (source.columns), gaze is in the head's frame (source.direction_frame), or gaze is in another world, "
    "turned from the head's (log both in one world)."
)
_OVERRIDE = "If the settings are right as they are, set source.check_frames = false."


def fitting_time_units(rate_hz: float) -> list[str]:
    """The units that give a usual rate, likeliest first. `rate_hz` is the rate if the times were nanoseconds."""
    lowest, highest = _USUAL_RATES_HZ
    fitting = [unit for unit, unit_ns in NANOSECONDS.items() if lowest <= rate_hz / unit_ns <= highest]
    return sorted(fitting, key=lambda unit: abs(np.log(rate_hz / NANOSECONDS[unit] / _LIKELIEST_RATE_HZ)))


def check_rate(file: Path, time_ns: Array, source: TableSource) -> None:
    rate_hz = rate_of(time_ns)
    if _RATES_HZ[0] <= rate_hz <= _RATES_HZ[1]:
        return
    fitting = fitting_time_units(rate_hz * NANOSECONDS[source.time_unit])
    implied = f"under {_RATES_HZ[0]}" if rate_hz < _RATES_HZ[0] else f"over {_RATES_HZ[1]}"
    choices = " or ".join(f'"{unit}"' for unit in fitting)
    advice = f": {choices} gives a usual rate" if fitting else ""
    raise UserError(f"{file}: the times imply {implied} samples a second. Set source.time_unit{advice}.")


def _check_distances(file: Path, distances: Array) -> None:
    distances = distances[distances > 0]
    if not len(distances):
        return
    hits = distances[distances < 0.99 * distances.max()]  # a ray that misses is often written at one far distance
    typical = np.median(hits if len(hits) > 0.1 * len(distances) else distances)
    if not _DISTANCES_M[0] <= typical <= _DISTANCES_M[1]:
        how_far = f"under {_DISTANCES_M[0]}" if typical < _DISTANCES_M[0] else f"over {_DISTANCES_M[1]}"
        raise UserError(
            f"{file}: gaze is typically {how_far} m from the head. Set source.length_unit, and check that head and "
            "gaze are in the same unit and the same world, or else set source.direction_frame."
        )


def _check_origins(file: Path, vectors: dict[str, Array], source: TableSource) -> None:
    origins = gaze_origins(vectors)
    if origins is None or np.isnan(origins).any(axis=1).all():
        return
    metres = METRES[source.length_unit]
    if "left" in vectors:
        apart_m = np.nanmedian(length(vectors["left"] - vectors["right"])) * metres
        if apart_m > 0 and not _EYES_APART_M[0] <= apart_m <= _EYES_APART_M[1]:
            raise UserError(
                f"{file}: the eyes' origins are not a few centimetres apart. Set source.length_unit. If they have "
                "another unit than the head, convert them, or leave them out of source.columns."
            )
    from_head = {"world": origins - vectors["head"], "head": origins}
    fitting = [frame for frame in from_head if np.nanmedian(length(from_head[frame])) * metres <= _ORIGIN_FROM_HEAD_M]
    if source.direction_frame in fitting:
        return
    if fitting:
        raise UserError(
            f"{file}: gaze starts far from the head, but near it if it is in the {fitting[0]}'s frame. "
            f'Set source.direction_frame = "{fitting[0]}".'
        )
    raise UserError(
        f"{file}: gaze starts far from the head, so it is in another world, turned or shifted from the head's, or in "
        "another unit. This happens when a rig moves the camera but not the tracker. Log both in one world."
    )


def check_lengths(file: Path, rows: Rows, usable: Array, source: TableSource) -> None:
    """`usable` are the rows that have a pose and gaze."""
    vectors = rows.excerpt(evenly_spread(usable, _MAX_ROWS))
    _check_origins(file, vectors, source)
    _check_distances(file, world_rays(vectors, source).distances)


@dataclass(frozen=True)
class Steps:
    """Pairs of rows about `STEP_S` apart."""

    rows: Array  # [2, n]
    step_s: Array  # [n]; infinite where a gap lies between
    spacing_s: float

    def fit(self, reading: Reading) -> Fit | None:
        """None if the reading leaves no step with a pose and gaze."""
        rays = reading.rays()
        poses = rays.poses.reshape(2, -1, 7)
        directions = rays.directions.reshape(2, -1, 3)
        known = np.isfinite(directions).all(axis=(0, 2)) & np.isfinite(poses).all(axis=(0, 2))
        if not known.any():
            return None
        up = stated_world_up(reading.source)
        return measure_fit(poses[:, known], directions[:, known], self.step_s[known], self.spacing_s, up)


def steps_of(time_ns: Array, usable: Array) -> Steps:
    period_s = typical_period_ns(time_ns) / SECOND
    lag = max(1, round(STEP_S / period_s))
    first = evenly_spread(np.arange(len(usable)), _MAX_ROWS)
    rows = usable[np.stack([first, np.minimum(first + lag, len(usable) - 1)])]
    step_s = (time_ns[rows[1]] - time_ns[rows[0]]) / SECOND
    step_s[(step_s == 0) | (step_s > 2 * lag * period_s)] = np.inf
    return Steps(rows, step_s, period_s * len(usable) / len(first))


def _best_other(given: Reading, given_fit: Fit, steps: Steps) -> Reading | None:
    """Of the readings that fit far better, the most common one that is about as good as the best."""
    fits = [(reading, steps.fit(reading)) for reading in other_readings(given)]
    better = [(reading, fit) for reading, fit in fits if fit and fit.is_far_better_than(given_fit)]
    if not better:
        return None
    best = max((fit for _, fit in better), key=lambda fit: fit.score)
    return next(reading for reading, fit in better if fit.is_about_as_good_as(best))


def check_frames(file: Path, rows: Rows, usable: Array, recording: Recording, source: TableSource) -> None:
    """Refuse gaze that no eye could reach, or that another reading of the table fits far better."""
    steps = steps_of(rows.time_ns, usable)
    given = Reading(rows.excerpt(steps.rows.ravel()), rows.columns, source)
    fit = steps.fit(given)
    if fit is None or not fit.is_doubtful:
        return
    better = _best_other(given, fit, steps)
    if better is None and not fit.is_impossible:
        return
    if assess(recording).cause:  # the tracker has failed: no reading fits, and the quality check leaves it out
        return

    if fit.is_impossible:
        where = "behind" if fit.offset_deg > 90 else "far to the side of"
        guess = f" It fits if {better.cause}. {better.fix}" if better else ""
        raise UserError(f"{file}: gaze lies mostly {where} the head.{guess} {_OTHER_CAUSES}")
    assert better
    raise UserError(f"{file}: gaze and the head's movement fit far better if {better.cause}. {better.fix} {_OVERRIDE}")
