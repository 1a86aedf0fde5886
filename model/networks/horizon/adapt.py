"""A forecaster that scores itself. The truth of a forecast arrives within two seconds, so on any task it can learn
how far to move from holding gaze, and how wide its cones must be."""

from dataclasses import dataclass

import numpy as np

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import Values, norm, normalised, separation, softmax
from scanpath3d.model.networks.horizon.knots import COVERAGE, KNOTS_S, Knots
from scanpath3d.model.networks.horizon.stream import Stream
from scanpath3d.pipeline.geometry import Array

TICK_S = 0.095  # a sample this long after the last scored one is scored too: so every sample at 10 Hz, despite jitter

_SHARES = np.linspace(0, 1, 5)  # those that are tried
_PRIOR_COST = 3 * (1 - _SHARES) ** 2  # before any evidence, the network is believed
_FORGETTING_S = 40.0
_KNOTS = np.arange(len(KNOTS_S))
# How much each knot's errors (columns) say about each knot's share (rows). Neighbours say something, and
# forecasts far ahead overlap, so that each of them says less.
_EVIDENCE = np.eye(len(_KNOTS)) + 0.5 * np.exp(-np.abs(_KNOTS - _KNOTS[:, None]) / 2)
_EVIDENCE /= np.sqrt(np.maximum(KNOTS_S / 0.2, 1))
_WAITING = int(KNOTS_S[-1] / TICK_S) + 2  # ticks whose truth can still be to come
_MAX_LOG_WIDENING = 4.0
_LONG_RUN = 60 * np.maximum(KNOTS_S / 0.25, 1)  # of hits, which a cone of the right size seldom has


@dataclass(frozen=True)
class Correction:
    """For each knot, `[..., knots, 1]`."""

    share: Values  # of the way from holding gaze to the network's forecast
    log_widening: Values  # of the cone


def blended(held: Values, forecast: Values, share: Values) -> Values:
    return held + share * (forecast - held)


class Adapter:
    """Give `tick` each scored sample in turn. `correction` holds until the next."""

    def __init__(self) -> None:
        self._due_s = np.full((_WAITING, len(_KNOTS)), np.inf)
        self._directions = np.zeros((_WAITING, len(_KNOTS), len(_SHARES) + 1, 3))  # with each share, then as given
        self._offsets = np.zeros((_WAITING, len(_KNOTS)))
        self._log_radii = np.zeros((_WAITING, len(_KNOTS)))
        self._ticks = 0
        self._last_s = 0.0

        # Fading sums for each knot: the error with each share, the forecast's offset from hold, and a count.
        self._sums = np.zeros((len(_KNOTS), len(_SHARES) + 2))
        self._scored = np.zeros(len(_KNOTS))
        self._hits_in_a_row = np.zeros(len(_KNOTS))
        self.correction = Correction(self._best_share(), np.zeros((len(_KNOTS), 1)))

    def tick(self, samples: Stream, now_s: float, knots: Knots, row: int) -> None:
        """Score what has come due by `now_s`, and keep that row of `knots`, the forecast made now, for later."""
        self._sums *= np.exp((self._last_s - now_s) / _FORGETTING_S)
        self._last_s = now_s
        self._score(samples, now_s)

        slot = self._ticks % _WAITING
        held = knots.held_direction[row]
        forecast = knots.direction[row]
        self._ticks += 1
        self._due_s[slot] = now_s + KNOTS_S
        self._directions[slot, :, :-1] = blended(held[:, None], forecast[:, None], _SHARES[:, None])
        self._directions[slot, :, -1] = blended(held, forecast, self.correction.share)
        self._offsets[slot] = norm(forecast - held)[:, 0]
        self._log_radii[slot] = (knots.log_radius[row] + self.correction.log_widening)[:, 0]

    def _score(self, samples: Stream, now_s: float) -> None:
        due = np.nonzero(self._due_s <= now_s)
        truth, known = samples.truth(self._due_s[due])
        self._due_s[due] = np.inf
        errors = separation(np, normalised(self._directions[due]), truth[:, None, stream.GAZE])
        by_knot = (due[1] == _KNOTS[:, None]) * known.astype(float)
        self._sums += by_knot @ np.column_stack([errors[:, :-1], self._offsets[due], known])
        # The cone's edge is soft, so that rounding cannot part a live forecaster from `predict`.
        missed = (0.5 + 20 * (np.log(errors[:, -1]) - self._log_radii[due])).clip(0, 1)
        self.correction = Correction(self._best_share(), self._next_widening(by_knot.sum(1), by_knot @ missed))

    def _next_widening(self, scored: Array, missed: Array) -> Array:
        """A miss widens the cone nine times as much as a hit narrows it, so it settles where nine in ten are hits.

        It moves five times as fast at first, when the task is unknown, and after a long run of hits.
        """
        self._scored += scored
        far_too_wide = (self._hits_in_a_row / _LONG_RUN - 1).clip(0, 1)
        self._hits_in_a_row = (self._hits_in_a_row + scored) * np.maximum(1 - missed, 0)
        rate = 0.02 + 0.08 * np.maximum(np.exp(-self._scored / 150), far_too_wide)
        step = rate * (missed - (1 - COVERAGE) * scored)
        return np.asarray(self.correction.log_widening + step[:, None]).clip(-_MAX_LOG_WIDENING, _MAX_LOG_WIDENING)

    def _best_share(self) -> Array:
        errors = self._sums[:, :-2]
        offsets = self._sums[:, -2:-1]
        count = self._sums[:, -1:]
        regret = (errors - errors[:, :1]) * count / (offsets + 1e-9)  # in units of the usual offset
        return np.asarray(softmax(-(_EVIDENCE @ regret + _PRIOR_COST)) @ _SHARES[:, None])
