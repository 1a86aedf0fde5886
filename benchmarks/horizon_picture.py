"""The README's picture of forecasts on real gaze."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from scanpath3d.evaluation.by_time.errors import scored_forecasts
from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import to_angles, wrapped
from scanpath3d.model.networks.horizon.forecast import forecast_along
from scanpath3d.model.networks.horizon.saved import HorizonModel
from scanpath3d.model.networks.horizon.stream import Samples, level_axes

AHEAD_S = 0.3
START_S = 20.0
END_S = 28.0


def draw(model: HorizonModel, recordings: list[Samples], file: Path) -> None:
    """A fixed stretch of the recording whose ratio to holding gaze is the median, so that it flatters nothing."""
    layers = model.layers
    ahead_s = np.array([AHEAD_S])
    means = [scored_forecasts(layers, samples, ahead_s).mean() for samples in recordings]
    samples = recordings[np.argsort([mean["error_deg"] / mean["hold_error_deg"] for mean in means])[len(means) // 2]]
    whole = samples.stream()
    rays = forecast_along(layers, samples, ahead_s)
    shown = (whole.time_s > START_S - 1) & (whole.time_s < END_S + 1)

    now = to_angles(np, whole.rows[shown, stream.GAZE])[:, 0]
    forecast = to_angles(np, rays.direction[shown, 0] @ level_axes(np, samples.up))[:, 0]
    gaze = np.degrees(np.unwrap(now) - np.unwrap(now).mean())
    forecast = gaze + np.degrees(wrapped(forecast - now))
    radius = rays.radius_deg[shown, 0]
    time_s = whole.time_s[shown] - START_S

    figure = Figure((9, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(time_s, gaze, color="black", label="Where they looked")
    axes.plot(time_s + AHEAD_S, forecast, color="#d6246e", label=f"Forecast {AHEAD_S} s before")
    axes.fill_between(
        time_s + AHEAD_S, forecast - radius, forecast + radius, color="#d6246e", alpha=0.13, lw=0, label="Its 90% cone"
    )
    axes.plot(time_s + AHEAD_S, gaze, color="#0072b2", linestyle=":", label=f"Gaze held for {AHEAD_S} s")
    axes.set(xlim=(0, END_S - START_S), xlabel="Seconds", ylabel="Degrees to the left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(file, dpi=110)
