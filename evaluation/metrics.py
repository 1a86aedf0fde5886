"""The paper's ten scanpath metrics, for many pairs at once. `docs/metrics.md` defines them.

Inside, the pair is the last axis, so that each cell of an alignment is one contiguous vector operation.
"""

import numpy as np
from numpy.typing import ArrayLike

from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.streams import chunks

DISTANCES = ["dtw", "euc", "fre", "eye", "tde"]
MULTIMATCH = ["mm_shape", "mm_direction", "mm_length", "mm_position", "mm_duration"]
METRICS = DISTANCES + MULTIMATCH
_CELLS = 200_000  # per block of pairs, which keeps the tables in the processor's cache


def _norm(vectors: Array) -> Array:
    """Over the first axis."""
    return np.asarray(np.sqrt(np.einsum("i...,i...->...", vectors, vectors)))


def _pairwise(a: Array, b: Array) -> Array:
    """`[3, n, pairs]` and `[3, m, pairs]` -> distances `[n, m, pairs]`."""
    return _norm(a[:, :, None] - b[:, None])


def _accumulate(cost: Array, combine: np.ufunc) -> Array:
    """The best warping path's cost to each cell, with a border of infinities before row and column 0."""
    n, m, pairs = cost.shape
    total = np.full((n + 1, m + 1, pairs), np.inf)
    total[0, 0] = 0
    for i in range(n):
        above = np.minimum(total[i, :-1], total[i, 1:])
        for j in range(m):
            combine(cost[i, j], np.minimum(above[j], total[i + 1, j]), out=total[i + 1, j + 1])
    return total


def _best_path(cost: Array) -> tuple[Array, Array, Array]:
    """Rows and columns `[steps, pairs]` from the last cell back, and which of those steps are on the path."""
    n, m, pairs = cost.shape
    total, pair = _accumulate(cost, np.add), np.arange(pairs)
    rows, columns = np.empty((2, n + m - 1, pairs), int)
    on_path = np.ones((n + m - 1, pairs), bool)
    rows[0], columns[0] = n - 1, m - 1
    for step in range(1, n + m - 1):
        i, j = rows[step - 1], columns[step - 1]
        diagonal, up, left = total[i, j, pair], total[i, j + 1, pair], total[i + 1, j, pair]
        go_left = (left < diagonal) & (left < up)  # ties go to the diagonal, then up
        go_up = (up < diagonal) & ~go_left
        on_path[step] = (i > 0) | (j > 0)
        rows[step], columns[step] = (i - ~go_left).clip(0), (j - ~go_up).clip(0)
    return rows, columns, on_path


def _multimatch(pred: Array, truth: Array, distance: Array) -> dict[str, Array]:
    u, v = np.diff(pred[:3], axis=1), np.diff(truth[:3], axis=1)
    shape = _pairwise(u, v)
    i, j, on_path = _best_path(shape)
    pair = np.arange(pred.shape[2])
    u, v = u[:, i, pair], v[:, j, pair]
    u_length, v_length = _norm(u), _norm(v)
    direction = np.arctan2(_norm(np.cross(u, v, axis=0)), (u * v).sum(axis=0))
    a, b = pred[3, i, pair].clip(0), truth[3, j, pair]
    longer = np.maximum(a, b)
    values = np.stack(
        [
            shape[i, j, pair],
            np.where((u_length == 0) | (v_length == 0), np.pi / 2, direction),
            np.abs(u_length - v_length),
            distance[i, j, pair],
            np.abs(a - b) / np.where(longer == 0, 1, longer),
        ]
    )
    undefined = np.isnan(values).any(axis=1) | np.isnan(shape).any(axis=(0, 1))
    ordered, count = np.sort(np.where(on_path, values, np.inf), axis=1), on_path.sum(axis=0)
    medians = (ordered[:, (count - 1) // 2, pair] + ordered[:, count // 2, pair]) / 2
    return dict(zip(MULTIMATCH, np.where(undefined, np.nan, medians), strict=True))


def _score_block(pred: Array, truth: Array) -> dict[str, Array]:
    n, m, pairs = pred.shape[1], truth.shape[1], pred.shape[2]
    distance = _pairwise(pred[:3], truth[:3])
    scores = {name: np.full(pairs, np.nan) for name in METRICS}
    scores["dtw"] = _accumulate(distance, np.add)[-1, -1] / max(n, m)
    scores["fre"] = _accumulate(distance, np.maximum)[-1, -1]
    scores["eye"] = (distance.min(axis=0).sum(axis=0) + distance.min(axis=1).sum(axis=0)) / max(n, m)
    if n == m:
        scores["euc"] = np.einsum("iip->p", distance) / n
    if min(n, m) >= 2:
        squared = distance**2
        scores["tde"] = np.sqrt((squared[:-1, :-1] + squared[1:, 1:]).min(axis=0)).mean(axis=0) / 2
    if min(n, m) >= 3:
        scores |= _multimatch(pred, truth, distance)
    return scores


def score(pred: ArrayLike, truth: ArrayLike) -> dict[str, Array]:
    """`[batch, n, 4]` and `[batch, m, 4]` of x, y, z (metres) and duration (seconds) -> a `[batch]` per metric.

    Lower is better, and an undefined value is NaN.
    """
    a, b = np.asarray(pred, np.float64), np.asarray(truth, np.float64)
    if (
        a.ndim != 3
        or b.ndim != 3
        or len(a) != len(b)
        or {a.shape[2], b.shape[2]} != {4}
        or 0 in (a.shape[1], b.shape[1])
    ):
        raise ValueError(
            f"score takes [batch, n, 4] and [batch, m, 4] with n and m above 0, not {a.shape} and {b.shape}"
        )
    scores = {name: np.empty(len(a)) for name in METRICS}
    for rows in chunks(len(a), _CELLS // (a.shape[1] * b.shape[1]) + 1):
        for name, values in _score_block(a[rows].T.copy(), b[rows].T.copy()).items():
            scores[name][rows] = values
    return scores
