"""Align two paths in order, for many pairs of paths at once.

The pair is the last axis of every array, and coordinates are the first. An alignment, or warping path, runs from the
first cell of a cost table to the last by steps down, to the right, or both.
"""

import numpy as np

from scanpath3d.pipeline.geometry import Array


def norm(vectors: Array) -> Array:
    """Lengths, over the first axis."""
    return np.asarray(np.sqrt(np.einsum("i...,i...->...", vectors, vectors)))


def distance_between(a: Array, b: Array) -> Array:
    return norm(a - b)


def radians_between(a: Array, b: Array) -> Array:
    """A vector of no length points nowhere, so it is at a right angle to every other."""
    angle = np.arctan2(norm(np.cross(a, b, axis=0)), (a * b).sum(axis=0))
    return np.where((norm(a) == 0) | (norm(b) == 0), np.pi / 2, angle)


def degrees_between(a: Array, b: Array) -> Array:
    return np.asarray(np.degrees(radians_between(a, b)))


def accumulate(cost: Array, combine: np.ufunc) -> Array:
    """The best alignment's cost to each cell of `[n, m, pairs]`, after a first row and column of infinities.

    A cell needs only the two anti-diagonals before its own, so each anti-diagonal is computed in one step.
    """
    n, m, pairs = cost.shape
    total = np.empty((n + 1, m + 1, pairs))
    total[0] = total[:, 0] = np.inf
    total[0, 0] = 0
    total[1:, 1:] = cost
    cells = total.reshape((n + 1) * (m + 1), pairs)  # in this order, an anti-diagonal's cells are m apart
    for diagonal in range(2, n + m + 1):
        start = diagonal + max(1, diagonal - m) * m
        stop = diagonal + min(n, diagonal - 1) * m + 1
        left = cells[start - 1 : stop - 1 : m]
        above = cells[start - m - 1 : stop - m - 1 : m]
        above_left = cells[start - m - 2 : stop - m - 2 : m]
        best = np.minimum(left, above)
        np.minimum(best, above_left, out=best)
        combine(cells[start:stop:m], best, out=cells[start:stop:m])
    return total


def best_alignment(cost: Array) -> tuple[Array, Array, Array]:
    """Rows and columns `[steps, pairs]` from the last cell back, and which of those steps are on the alignment."""
    n, m, pairs = cost.shape
    total = accumulate(cost, np.add)
    pair = np.arange(pairs)
    rows, columns = np.empty((2, n + m - 1, pairs), int)
    rows[0] = n - 1
    columns[0] = m - 1
    for step in range(1, n + m - 1):
        i, j = rows[step - 1], columns[step - 1]
        diagonal = total[i, j, pair]
        up = total[i, j + 1, pair]
        left = total[i + 1, j, pair]
        go_left = (left < diagonal) & (left < up)  # ties go to the diagonal, then up
        go_up = (up < diagonal) & ~go_left
        rows[step] = np.maximum(i - ~go_left, 0)
        columns[step] = np.maximum(j - ~go_up, 0)
    on_alignment = np.ones(rows.shape, bool)
    on_alignment[1:] = (rows[:-1] > 0) | (columns[:-1] > 0)
    return rows, columns, on_alignment
