"""The probability that each of the user's targets is looked at."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.adapt import Correction
from scanpath3d.model.networks.horizon.arrays import from_angles, softmax
from scanpath3d.model.networks.horizon.knots import Knots, Mixture
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array

Targets = Mapping[Any, tuple[ArrayLike, float]]  # name -> world centre and radius, in metres

_DRAWS = 128  # from each component of the mixture
_EVEN_RATIO = 1.2207440846057595  # the root of x^4 = x + 1: the golden ratio of three dimensions
# Gaze that passes through a target, but ends in none, may still be on it: measured distances are noisy, and few
# things are spheres.
_PASSING_THROUGH = 0.5


def _even_laplace_draws(count: int) -> Array:
    """`[count, 3]`, from a low-discrepancy sequence: the same question always gets the same answer."""
    steps = _EVEN_RATIO ** -np.arange(1.0, 4)
    uniform = (0.5 + np.arange(1, count + 1)[:, None] * steps) % 1 - 0.5
    return np.asarray(-np.sign(uniform) * np.log1p(-2 * np.abs(uniform)))


_LAPLACE = _even_laplace_draws(_DRAWS)


@dataclass(frozen=True)
class Candidates:
    """Gaze rays that stand for the forecast's distribution, in the level world."""

    weights: Array  # [n] which sum to 1
    head: Array  # [3]
    directions: Array  # [n, 3] unit
    distances: Array | None  # [n] metres


def spheres_of(targets: Targets) -> tuple[Array, Array]:
    """Centres `[targets, 3]` and radii `[targets]`."""
    spheres = np.empty((len(targets), 4))
    for sphere, (name, target) in zip(spheres, targets.items(), strict=True):
        try:
            centre, sphere[3] = target
            sphere[:3] = np.reshape(centre, 3)
        except (TypeError, ValueError):
            sphere[:] = np.nan
        if not (sphere[3] > 0 and np.isfinite(sphere.sum())):
            raise UserError(f"Target {name!r} must be ([x, y, z], radius), in metres with a radius over 0: {target!r}")
    return spheres[:, :3], spheres[:, 3]


def candidates(knots: Knots, spread: Mixture, row: Array, correction: Correction, weights: Array) -> Candidates:
    """For one forecast, made at the sample `row`. `weights` are `time_weights` for one time ahead."""
    unchanged = weights[0]
    of_knots = weights[1:].copy()
    if row[stream.GAZE_AGE.start] > 0:  # in a blink, now is a guess
        of_knots[0] += unchanged
        unchanged = 0
    used = np.flatnonzero(of_knots)
    changes = spread.centres[0, used, :, None] + spread.scales[0, used, :, None] * _LAPLACE
    changes[..., :2] *= np.exp(correction.log_widening[used, None, None])
    changes = np.vstack([np.zeros(3), changes.reshape(-1, 3)])
    of_components = of_knots[used, None] * softmax(spread.logits[0, used].astype(float))
    of_draws = of_components.repeat(_DRAWS) / _DRAWS
    distances = stream.USUAL_DISTANCE_M * np.exp(row[stream.LOG_DISTANCE] + changes[:, 2].clip(-10, 10))
    return Candidates(
        weights=np.concatenate([[unchanged], of_draws]),
        head=row[stream.POSITION] + of_knots @ knots.position[0],
        directions=from_angles(np, knots.gaze[0] + changes[:, :2]),
        distances=distances if row[stream.HAS_DISTANCE.start] else None,
    )


def chances_of(gaze: Candidates, centres: Array, radii: Array) -> Array:
    """`[targets]`. A ray counts for one at most: that in which it ends, or else the first that it passes through."""
    offsets = centres - gaze.head
    along = gaze.directions @ offsets.T  # [rays, targets] metres to where the ray passes each centre
    squared_miss = (offsets * offsets).sum(1) - along * along
    crossed = (squared_miss <= radii * radii) & (along > 0)
    chosen = np.where(crossed, along, np.inf).argmin(1)
    weights = gaze.weights * crossed.any(1)
    if gaze.distances is not None:
        squared_gap = squared_miss + (along - gaze.distances[:, None]) ** 2
        inside = squared_gap <= radii * radii
        ends_in_one = inside.any(1)
        chosen = np.where(ends_in_one, np.where(inside, squared_gap, np.inf).argmin(1), chosen)
        weights = np.where(ends_in_one, gaze.weights, _PASSING_THROUGH * weights)
    return np.bincount(chosen, weights, len(radii)).clip(max=1)
