"""The report's charts."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from scanpath3d.evaluation.report.plot import Plot, add_legend, new_figure
from scanpath3d.evaluation.report.results import Results
from scanpath3d.evaluation.report.table import number_text
from scanpath3d.evaluation.scores import saccade_lengths
from scanpath3d.pipeline.geometry import Array, angle, length
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.windows.stage import windows_summary

_BINS = 30


def ranking_plot(results: Results) -> Plot:
    ranking = results.scoring.ranking
    rows = results.in_space("3d").loc[results.ranked]
    means, lows, highs = rows[ranking.columns].to_numpy().T
    places = np.arange(len(rows))

    figure, (axes,) = new_figure(0.9 + 0.19 * len(rows), width_in=4.6)
    axes.barh(places, means, 0.72, color=[results.colours[method] for method in results.ranked])
    axes.errorbar(means, places, xerr=np.abs([means - lows, highs - means]), fmt="none", color="k", lw=0.8, capsize=2)
    axes.set_yticks(places, results.ranked)
    axes.get_yticklabels()[0].set_fontweight("bold")
    axes.set(xlabel=f"{ranking.heading} ({ranking.unit}), lower is better", ylim=(len(rows) - 0.5, -0.5))
    values = axes.secondary_yaxis("right")
    values.set_yticks(places, [number_text(mean, ranking) for mean in means])
    values.tick_params(length=0)
    values.spines[:].set_visible(False)
    whiskers = " Whiskers are 95% intervals." if np.isfinite(lows).any() else ""
    return Plot("ranking", f"Each method's error over {results.sample}.{whiskers}", figure)


def _steps(results: Results) -> Plot:
    steps = results.scoring.steps(results.windows.future)
    numbers = range(1, len(steps) + 1)
    rows = results.in_space("3d")
    figure, (axes,) = new_figure(3.2)
    for method in results.ranked:
        if method == "linear":
            continue
        colour = results.colours[method]
        row = rows.loc[method]
        means, lows, highs = np.array([row[step.columns] for step in steps], float).T
        axes.plot(numbers, means, color=colour, marker="." if len(numbers) <= 20 else None, label=method)
        if method in (results.ranked[0], "last_point"):
            axes.fill_between(numbers, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="fixations ahead", ylabel=f"error ({results.scoring.ranking.unit})")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    add_legend(figure)
    caption = "Error by step ahead, without linear, which would set the scale."
    if rows[f"{steps[0].name}_low"].notna().any():
        caption += " Bands are the 95% intervals of the best method and of last_point."
    return Plot("steps", caption, figure)


def _learning_curves(results: Results, key: str, models: Sequence[str], column: str, label: str) -> Plot:
    """`column` of `curve.csv` holds the validation error."""
    figure, (loss, error) = new_figure(4.2, rows=2)
    for name in models:
        colour = results.colours[name]
        for order, job in enumerate(results.plan.runs(name)):
            curve = pd.read_csv(job.outputs[0] / "curve.csv")
            loss.plot(curve["epoch"], curve["train_loss"], color=colour, marker=".", label=None if order else name)
            error.plot(curve["epoch"], curve[column], color=colour, marker=".")
    loss.sharex(error)
    loss.set(ylabel="training loss")
    error.set(xlabel="epoch", ylabel=label)
    error.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    add_legend(figure)
    return Plot(key, "Learning curves, a line for each run. Each network has its own loss.", figure)


def _window_curves(results: Results) -> Plot:
    unit = "m" if results.scoring.has_depth else "m,\nat the assumed distance"
    if any(spec.space == "2d" for spec in results.plan.specs.values()):
        unit += ";\nin 2D, image lengths"
    return _learning_curves(results, "learning_curves", list(results.plan.specs), "val_euc", f"validation EUC ({unit})")


def _saccades(results: Results) -> Plot:
    has_depth = results.scoring.has_depth
    shares = np.linspace(0, 1, 101)

    def quantiles(paths: Array) -> Array:
        return np.asarray(np.quantile(saccade_lengths(paths, has_depth), shares))

    figure, (axes,) = new_figure(3)
    axes.plot(quantiles(results.windows.truth()), shares, color="black", linewidth=2.5, label="truth")
    for name, item in results.first_seeds.items():
        if name in results.plan.specs:
            axes.plot(quantiles(item.paths), shares, color=results.colours[name], label=name)
    axes.set(xscale="log", xlim=(0.005, 10) if has_depth else (0.1, 180))
    axes.set(xlabel=f"saccade length ({results.scoring.ranking.unit})", ylabel="share that is shorter")
    axes.xaxis.set_major_formatter("{x:g}")
    add_legend(figure)
    return Plot("saccades", "Saccade lengths against the truth; of the alternatives, where a model has them.", figure)


def _fixations(results: Results) -> Plot:
    tables = [read_parquet(results.plan.store.fixations(name)) for name in results.plan.sequences]
    table = pd.concat(tables, ignore_index=True)
    points = table[XYZ].to_numpy()
    from_head = points - table[POSE[:3]].to_numpy()
    unbroken = np.concatenate([part["segment"].diff() == 0 for part in tables])[1:]

    durations = table["duration_s"].to_numpy()
    period = 1 / windows_summary(results.plan).rate_hz
    periods_in_a_bin = np.ceil(np.percentile(durations, 99) / period / _BINS)
    duration_edges = (np.arange(_BINS + 1) * periods_in_a_bin + 0.5) * period  # durations are whole sample periods
    panels = {"duration (s)": (durations, duration_edges)}
    if results.scoring.has_depth:
        others = {"distance (m)": length(from_head), "saccade length (m)": length(np.diff(points, axis=0))[unbroken]}
    else:
        others = {"saccade length (degrees)": np.degrees(angle(from_head[:-1], from_head[1:]))[unbroken]}
    for label, values in others.items():
        panels[label] = values, np.linspace(0, np.percentile(values, 99) + 1e-3, _BINS + 1)

    figure, all_axes = new_figure(2.3, columns=len(panels))
    for axes, (label, (values, edges)) in zip(all_axes, panels.items(), strict=True):
        axes.stairs(*np.histogram(values, edges), fill=True, color="#3d444f")
        axes.set(xlabel=label, title=f"mean {values.mean():.2f}\nmedian {np.median(values):.2f}")
    all_axes[0].set(ylabel="fixations")
    return Plot("fixations", "The fixations of all sequences.", figure)


def further_plots(results: Results) -> Iterator[Plot]:
    yield _steps(results)
    if results.plan.specs:
        yield _window_curves(results)
    if results.plan.specs and results.windows.future > 1:
        yield _saccades(results)
    if results.by_time_models:
        label = "validation error (degrees)"
        yield _learning_curves(results, "learning_curves_by_time", results.by_time_models, "val_angle_deg", label)
    yield _fixations(results)
