"""What the metrics are computed from: forecasts beside the truth, for a block of windows at once.

The pair is the last axis of every array, so that each step of an alignment is one vector operation.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from scanpath3d.evaluation.alignment import (
    accumulate,
    best_alignment,
    degrees_between,
    distance_between,
    norm,
    radians_between,
)
from scanpath3d.pipeline.geometry import Array

Measure = Callable[[Array, Array], Array]  # how far apart points `[3, ...]` are

_BLOCK_CELLS = 200_000  # a block's cost tables stay in the CPU's cache
_FEWEST_PAIRS = 32  # but with fewer pairs, Python's steps would cost more than the arithmetic


def _cost_table(a: Array, b: Array, measure: Measure) -> Array:
    """`[3, n, pairs]` and `[3, m, pairs]` -> `[n, m, pairs]`."""
    table = np.empty((a.shape[1], *b.shape[1:]))
    for row in range(len(table)):
        table[row] = measure(a[:, row, None], b)
    return table


class Saccades:
    """MultiMatch: the saccades of two paths `[4, n, pairs]`, aligned by their vector difference.

    Each score is a median along that alignment, `[pairs]`. It is NaN if a path has fewer than three fixations.
    """

    def __init__(self, forecast: Array, truth: Array) -> None:
        pairs = forecast.shape[2]
        if min(forecast.shape[1], truth.shape[1]) < 3:
            forecast = truth = np.full((4, 3, pairs), np.nan)
        forecast_saccades = np.diff(forecast[:3], axis=1)
        true_saccades = np.diff(truth[:3], axis=1)
        cost = _cost_table(forecast_saccades, true_saccades, distance_between)
        rows, columns, self._on_alignment = best_alignment(cost)
        self._undefined = np.isnan(cost).any(axis=(0, 1))
        self._pair = np.arange(pairs)
        self._difference = cost[rows, columns, self._pair]
        # Along the alignment, `[3 or 4, steps, pairs]`: the saccades, and the fixations where they start.
        self._forecast = forecast_saccades[:, rows, self._pair]
        self._truth = true_saccades[:, columns, self._pair]
        self._forecast_start = np.take_along_axis(forecast, rows[None], axis=1)
        self._true_start = np.take_along_axis(truth, columns[None], axis=1)

    def _median(self, values: Array) -> Array:
        ordered = np.sort(np.where(self._on_alignment, values, np.inf), axis=0)
        count = self._on_alignment.sum(axis=0)
        median = (ordered[(count - 1) // 2, self._pair] + ordered[count // 2, self._pair]) / 2
        return np.where(self._undefined | np.isnan(values).any(axis=0), np.nan, median)

    def shape(self) -> Array:
        return self._median(self._difference)

    def direction(self) -> Array:
        return self._median(radians_between(self._forecast, self._truth))

    def length(self) -> Array:
        return self._median(np.abs(norm(self._forecast) - norm(self._truth)))

    def position(self) -> Array:
        return self._median(distance_between(self._forecast_start[:3], self._true_start[:3]))

    def duration(self) -> Array:
        forecast = self._forecast_start[3].clip(0)
        truth = self._true_start[3]
        longer = np.maximum(forecast, truth)
        return self._median(np.abs(forecast - truth) / np.where(longer == 0, 1, longer))


@dataclass(frozen=True)
class Pairs:
    """Paths hold x, y, z in the canonical frame (metres), then duration (seconds)."""

    forecast: Array  # [4, n, pairs]
    truth: Array  # [4, m, pairs]
    moving: Array | None = None  # [4, n, pairs] stands in for a static forecast in MultiMatch, which needs saccades
    alternatives: Array | None = None  # [4, n, K, pairs]
    weights: Array | None = None  # [K, pairs] the alternatives' probabilities
    radii: Array | None = None  # [3, n, pairs] semi-axes of the regions, in metres
    measure: Measure = distance_between

    @cached_property
    def in_degrees(self) -> "Pairs":
        """The same pairs, with each distance replaced by the angle at the canonical camera."""
        return replace(self, measure=degrees_between)

    @property
    def longer(self) -> int:
        return int(max(self.forecast.shape[1], self.truth.shape[1]))

    @property
    def shorter(self) -> int:
        return int(min(self.forecast.shape[1], self.truth.shape[1]))

    @property
    def undefined(self) -> Array:
        return np.full(self.truth.shape[2], np.nan)

    @cached_property
    def distance(self) -> Array:
        """`[n, m, pairs]` from each forecast fixation to each true one."""
        return _cost_table(self.forecast[:3], self.truth[:3], self.measure)

    @cached_property
    def errors(self) -> Array:
        """`[n, pairs]` the distance at each step. NaN if the paths differ in length."""
        if self.longer != self.shorter:
            return self.undefined[None]
        return self.measure(self.forecast[:3], self.truth[:3])

    @property
    def offsets(self) -> Array:
        """`[3, n, pairs]` the forecast less the truth."""
        return np.asarray(self.forecast[:3] - self.truth[:3])

    @property
    def least_sum(self) -> Array:
        """`[pairs]` the least sum of `distance` along an alignment."""
        return np.array(accumulate(self.distance, np.add)[-1, -1])

    @property
    def least_maximum(self) -> Array:
        """`[pairs]` the least, over alignments, of the largest `distance`."""
        return np.array(accumulate(self.distance, np.maximum)[-1, -1])

    @cached_property
    def saccades(self) -> Saccades:
        return Saccades(self.forecast if self.moving is None else self.moving, self.truth)

    @property
    def _paths(self) -> Array:
        """`[3, n, K, pairs]`. A lone path counts as one alternative."""
        return self.forecast[:3, :, None] if self.alternatives is None else self.alternatives[:3]

    @property
    def probabilities(self) -> Array:
        """`[K, pairs]`."""
        count = self._paths.shape[2]
        return np.full(self._paths.shape[2:], 1 / count) if self.weights is None else self.weights

    def _alternatives_to(self, path: Array) -> Array:
        """`[K, pairs]` the mean distance of each alternative from a path `[3, n, pairs]`."""
        return np.asarray(self.measure(self._paths, path[:, :, None]).mean(axis=0))

    @cached_property
    def alternative_errors(self) -> Array:
        """`[K, pairs]`."""
        return self._alternatives_to(self.truth[:3])

    @property
    def expected_separation(self) -> Array:
        """`[pairs]` the expected mean distance between two alternatives that are drawn independently."""
        separation = np.zeros(self.truth.shape[2])
        for index, probability in enumerate(self.probabilities):
            apart = self._alternatives_to(self._paths[:, :, index])
            apart[index] = 0
            separation += probability * (self.probabilities * apart).sum(axis=0)
        return separation


def evaluate(functions: Mapping[str, Callable[[Pairs], Array | None]], **arrays: Array | None) -> dict[str, Array]:
    """Each function's values `[pairs, ...]`, unless it gives None. `arrays` are `Pairs`' fields with reversed axes."""
    given = {name: array for name, array in arrays.items() if array is not None}
    count, n, _ = given["forecast"].shape
    size = max(_BLOCK_CELLS // (n * given["truth"].shape[1]), _FEWEST_PAIRS)
    parts: dict[str, list[Array]] = {}
    for start in range(0, max(count, 1), size):
        fields: dict[str, Any] = {name: array[start : start + size].T.copy() for name, array in given.items()}
        pairs = Pairs(**fields)
        for name, function in functions.items():
            if (values := function(pairs)) is not None:
                parts.setdefault(name, []).append(values.T)
    return {name: np.concatenate(blocks) for name, blocks in parts.items()}
