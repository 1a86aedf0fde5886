"""Forecast the coming fixations whenever one ends. The rules and inputs are the batch stages' own."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from scanpath3d.model.batches import make_batch
from scanpath3d.model.inference.forecast import run_network
from scanpath3d.model.inference.fresh_features import Frame, FreshFeatures
from scanpath3d.model.inference.stream import Sample
from scanpath3d.model.saved import Model
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.encoder import load_encoder
from scanpath3d.pipeline.features.threads import one_thread
from scanpath3d.pipeline.fixations.stream import Fixation, FixationStream
from scanpath3d.pipeline.geometry import SECOND, Array, length, to_local, to_world, upright_axis
from scanpath3d.pipeline.recordings.formats.video import resize
from scanpath3d.pipeline.settings import Compute, Intersection, Precision
from scanpath3d.pipeline.windows.tracks import Tracks

_DEFAULT_DISTANCE_M = Intersection().distance_m


@dataclass(frozen=True)
class Forecast:
    """World coordinates, in metres and seconds. The last three fields are None unless the model gives them."""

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


def _image(frame: Array) -> Image.Image:
    pixels = np.array(frame)  # a copy: cameras reuse their buffers
    if pixels.dtype != np.uint8:
        raise UserError(f"push takes a frame of uint8 values from 0 to 255, not of {pixels.dtype}. Convert it.")
    return Image.fromarray(pixels)


class FixationForecaster:
    """The part of `LiveForecaster` that serves models which forecast fixations."""

    def __init__(self, model: Model, up: Array | None, camera: Camera | None, precision: Precision) -> None:
        self._model = model
        self._metadata = model.metadata
        self._up = up
        self._camera = camera or self._metadata.camera
        hardware = self._metadata.hardware(Compute(precision=precision))
        self._encoder = load_encoder(self._metadata.encoder, hardware, live=True) if self._metadata.encoder else None
        self._thread = ThreadPoolExecutor(1)
        self._coming: deque[Future[Forecast]] = deque()
        self._has_had_points = False
        self._restart()

    def _restart(self) -> None:
        network = self._model.network
        observed = self._metadata.sizes.observed
        self._stream = FixationStream[Frame | None](self._metadata.rule, network.samples)
        self._history: deque[Array] = deque(maxlen=max(len(network.lags), observed))  # position, duration and pose
        self._history_ns: deque[int] = deque(maxlen=self._history.maxlen)
        self._frames: deque[Frame | None] = deque(maxlen=observed)
        self._latest_frame: tuple[int, Frame] | None = None
        self._segment = 0
        self._unbroken = 0  # fixations since the last break or missing frame

    def check_rate(self, rate_hz: float) -> None:
        self._metadata.check_rate(rate_hz, "The pushed stream")

    def add(self, sample: Sample, frame: Array | None) -> Forecast | None:
        """`frame` is a new upright RGB image `[height, width, 3]`. With video, forecasts come from `finished`."""
        if sample.restarts:
            self._restart()
        if frame is not None and self._encoder:
            image = _image(frame)
            self._latest_frame = sample.time_ns, Frame(lambda: resize(image))
        point = self._point_of(sample)
        if point is None:
            return None
        if self._up is None:
            self._up = upright_axis(sample.pose[None])
        fixation = self._stream.push(sample.time_ns, point, sample.pose, self._frame_at(sample.time_ns))
        if fixation is None:
            return None
        self._remember(fixation)
        if self._unbroken < self._metadata.sizes.observed:
            return None

        tracks = self._tracks(fixation)
        if self._encoder is None:
            return self._forecast(tracks, None)
        first_observed = len(self._history) - len(self._frames)
        frames = {index: seen for index, seen in enumerate(self._frames, first_observed) if seen}
        if self._coming and self._coming[-1].cancel():  # the encoder is behind: only the newest request waits
            self._coming.pop()
        self._coming.append(self._thread.submit(self._forecast, tracks, FreshFeatures(self._encoder, frames)))
        return None

    def finished(self, wait: bool = False) -> Forecast | None:
        """The newest forecast that the background has made since the last call."""
        if wait and self._coming:
            self._coming[-1].result()
        newest = None
        while self._coming and self._coming[0].done():
            newest = self._coming.popleft().result()
        return newest

    def _point_of(self, sample: Sample) -> Array | None:
        """As in the batch stages, gaze is put at a set distance if the model was trained so, or the stream has none."""
        distance_m = self._metadata.rule.distance_m
        self._has_had_points |= sample.point is not None or sample.missed
        if sample.direction is None or (distance_m is None and self._has_had_points):
            return sample.point
        return np.asarray(sample.pose[:3] + (distance_m or _DEFAULT_DISTANCE_M) * sample.direction)

    def _frame_at(self, time_ns: int) -> Frame | None:
        if self._latest_frame is None:
            return None
        taken_ns, frame = self._latest_frame
        return frame if time_ns - taken_ns <= self._metadata.max_frame_age_s * SECOND else None

    def _remember(self, fixation: Fixation[Frame | None]) -> None:
        self._history.append(np.concatenate([fixation.position, [fixation.duration_s], fixation.pose]))
        self._history_ns.append(fixation.last_ns)
        self._frames.append(fixation.tag)
        if fixation.segment != self._segment:
            self._segment = fixation.segment
            self._unbroken = 0
        lacks_frame = self._encoder is not None and fixation.tag is None
        self._unbroken = 0 if lacks_frame else self._unbroken + 1

    def _tracks(self, latest: Fixation[Frame | None]) -> Tracks:
        """The past as it stood at the last sample of `latest`."""
        history = np.array(self._history)
        zeros = np.zeros(len(history), int)
        return Tracks(
            fixations=history[:, :4],
            poses=history[:, 4:],
            last_ns=np.array(self._history_ns),
            last_sample=zeros + len(latest.samples) - 1,
            segments=zeros,
            track=zeros,
            starts=np.zeros((1, 2), int),
            up=np.array([self._up]),
            cameras=[self._camera],
            samples=latest.samples,
        )

    def _forecast(self, tracks: Tracks, features: FreshFeatures | None) -> Forecast:
        last = np.array([len(tracks.last_ns) - 1])
        batch = make_batch(self._model, tracks, last, features)
        with one_thread():
            outputs = {name: values[0] for name, values in run_network(self._model, batch).items()}
        for name in outputs.keys() & {"path", "alternatives"}:
            outputs[name][..., :3] = to_world(tracks.poses[last], outputs[name][..., :3])
        return Forecast(
            time_ns=int(tracks.last_ns[-1]),
            pose=tracks.poses[-1],
            path=outputs["path"],
            alternatives=outputs.get("alternatives"),
            probabilities=outputs.get("probabilities"),
            radii=outputs.get("radii"),
        )
