"""Forecast as samples arrive. The rules and inputs are the batch stages' own."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.inference.fresh_features import Frame, FreshFeatures
from scanpath3d.model.saved import load_spatial_model
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.encoder import load_encoder
from scanpath3d.pipeline.fixations.detect import Samples
from scanpath3d.pipeline.geometry import SECOND, Array, length, to_local, to_world, unit, upright_axis
from scanpath3d.pipeline.recordings.formats.video import resize
from scanpath3d.pipeline.recordings.recording import rate_of
from scanpath3d.pipeline.settings import Compute, Precision
from scanpath3d.pipeline.windows.tracks import Tracks

_RATE_SAMPLES = 64  # the rate is judged on this many of the first samples


@dataclass(frozen=True)
class Forecast:
    """World coordinates, in metres and seconds. The last three fields are None unless the model is a `lookahead`."""

    time_ns: int  # of the last observed sample
    pose: Array  # [7] the camera then
    path: Array  # [future, 4] x, y, z, duration
    alternatives: Array | None = None  # [K, future, 4]
    probabilities: Array | None = None  # [K]
    radii: Array | None = None  # [future, 3] semi-axes, along the axes of `pose`, of each step's region

    def contains(self, point: ArrayLike) -> Array:
        """`[future]`: is a world point inside each step's region?"""
        if self.radii is None:
            raise UserError("This model gives no regions. Use a lookahead model.")
        local = to_local(self.pose[None], np.vstack([self.path[:, :3], point])[None])[0]
        return length((local[:-1] - local[-1]) / self.radii) <= 1


class _Recent:
    """The last rows of an array, in constant memory."""

    def __init__(self, limit: int, *shape: int, dtype: type = float) -> None:
        self._rows: Array = np.zeros((max(limit, 1), *shape), dtype)
        self._count = 0

    def append(self, row: object) -> None:
        self._rows[:-1], self._count = self._rows[1:], min(self._count + 1, len(self._rows))
        self._rows[-1] = row

    def copy(self) -> Array:
        return self._rows[len(self._rows) - self._count :].copy()


