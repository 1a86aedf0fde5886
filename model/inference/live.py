"""Forecast as samples arrive."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from scanpath3d.model.inference.stream import SampleStream
from scanpath3d.model.networks.horizon.chances import Targets
from scanpath3d.model.networks.horizon.live import Ahead, LiveHorizon
from scanpath3d.model.networks.horizon.saved import forecasts_by_time, load_horizon
from scanpath3d.model.weights import SHIPPED
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array, unit
from scanpath3d.pipeline.settings import Precision

if TYPE_CHECKING:
    from scanpath3d.model.inference.live_fixations import FixationForecaster, Forecast


def _up_direction(up: ArrayLike) -> Array:
    vector = np.array(up, float)
    if vector.shape != (3,) or not np.isfinite(unit(vector)).all():
        raise UserError(f"`up` must be the world's up direction, such as [0, 1, 0], not {up!r}.")
    return unit(vector)


class LiveForecaster:
    """Push samples from one thread; `docs/live.md` says how late, repeated and missing ones are treated.

    `model` is a model folder: by default, the `horizon` model that ships.
    `up` is the world's up direction: by default, the world axis nearest the top of the head in the first sample.
    `camera` is the lens of the pushed frames: by default, the one that the model was trained with.
    `precision` is the encoder's, as `compute.precision` in the settings.
    `network` is the Python file of a model that has the user's own network.
    """

    def __init__(
        self,
        model: str | Path = SHIPPED,
        up: ArrayLike | None = None,
        camera: Camera | None = None,
        precision: Precision = "auto",
        network: str | Path | None = None,
    ) -> None:
        direction = None if up is None else _up_direction(up)
        self._forecaster: LiveHorizon | FixationForecaster
        if forecasts_by_time(model):
            self._forecaster = LiveHorizon(load_horizon(model), direction)
            self._stream = SampleStream()
            return

        from scanpath3d.model.inference import live_fixations  # only these models need torch
        from scanpath3d.model.saved import load_spatial_model

        loaded = load_spatial_model(model, network)
        self._forecaster = live_fixations.FixationForecaster(loaded, direction, camera, precision)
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
    ) -> "Forecast | None":
        """Add a sample: the camera's world pose `[7]`, the world gaze point `[3]`, and a new upright RGB frame if any.

        A tracker with no distance gives the world `direction` `[3]` from the head, in place of the point.

        A model that forecasts fixations returns a forecast when this sample shows that one has ended. With video it
        forecasts in the background, and a later `push`, or `wait`, returns the result. A `horizon` model returns
        nothing here: ask `at` or `chances`.
        """
        samples = self._stream.push(time_ns, pose, gaze, direction)
        if isinstance(self._forecaster, LiveHorizon):
            for sample in samples:
                self._forecaster.add(sample)
            return None
        newest = None
        for sample in samples:
            own_frame = frame if sample.time_ns == time_ns else None
            newest = self._forecaster.add(sample, own_frame) or newest
        return newest or self._forecaster.finished()

    def wait(self) -> "Forecast | None":
        """The newest forecast that is still being made in the background, once it is done; None if there is none."""
        return None if isinstance(self._forecaster, LiveHorizon) else self._forecaster.finished(wait=True)

    def at(self, seconds: float) -> Ahead | None:
        """Gaze that long after the last sample, from 0 to 2 s. None only before the first valid sample."""
        return self._by_time().at(seconds)

    def chances(self, targets: Targets, seconds: float) -> dict[Any, float]:
        """For each `name: (world centre, radius in metres)`, the probability that it is looked at that long from now.

        What is left over belongs to none of them. Before the first valid sample, all are 0.
        """
        return self._by_time().chances(targets, seconds)

    def _by_time(self) -> LiveHorizon:
        if not isinstance(self._forecaster, LiveHorizon):
            raise UserError(
                "This model forecasts fixations, whose durations do not add up to a clock. To ask by time, use a "
                "horizon model, or LiveForecaster() with none."
            )
        return self._forecaster
