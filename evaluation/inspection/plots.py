"""Gaze over time, as the parts of an SVG. A plot's size does not grow with its recording."""

from dataclasses import dataclass

import numpy as np

from scanpath3d.pipeline.geometry import Array, evenly_spread

WIDTH, HEIGHT = 1000, 300  # of the drawing, which the page stretches
DETAIL_S = 10.0
_TICKS = 5  # along the time axis
_COLUMNS = 400  # of the overview
_MAX_POINTS = 1000  # of a line of the detail
_MAX_STEP_PERIODS = 3  # some trackers log no row during a blink
_MIN_SPAN_DEG = 10.0  # so that a still eye looks still


@dataclass(frozen=True)
class Axes:
    start_s: float
    end_s: float
    low_deg: int
    high_deg: int

    @classmethod
    def around(cls, start_s: float, end_s: float, angles_deg: Array) -> "Axes":
        known = angles_deg[np.isfinite(angles_deg)]
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        margin = max(_MIN_SPAN_DEG - (high - low), 0) / 2
        return cls(start_s, max(end_s, start_s + 1e-3), int(np.floor(low - margin)), int(np.ceil(high + margin)))

    @property
    def ticks_s(self) -> Array:
        return np.linspace(self.start_s, self.end_s, _TICKS)

    def x(self, time_s: Array) -> Array:
        return np.asarray(np.interp(time_s, [self.start_s, self.end_s], [0, WIDTH]))

    def line(self, time_s: Array, angles_deg: Array, max_step_s: float = np.inf) -> str:
        """It breaks at NaN and at a longer step. A piece starts with a stroke of no length, so a lone sample shows."""
        known = np.isfinite(angles_deg)
        starts_piece = np.append(True, ~known[:-1] | (np.diff(time_s) > max_step_s))
        y = np.interp(angles_deg[known], [self.low_deg, self.high_deg], [HEIGHT, 0])
        points = zip(self.x(time_s[known]).tolist(), y.tolist(), starts_piece[known].tolist(), strict=True)
        return "".join(f"M{x:.0f} {y:.0f}h0" if starts else f"L{x:.0f} {y:.0f}" for x, y, starts in points)

    def band(self, periods_s: Array) -> str:
        """`periods_s` is `[n, 2]`, starts and ends."""
        shown = periods_s[(periods_s[:, 1] > self.start_s) & (periods_s[:, 0] < self.end_s)]
        return "".join(f"M{left:.1f} 0H{right:.1f}V{HEIGHT}H{left:.1f}z" for left, right in self.x(shown).tolist())


@dataclass(frozen=True)
class Plot:
    axes: Axes
    lines: list[str]  # SVG paths: the angle across, then the angle upward
    bands: dict[str, str]  # kind of period -> an SVG path of its rectangles


def overview_plot(time_s: Array, angles_deg: Array, valid: Array) -> Plot:
    """The whole recording. Each column shows the lowest and highest of its `angles_deg` `[n, 2]`."""
    axes = Axes.around(0, float(time_s[-1]), angles_deg)
    count = min(_COLUMNS, max(len(time_s) // 2, 1))
    edges_s = np.linspace(0, axes.end_s, count + 1)
    columns = (np.searchsorted(edges_s, time_s, "right") - 1).clip(max=count - 1)
    filled, firsts = np.unique(columns, return_index=True)
    extremes = np.full((count, 2, 2), np.nan)  # column, lowest or highest, angle
    extremes[filled, 0] = np.fmin.reduceat(angles_deg, firsts)
    extremes[filled, 1] = np.fmax.reduceat(angles_deg, firsts)
    middles_s = (edges_s[:-1] + edges_s[1:]) / 2
    lines = [axes.line(middles_s.repeat(2), extremes[:, :, angle].ravel()) for angle in range(2)]

    mostly_lost = 2 * np.bincount(columns, valid, count) <= np.bincount(columns, minlength=count)
    changes = np.flatnonzero(np.diff(mostly_lost, prepend=False, append=False))
    return Plot(axes, lines, {"lost": axes.band(edges_s[changes].reshape(-1, 2))})


def detail_plot(time_s: Array, angles_deg: Array, fixations_s: Array, blinks_s: Array) -> Plot:
    """`DETAIL_S` seconds about the middle valid sample. `angles_deg` is `[n, 2]`; the periods are `[periods, 2]`."""
    valid_s = time_s[np.isfinite(angles_deg[:, 0])]
    centred_s = np.round(valid_s[len(valid_s) // 2] - DETAIL_S / 2)
    start_s = max(min(centred_s, time_s[-1] - DETAIL_S), 0)
    end_s = min(start_s + DETAIL_S, time_s[-1])
    rows = np.flatnonzero((time_s >= start_s) & (time_s <= end_s))
    rows = evenly_spread(rows, _MAX_POINTS)

    shown_deg = angles_deg[rows]
    known = np.isfinite(shown_deg[:, 0])
    if known.any():
        across_deg = np.unwrap(shown_deg[known, 0], period=360)
        shown_deg[known, 0] = across_deg - np.median(across_deg)
    axes = Axes.around(float(start_s), float(end_s), shown_deg)
    max_step_s = _MAX_STEP_PERIODS * float(np.median(np.diff(time_s[rows]))) if len(rows) > 1 else np.inf
    lines = [axes.line(time_s[rows], angle_deg, max_step_s) for angle_deg in shown_deg.T]
    bands = {"fixation": fixations_s[0::2], "next-fixation": fixations_s[1::2], "blink": blinks_s}
    return Plot(axes, lines, {kind: axes.band(periods_s) for kind, periods_s in bands.items()})
