"""What the top of the page says: which method is best, by how much, and how sure that is."""

from dataclasses import dataclass
from math import isfinite

import pandas as pd

from scanpath3d.evaluation.metrics import BY_TIME_ERROR, Quantity
from scanpath3d.evaluation.report.by_time import DIFFERENCE, by_time_plot
from scanpath3d.evaluation.report.figures import ranking_plot
from scanpath3d.evaluation.report.plot import Plot
from scanpath3d.evaluation.report.results import Results
from scanpath3d.evaluation.report.table import number_text

_HEADLINE_AHEAD_S = 0.3


@dataclass(frozen=True)
class Finding:
    headline: str
    details: list[str]
    plot: Plot


def _margin(other: str, difference: pd.Series, error: Quantity) -> str:
    """`difference` is the best method's error less that of `other`, and the ends of its interval."""
    lead, high, low = -difference  # the ends change places with the sign
    if lead == 0:
        return f"It ties with {other}."
    sentence = f"It leads {other} by {number_text(lead, error)} {error.unit}"
    if not isfinite(low):
        return f"{sentence}."
    doubt = "" if low > 0 else ", so these data do not tell the two apart"
    return f"{sentence} (95% interval {number_text(low, error)} to {number_text(high, error)}){doubt}."


def _by_window(results: Results) -> Finding:
    ranking = results.scoring.ranking
    best, second = results.ranked[:2]
    row = results.in_space("3d").loc[best]
    headline = f"{best} is best, with a mean error ({ranking.heading}) of {number_text(row[ranking.name], ranking)}"
    headline += f" {ranking.unit}"
    if best != "last_point":
        headline += f": {1 - row[results.scoring.ratio.name]:.0%} below last_point, where gaze stays put"

    pairs = results.differences.set_index(["space", "method", "reference"])
    others = {"last_point": "last_point"} | {second: f"the next best, {second},"}
    details = [
        _margin(words, pairs.loc["3d", best, other][ranking.columns], ranking)
        for other, words in others.items()
        if other != best
    ]
    return Finding(f"{headline}.", details, ranking_plot(results))


def _by_time(results: Results) -> Finding:
    times = results.by_time["ahead_s"]
    ahead_s = min(times, key=lambda time: abs(time - _HEADLINE_AHEAD_S))
    rows = results.by_time[times == ahead_s].set_index("method").sort_values(BY_TIME_ERROR.name, kind="stable")
    best = rows.iloc[0]
    error = number_text(best[BY_TIME_ERROR.name], BY_TIME_ERROR)
    headline = f"At {ahead_s:g} s ahead, {best.name} is best, with a mean error of {error} degrees"
    details = []
    if best.name != "hold":
        headline += f": {1 - best['error_deg_ratio']:.0%} below holding gaze"
        details.append(_margin("hold", best[DIFFERENCE.columns], BY_TIME_ERROR))
    return Finding(f"{headline}.", details, by_time_plot(results))


def make_findings(results: Results) -> list[Finding]:
    """Forecasts by time come first, unless a model forecasts fixations too."""
    if results.by_time.empty:
        return [_by_window(results)]
    if results.plan.specs or results.plan.settings.report.external:
        return [_by_window(results), _by_time(results)]
    return [_by_time(results), _by_window(results)]
