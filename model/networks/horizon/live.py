"""Forecast by time as samples arrive."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from scanpath3d.model.inference.outputs import require_finite
from scanpath3d.model.inference.stream import Sample
from scanpath3d.model.networks.horizon.adapt import TICK_S, Adapter
from scanpath3d.model.networks.horizon.chances import Targets, candidates, chances_of, spheres_of
from scanpath3d.model.networks.horizon.forecast import check_ahead, rays_at, time_weights
from scanpath3d.model.networks.horizon.knots import Knots, forecast_knots, mixture
from scanpath3d.model.networks.horizon.saved import HorizonModel
from scanpath3d.model.networks.horizon.stream import GrowingStream, level_axes
from scanpath3d.pipeline.geometry import SECOND, Array, upright_axis

_LATEST = np.array([-1])


@dataclass(frozen=True)
class Ahead:
    """Gaze at one time to come, in the world."""

    time_ns: int  # that is forecast
    direction: Array  # [3] unit, from `head`
    point: Array | None  # [3] metres; None if the last valid gaze had no distance
    radius_deg: float  # of the cone around `direction` that holds the truth 90% of the time
    head: Array  # [3] where the head will be, metres


class LiveHorizon:
    """The part of `LiveForecaster` that answers by time."""

    def __init__(self, model: HorizonModel, up: Array | None) -> None:
        self._layers = model.layers
        self._up = up
        self._forget()

    def _forget(self) -> None:
        self._adapter = Adapter()
        self._samples: GrowingStream | None = None  # from the first valid one on
        self._first_ns = self._latest_ns = 0
        self._next_tick_s = 0.0
        self._knots: Knots | None = None  # of the last sample with a pose, once they are needed

    def add(self, sample: Sample) -> None:
        if sample.restarts:
            self._forget()
        time_ns = sample.time_ns
        pose = sample.pose
        self._latest_ns = time_ns
        if math.isnan(pose[0]) or (sample.direction is None and self._samples is None):
            return
        if self._samples is None:
            up = upright_axis(pose[None]) if self._up is None else self._up
            self._samples = GrowingStream(level_axes(np, up))
            self._first_ns = time_ns
        time_s = (time_ns - self._first_ns) / SECOND
        distance_m = math.nan if sample.point is None else math.dist(sample.point, pose[:3])
        self._samples.append(time_s, pose, sample.direction, distance_m)
        self._knots = None
        if time_s >= self._next_tick_s:
            self._next_tick_s = time_s + TICK_S
            self._adapter.tick(self._samples.stream, time_s, self._forecast(self._samples), 0)

    def at(self, seconds: float) -> Ahead | None:
        seconds = check_ahead(seconds)
        if self._samples is None:
            return None
        samples = self._samples
        ahead_s = self._since_pose(samples, seconds)
        row = samples.stream.rows[-1:]
        rays = rays_at(np, self._forecast(samples), row, self._adapter.correction, ahead_s, samples.level)
        rays.require_finite()
        return Ahead(
            time_ns=self._latest_ns + round(seconds * SECOND),
            direction=rays.direction[0, 0],
            point=None if math.isnan(rays.point[0, 0, 0]) else rays.point[0, 0],
            radius_deg=float(rays.radius_deg[0, 0]),
            head=rays.head[0, 0],
        )

    def chances(self, targets: Targets, seconds: float) -> dict[Any, float]:
        seconds = check_ahead(seconds)
        centres, radii = spheres_of(targets)
        if self._samples is None or not targets:
            return dict.fromkeys(targets, 0.0)
        samples = self._samples
        knots = self._forecast(samples)
        spread = mixture(np, self._layers, knots)
        weights = time_weights(np, self._since_pose(samples, seconds))[0]
        gaze = candidates(knots, spread, samples.stream.rows[-1], self._adapter.correction, weights)
        chances = chances_of(gaze, centres @ samples.level, radii)
        require_finite({"chances": chances})
        return dict(zip(targets, chances.tolist(), strict=True))

    def _since_pose(self, samples: GrowingStream, seconds: float) -> Array:
        """`[1]`: `seconds` after the last sample, counted from the last that had a pose."""
        return np.asarray(seconds + (self._latest_ns - self._first_ns) / SECOND - samples.stream.time_s[-1:])

    def _forecast(self, samples: GrowingStream) -> Knots:
        if self._knots is None:
            self._knots = forecast_knots(np, self._layers, samples.stream.history(_LATEST))
        return self._knots
