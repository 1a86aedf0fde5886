"""Forecast as samples arrive."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from scanpath3d.model.inference.live_fixations import FixationForecaster, Forecast
from scanpath3d.model.inference.stream import SampleStream
from scanpath3d.model.saved import load_spatial_model
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array, unit
from scanpath3d.pipeline.settings import Precision


def _up_direction(up: ArrayLike) -> Array:
    vector = np.array(up, float)
    if vector.shape != (3,) or not np.isfinite(unit(vector)).all():
        raise UserError(f"`up` must be the world's up direction, such as [0, 1, 0], not {up!r}.")
    return unit(vector)


class LiveForecaster:
    """Push samples from one thread; `docs/live.md` says how late, repeated and missing ones are treated.

    `up` is the world's up direction: by default, the world axis nearest the top of the head in the first sample.
    `camera` is the lens of the pushed frames: by default, the one that the model was trained with.
    `precision` is the encoder's, as `compute.precision` in the settings.
    `network` is the Python file of a model that has the user's own network.
    """

    def __init__(
        self,
        model: str | Path,
        up: ArrayLike | None = None,
        camera: Camera | None = None,
        precision: Precision = "auto",
        network: str | Path | None = None,
    ) -> None:
        direction = None if up is None else _up_direction(up)
        self._forecaster = FixationForecaster(load_spatial_model(model, network), direction, camera, precision)
        self._stream = SampleStream(self._forecaster.check_rate)

    @property
    def ignored(self) -> int:
        """How many samples had a time that was not believed."""
        return self._stream.ignored

    def push(
        self,
        time_ns: int,
        pose: ArrayLike | None,
        gaze: ArrayLike | None = None,
        frame: Array | None = None,
        *,
        direction: ArrayLike | None = None,
    ) -> Forecast | None:
        """Add a sample: the camera's world pose `[7]`, the world gaze point `[3]`, and a new upright RGB frame if any.

        A tracker with no distance gives the world `direction` `[3]` from the head, in place of the point.

        Returns a forecast when this sample shows that a fixation has ended. A model with video forecasts in the
        background, and a later `push`, or `wait`, returns the result.
        """
        newest = None
        for sample in self._stream.push(time_ns, pose, gaze, direction):
            own_frame = frame if sample.time_ns == time_ns else None
            newest = self._forecaster.add(sample, own_frame) or newest
        return newest or self._forecaster.finished()

    def wait(self) -> Forecast | None:
        """The newest forecast that is still being made in the background, once it is done; None if there is none."""
        return self._forecaster.finished(wait=True)
