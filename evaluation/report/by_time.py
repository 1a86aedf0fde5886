"""The tables and the plot of forecasts by time."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from scanpath3d.evaluation.metrics import BY_TIME_ERROR, DEGREES, SHARE, Quantity
from scanpath3d.evaluation.report.plot import Plot, add_legend, new_figure
from scanpath3d.evaluation.report.results import Results
from scanpath3d.evaluation.report.table import Table

DIFFERENCE = Quantity("error_deg_minus_hold", "Error less hold's", DEGREES, signed=True)
_RATIO = Quantity("error_deg_ratio", "Ratio to hold", better="lower")
_COVERAGE = Quantity("coverage", "Coverage", SHARE)


def by_time_ahead(rows: pd.DataFrame, quantity: Quantity) -> tuple[list[Quantity], pd.DataFrame]:
    """One quantity of `Results.by_time`, with a row per method and a column per time ahead."""
    columns = []
    values = {}
    for ahead_s, at_time in rows.set_index("method").groupby("ahead_s"):
        time = replace(quantity, name=f"{ahead_s:g} s", heading=f"{ahead_s:g} s")
        columns.append(time)
        for name, stored_name in zip(time.columns, quantity.columns, strict=True):
            if stored_name in at_time:
                values[name] = at_time[stored_name]
    methods = pd.Index(rows["method"].unique(), name="method")
    return columns, pd.DataFrame(values, index=methods).reset_index()


def by_time_tables(results: Results) -> Iterator[Table]:
    rows = results.by_time
    not_hold = rows[rows["method"] != "hold"]
    models = rows[rows["method"].isin(results.by_time_models)]
    note = (
        "The mean angle between the forecast and the true gaze direction, that long after the last sample. hold keeps "
        "the last gaze, head_direction takes where the head faces, and constant_velocity lets gaze go on turning."
    )
    yield Table("by_time", "Error by time ahead", note, *by_time_ahead(rows, BY_TIME_ERROR))
    note = "Each method's error over that of hold."
    yield Table("by_time_ratios", "Ratio to holding gaze", note, *by_time_ahead(rows, _RATIO))
    note = "Each method's error less that of hold, at the same moments, so a negative one favours the method."
    differences = by_time_ahead(not_hold, DIFFERENCE)
    yield Table("by_time_differences", "Paired differences from holding gaze", note, *differences, marks="not zero")
    note = "The share of true gaze directions inside the cone that should hold 90% of them."
    yield Table("by_time_cones", "Coverage of the cones", note, *by_time_ahead(models, _COVERAGE))


def by_time_plot(results: Results) -> Plot:
    figure, (axes,) = new_figure(3)
    for method, unsorted in results.by_time.groupby("method", sort=False):
        rows = unsorted.sort_values("ahead_s")
        colour = results.colours[method]
        means, lows, highs = rows[BY_TIME_ERROR.columns].to_numpy().T
        axes.plot(rows["ahead_s"], means, color=colour, marker=".", label=method)
        axes.fill_between(rows["ahead_s"], lows, highs, color=colour, alpha=0.15, lw=0)
    axes.set(xlabel="time ahead (s)", ylabel="error (degrees), lower is better")
    axes.set(xlim=(0, None), ylim=(0, None))
    add_legend(figure)
    bands = " Bands are 95% intervals." if results.by_time["error_deg_low"].notna().any() else ""
    return Plot("by_time", f"Error by time ahead.{bands}", figure)