class LiveForecaster:
    """Push samples from one thread; `docs/live.md` says how late, repeated and missing ones are treated.

    `up` is the world's up direction: by default, the world axis nearest the top of the head in the first sample.
    `camera` is the lens of the pushed frames: by default, the one that the model was trained with.
    `precision` is the encoder's, as `compute.precision` in the settings.
    """

    def __init__(
        self,
        model: str | Path,
        up: ArrayLike | None = None,
        camera: Camera | None = None,
        precision: Precision = "auto",
    ) -> None:
        self._model = load_spatial_model(model)
        card, network = self._model.card, self._model.network
        self._up, self._camera = None if up is None else unit(np.array(up, float)), camera or card.camera
        self.ignored = 0  # samples that were not later than the one before

        history = max(len(network.lags), card.sizes.observed)
        self._closed = _Recent(history, 4), _Recent(history, 7), _Recent(history, dtype=np.int64)
        self._samples = (
            _Recent(network.samples, dtype=np.int64),
            _Recent(network.samples, 3),
            _Recent(network.samples, 7),
        )
        self._first_times: list[int] = []
        self._latest_ns: int | None = None
        self._origin_ns: int | None = None  # of the first valid sample, from which thinning counts
        self._since_origin_ns = 0  # of the last valid sample
        self._unbroken = 0  # closed fixations since the last gap or missing frame

        # The open fixation: its first time, running sum and count, and its last sample with that sample's frame.
        self._start_ns, self._sum, self._count = 0, np.zeros(3), 0
        self._last: tuple[int, Array, Array, Frame | None] | None = None

        hardware = card.hardware(Compute(precision=precision))
        self._encoder = load_encoder(card.encoder, hardware) if card.encoder else None
        self._frame: tuple[int, Frame] | None = None
        self._frames: deque[Frame | None] = deque(maxlen=card.sizes.observed)
        self._thread = ThreadPoolExecutor(1)
        self._coming: deque[Future[Forecast]] = deque()

    def push(
        self, time_ns: int, pose: ArrayLike | None, gaze: ArrayLike | None, frame: Array | None = None
    ) -> Forecast | None:
        """Add a sample: the camera's world pose `[7]`, the world gaze point `[3]`, and a new upright RGB frame if any.

        Returns a forecast when this sample ends a fixation. A model with video forecasts in the background, and
        a later `push`, or `wait`, returns the result.
        """
        if not isinstance(time_ns, Integral):
            raise UserError(f"push takes the time in whole nanoseconds, not {time_ns!r}. Use round(seconds * 1e9).")
        pose = np.full(7, np.nan) if pose is None else np.array(pose, float)
        gaze = np.full(3, np.nan) if gaze is None else np.array(gaze, float)
        if pose.shape != (7,) or gaze.shape != (3,) or abs(length(pose[3:]) - 1) > 0.05:
            raise UserError(
                "push takes a pose x, y, z, qx, qy, qz, qw with a unit quaternion, and a gaze point x, y, z."
            )
        if self._latest_ns is not None and time_ns <= self._latest_ns:
            self.ignored += 1
            return self._finished()
        self._check_rate(int(time_ns))
        if frame is not None and self._encoder:
            image = Image.fromarray(np.array(frame))  # a copy: cameras reuse their buffers
            self._frame = int(time_ns), Frame(lambda: resize(image))
        self._latest_ns = int(time_ns)

        tracks = None
        if np.isfinite(pose).all() and np.isfinite(gaze).all() and self._keeps(self._latest_ns):
            pose[3:] = unit(pose[3:])
            tracks = self._add(self._latest_ns, pose, gaze)
        if self._encoder is None:
            return tracks and self._forecast(tracks[0], None)
        if tracks:
            if self._coming and self._coming[-1].cancel():  # the encoder is behind: only the newest request waits
                self._coming.pop()
            self._coming.append(self._thread.submit(self._forecast, tracks[0], FreshFeatures(self._encoder, tracks[1])))
        return self._finished()

    def wait(self) -> Forecast | None:
        """The newest forecast that is still being made in the background, once it is done; None if there is none."""
        if self._coming:
            self._coming[-1].result()
        return self._finished()

    def _finished(self) -> Forecast | None:
        newest = None
        while self._coming and self._coming[0].done():
            newest = self._coming.popleft().result()
        return newest

    def _check_rate(self, time_ns: int) -> None:
        if len(self._first_times) < _RATE_SAMPLES:
            self._first_times.append(time_ns)
            if len(self._first_times) == _RATE_SAMPLES:
                times, self._first_times = self._first_times, []  # a refusal is repeated, and never lapses
                self._model.card.check_rate(rate_of(np.array(times)), "The pushed stream")
                self._first_times = times

    def _keeps(self, time_ns: int) -> bool:
        if self._origin_ns is None:
            self._origin_ns = time_ns
            return True
        before_ns, self._since_origin_ns = self._since_origin_ns, time_ns - self._origin_ns
        return bool(self._model.card.rule.keeps(before_ns, self._since_origin_ns))

    def _add(self, time_ns: int, pose: Array, gaze: Array) -> tuple[Tracks, dict[int, Frame]] | None:
        """Returns the past, as it stood before this sample, if the sample completes an observation."""
        card, past = self._model.card, None
        if self._up is None:
            self._up = upright_axis(pose[None])
        if self._last:
            gap = card.rule.is_gap(self._last[0], time_ns)
            if gap or card.rule.is_jump(self._last[2], gaze):
                past = self._close(*self._last)
                self._unbroken *= not gap
        if self._count == 0:
            self._start_ns = time_ns
        self._sum, self._count = self._sum + gaze, self._count + 1
        recent = self._frame and time_ns - self._frame[0] <= card.max_frame_age_s * SECOND
        self._last = time_ns, pose, gaze, self._frame[1] if self._frame and recent else None
        for rows, row in zip(self._samples, (time_ns, gaze, pose), strict=True):
            rows.append(row)
        return past

    def _close(
        self, last_ns: int, pose: Array, gaze: Array, frame: Frame | None
    ) -> tuple[Tracks, dict[int, Frame]] | None:
        card = self._model.card
        fixation = [*self._sum / self._count, card.rule.duration_ns(self._start_ns, last_ns) / SECOND]
        for rows, row in zip(self._closed, (fixation, pose, last_ns), strict=True):
            rows.append(row)
        self._frames.append(frame)
        self._sum, self._count = np.zeros(3), 0
        self._unbroken = 0 if self._encoder and frame is None else self._unbroken + 1
        if self._unbroken < card.sizes.observed:
            return None
        fixations, poses, times = (rows.copy() for rows in self._closed)
        samples, zeros = Samples(*(rows.copy() for rows in self._samples)), np.zeros(len(times), int)
        last_sample, starts = zeros + len(samples.time_ns) - 1, np.zeros((1, 2), int)
        tracks = Tracks(
            fixations, poses, times, last_sample, zeros, zeros, starts, np.array([self._up]), [self._camera], samples
        )
        return tracks, {index: seen for index, seen in enumerate(self._frames, len(times) - len(self._frames)) if seen}

    def _forecast(self, tracks: Tracks, features: FreshFeatures | None) -> Forecast:
        outputs = forecast(self._model, tracks, np.array([len(tracks.last_ns) - 1]), features)
        for name in outputs.keys() & {"path", "alternatives"}:
            outputs[name][0, ..., :3] = to_world(tracks.poses[-1:], outputs[name][0, ..., :3])
        return Forecast(
            int(tracks.last_ns[-1]), tracks.poses[-1], **{name: values[0] for name, values in outputs.items()}
        )
