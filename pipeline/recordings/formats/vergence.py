"""Where the rays of two eyes pass closest."""

from dataclasses import dataclass

import numpy as np

from scanpath3d.pipeline.geometry import Array, length


@dataclass(frozen=True)
class Vergence:
    points: Array  # [n, 3] midway between the rays; NaN where they are parallel or diverge
    gaps: Array  # [n] between the rays there
    sines: Array  # [n] of the angle between the rays


def vergence(left_origins: Array, left: Array, right_origins: Array, right: Array) -> Vergence:
    """From each eye's origins and unit directions `[n, 3]`, all in one frame."""
    normal = np.cross(left, right)
    sines = length(normal)
    baseline = right_origins - left_origins
    squared_sines = sines.clip(1e-9) ** 2
    along_left = (np.cross(baseline, right) * normal).sum(-1) / squared_sines
    along_right = (np.cross(baseline, left) * normal).sum(-1) / squared_sines
    on_left = left_origins + along_left[:, None] * left
    on_right = right_origins + along_right[:, None] * right
    points = np.where(along_left[:, None] > 0, (on_left + on_right) / 2, np.nan)
    return Vergence(points, length(on_left - on_right), sines)
