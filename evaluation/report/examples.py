"""Example windows: which are shown, where their fixations lie in the view, and their figure."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from scanpath3d.evaluation.report.plot import Plot, new_figure
from scanpath3d.evaluation.report.results import Results
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.frames.images import fixation_image, open_frames
from scanpath3d.pipeline.geometry import Array

_PLAIN_LENS = Camera((100.0, 111.5, 111.5, *[0.0] * 12), (224, 224), 160.0, 1.5)  # for recordings with no camera
_RIM = 0.48  # from the centre to the marks of fixations outside the view, in image lengths


def picks(results: Results, method: str, count: int) -> dict[str, list[int]]:
    """A method's typical, best and worst windows, by the error of its first seed."""
    order = np.argsort(results.first_seed_errors(method), kind="stable").tolist()
    middle = max((len(order) - count) // 2, 0)
    return {"typical": order[middle : middle + count], "best": order[:count], "worst": order[::-1][:count]}


@dataclass(frozen=True)
class View:
    """One window, as its canonical camera sees it."""

    results: Results
    window: int

    @property
    def camera(self) -> Camera:
        windows = self.results.windows
        return windows.tracks.cameras[windows.tracks.track[windows.last[self.window]]] or _PLAIN_LENS

    @property
    def image(self) -> Array | None:
        if not self.results.plan.with_video:
            return None
        sequence, first_fixation = self.results.windows.keys.iloc[self.window]
        frames = open_frames(self.results.plan.store, sequence)
        return fixation_image(frames, first_fixation + self.results.windows.observed - 1)

    @property
    def width_deg(self) -> float:
        """The field of view, from left to right."""
        step_deg = 0.1
        angles = np.radians(np.arange(-90, 90, step_deg))
        rays = np.column_stack([np.sin(angles), np.zeros_like(angles), np.cos(angles)])
        return float(self.camera.to_image(rays)[1].sum() * step_deg)

    def drawable(self, paths: Array) -> Array:
        """Canonical `[..., 4]` -> `[..., 7]`: x, y, z, duration (0 for none), u, v (image lengths), and 1 if in view.

        A fixation outside the view is put at the rim, on its side.
        """
        places, visible = self.camera.to_image(paths[..., :3])
        bearing = np.arctan2(paths[..., 1], paths[..., 0])
        rim = 0.5 + _RIM * np.stack([np.cos(bearing), np.sin(bearing)], axis=-1)
        places = np.where(visible[..., None], places, rim)
        return np.concatenate([np.nan_to_num(paths), places, visible[..., None]], axis=-1).round(3)

    @property
    def up(self) -> Array:
        """`[3]`: the world's up direction, in the canonical frame."""
        windows = self.results.windows
        seen = windows.tracks.observe(windows.last[[self.window]], np.zeros(1, int))
        return np.asarray(seen["up"][0])

    @property
    def observed(self) -> Array:
        return self.drawable(self.results.windows.keeping(np.array([self.window])).past()[0])

    @property
    def truth(self) -> Array:
        return self.drawable(self.results.windows.keeping(np.array([self.window])).truth()[0])

    def forecast(self, method: str) -> Array:
        return self.drawable(self.results.first_seeds[method].outputs["path"][self.window])


def _draw_path(axes: Axes, start: Array, path: Array, colour: str, label: str) -> None:
    """From `drawable`'s fixation `start`. A circle's radius grows with duration, and a cross is outside the view."""
    edge = "black" if colour == "white" else "white"
    outline = [withStroke(linewidth=2.4, foreground=edge)]
    line = np.vstack([start, path])
    axes.plot(line[:, 4], line[:, 5], color=colour, linewidth=1.3, label=label, path_effects=outline)
    inside = path[path[:, 6] == 1]
    outside = path[path[:, 6] == 0]
    sizes = (3 + 9 * np.sqrt(inside[:, 3].clip(0, 2))) ** 2
    axes.scatter(inside[:, 4], inside[:, 5], sizes, colour, alpha=0.75, edgecolors=edge, linewidths=0.5, zorder=3)
    axes.scatter(outside[:, 4], outside[:, 5], 45, colour, marker="X", edgecolors=edge, linewidths=0.5, zorder=3)


def examples_plot(results: Results) -> Plot:
    best = results.ranked[0]
    figure, (*panels, key) = new_figure(5.9, rows=2, columns=2)
    for axes, (kind, (window,)) in zip(panels, picks(results, best, 1).items(), strict=True):
        view = View(results, window)
        image = view.image
        axes.imshow(np.full((1, 1, 3), 226, np.uint8) if image is None else image, extent=(0, 1, 1, 0))
        observed = view.observed
        _draw_path(axes, observed[0], observed, "white", "observed")
        _draw_path(axes, observed[-1], view.truth, "black", "truth")
        for method in results.featured:
            _draw_path(axes, observed[-1], view.forecast(method), results.colours[method], method)
        axes.set(title=f"{kind} window ({view.width_deg:.0f}° across)", xlim=(0, 1), ylim=(1, 0))
        axes.set_axis_off()
    handles, labels = panels[0].get_legend_handles_labels()
    cross = Line2D([], [], color="black", marker="X", linestyle="none")
    key.legend([*handles, cross], [*labels, "outside the view"], loc="center")
    key.set_axis_off()
    caption = f"The methods together on a typical, the best and the worst window of {best}. Radius shows duration."
    return Plot("examples", caption, figure)
