"""The report's figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scanpath3d.evaluation.report.browser import drawable, favourite, first_seeds, image_of, picks
from scanpath3d.evaluation.report.results import Results
from scanpath3d.evaluation.scores import saccade_lengths
from scanpath3d.pipeline.geometry import Array, length
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.windows.stage import windows_summary

COLOURS = {"observed": "#56b4e9", "truth": "#00c08b", "forecast": "#ff5fa2"}


def _figure(columns: int = 1, height: float = 3.4) -> tuple[Figure, list[Axes]]:
    figure = Figure((9, height), layout="constrained")
    axes = list(figure.subplots(1, columns, squeeze=False)[0])
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _style(number: int) -> dict[str, Any]:
    return {"color": f"C{number % 10}", "linestyle": ["-", "--", ":"][number // 10 % 3]}


def draw_path(axes: Axes, path: Array, kind: str) -> None:
    """`path` is `browser.drawable`'s. A fixation's radius grows with its duration."""
    axes.plot(path[:, 4], path[:, 5], color=COLOURS[kind], linewidth=1.2, label=kind)
    sizes = (3 + 12 * np.sqrt(path[:, 3].clip(0, 2))) ** 2
    axes.scatter(path[:, 4], path[:, 5], sizes, COLOURS[kind], alpha=0.6, edgecolors="black", linewidths=0.4, zorder=3)


def _examples(results: Results) -> Figure:
    method = favourite(results)
    figure, axes = _figure(3)
    for one, (kind, windows) in zip(axes, picks(results)[method].items(), strict=True):
        window, image = results.windows.keeping(np.array(windows[:1])), image_of(results, windows[0])
        one.imshow(np.full((1, 1, 3), 40, np.uint8) if image is None else image, extent=(0, 1, 1, 0))
        paths = window.past()[0], window.truth()[0], first_seeds(results)[method]["path"][windows[0]]
        for path, name in zip(paths, COLOURS, strict=True):
            draw_path(one, drawable(results, windows[0], path), name)
        one.set(title=f"{method}: {kind}", xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[])
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def _steps(results: Results) -> Figure:
    figure, (axes,) = _figure(height=4)
    rows = results.metrics.query("space == '3d' and method != 'linear'").set_index("method").filter(like="step_")
    for number, (method, errors) in enumerate(rows.iterrows()):
        axes.plot(np.arange(1, len(errors) + 1), errors.to_numpy(), label=method, **_style(number))
    axes.set(xlabel="fixations ahead", ylabel="distance, m")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return figure


def _curves(results: Results) -> Figure:
    figure, (loss, error) = _figure(2, 4)
    for number, name in enumerate(results.plan.specs):
        for order, job in enumerate(results.plan.runs(name)):
            curve = pd.read_csv(job.outputs[0] / "curve.csv")
            loss.plot(curve["epoch"], curve["train_loss"], marker=".", label=None if order else name, **_style(number))
            error.plot(curve["epoch"], curve["val_euc"], marker=".", **_style(number))
    for axes, label in ((loss, "training loss (each network's own)"), (error, "validation EUC, m (2D: image lengths)")):
        axes.set(xlabel="epoch", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return figure


def _fixations(results: Results) -> Figure:
    tables = [read_parquet(results.plan.store.fixations(name)) for name in results.plan.sequences]
    table = pd.concat(tables, ignore_index=True)
    points = table[XYZ].to_numpy()
    unbroken = np.concatenate([part["segment"].diff() == 0 for part in tables])[1:]
    figure, axes = _figure(3, 2.8)
    period = 1 / windows_summary(results.plan).rate_hz
    panels = {
        "duration, s": (table["duration_s"].to_numpy(), (np.arange(31) + 0.5) * period),
        "distance from the head, m": (length(points - table[POSE[:3]].to_numpy()), None),
        "saccade length, m": (length(np.diff(points, axis=0))[unbroken], None),
    }
    for one, (label, (values, edges)) in zip(axes, panels.items(), strict=True):
        one.hist(values, list(np.linspace(0, np.percentile(values, 99) + 1e-3, 31) if edges is None else edges))
        one.set(xlabel=label, title=f"mean {values.mean():.2f}, median {np.median(values):.2f}")
    return figure


def _saccades(results: Results) -> Figure:
    figure, (axes,) = _figure()
    shares = np.linspace(0, 1, 101)
    axes.plot(np.quantile(saccade_lengths(results.windows.truth()), shares), shares, "k", linewidth=2.5, label="truth")
    trained = {name: outputs for name, outputs in first_seeds(results).items() if name in results.plan.specs}
    for number, (name, outputs) in enumerate(trained.items()):
        lengths = saccade_lengths(outputs.get("alternatives", outputs["path"]))
        label = f"{name}, alternatives" if "alternatives" in outputs else name
        axes.plot(np.quantile(lengths, shares), shares, label=label, **_style(number))
    axes.set(xlabel="saccade length, m", ylabel="share that is shorter", xscale="log", xlim=(0.005, 10))
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return figure


def make_figures(results: Results) -> Iterator[tuple[str, str, Figure]]:
    """File name, caption and figure."""
    yield "examples", "Paths on the canonical frame; radius shows duration", _examples(results)
    yield "steps", "Error by step ahead (without linear, which would set the scale)", _steps(results)
    if results.plan.specs:
        yield "learning_curves", "Learning curves", _curves(results)
    if results.plan.specs and results.windows.future > 1:
        yield "saccades", "Saccade lengths against the truth", _saccades(results)
    yield "fixations", "Fixations of all sequences", _fixations(results)
