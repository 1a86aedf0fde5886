"""Means over windows and paired differences, with intervals that treat each person or event as one observation."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scanpath3d.evaluation.metrics import METRICS, OBJECT_ACCURACY, SHARE, Scoring
from scanpath3d.pipeline.geometry import Array

FEWEST_GROUPS = 3  # for an interval
REFERENCES = ("last_point", "paper")  # `metrics.parquet` has columns for the differences from these
_KEYS = ["sequence", "first_fixation", "group", "method", "seed", "window", "space"]
_SHARES = {quantity.name for quantity in [*METRICS.values(), OBJECT_ACCURACY] if quantity.unit == SHARE}


def interval(values: Array, groups: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The 95% interval of the weighted means of `values` `[rows, k]`. NaN with under `FEWEST_GROUPS` groups.

    The variance is the sum of the squared changes of the mean when one group is left out: the jackknife, without its
    usual factor (G - 1) / G, which makes intervals too narrow when the groups are few and skewed. Student's t takes its
    degrees of freedom from Kish's effective number of groups, so that a group with most rows widens the interval.
    """
    codes, names = pd.factorize(groups)
    if len(names) < FEWEST_GROUPS:
        return np.full(values.shape[1], np.nan), np.full(values.shape[1], np.nan)
    weights = np.ones(len(values)) if weights is None else weights
    sizes = np.bincount(codes, weights)
    sums = np.column_stack([np.bincount(codes, weights * column) for column in values.T])
    mean = sums.sum(axis=0) / sizes.sum()
    without_each = (sums.sum(axis=0) - sums) / (sizes.sum() - sizes)[:, None]
    standard_error = np.sqrt(((without_each - mean) ** 2).sum(axis=0))
    effective_groups = sizes.sum() ** 2 / (sizes**2).sum()
    margin = stdtrit(max(effective_groups - 1, 1), 0.975) * standard_error
    return mean - margin, mean + margin


def estimates(values: pd.DataFrame, weights: Array | None = None, signed: bool = False) -> dict[str, float]:
    """`<column>`, `<column>_low` and `<column>_high` for each column of `values`, whose index has the level `group`.

    Unless the columns are `signed`, their intervals end at 0, and those of shares at 1.
    """
    lows, highs = interval(values.to_numpy(), values.index.get_level_values("group").to_numpy(), weights)
    means = np.average(values.to_numpy(), axis=0, weights=weights)
    row: dict[str, float] = {}
    for name, mean, low, high in zip(values.columns, means, lows, highs, strict=True):
        bounds = np.array([low, high])
        if not signed:
            bounds = bounds.clip(0, 1 if name in _SHARES else None)
        row |= {name: mean, f"{name}_low": bounds[0], f"{name}_high": bounds[1]}
    return row


def _seed_means(scores: pd.DataFrame, columns: list[str]) -> dict[str, pd.DataFrame]:
    """Each method's scores in one space, a row per window. Seeds are averaged within the window."""
    by_method = scores.groupby("method", sort=False)
    return {method: rows.groupby(["window", "group"])[columns].mean() for method, rows in by_method}


def _summarise_space(scoring: Scoring, space: str, scores: pd.DataFrame) -> Iterator[dict[str, object]]:
    ranking = scoring.ranking.name
    means = _seed_means(scores, [column for column in scores if column not in _KEYS])
    by_seed = scores.groupby(["method", "seed"])[ranking].mean()
    for method, by_window in means.items():
        errors = by_window[ranking]
        differences = {
            scoring.difference(reference).name: errors - means[reference][ranking]
            for reference in REFERENCES
            if reference in means
        }
        yield {
            "method": method,
            "space": space,
            "n_windows": len(by_window),
            "n_seeds": len(by_seed[method]),
            **estimates(by_window),
            **estimates(pd.DataFrame(differences), signed=True),
            scoring.seed_spread.name: by_seed[method].std(),
            scoring.ratio.name: errors.mean() / max(means["last_point"][ranking].mean(), 1e-12),
        }


def summarise(scoring: Scoring, scores: pd.DataFrame) -> pd.DataFrame:
    """`metrics.parquet`: a row per method and space."""
    rows: list[dict[str, object]] = []
    for space, in_space in scores.groupby("space", sort=False):
        rows += _summarise_space(scoring.in_space(space), space, in_space)
    return pd.DataFrame(rows)


def paired_differences(scoring: Scoring, scores: pd.DataFrame) -> pd.DataFrame:
    """`differences.parquet`: for each space and any two methods, the scores of `method` less those of `reference`."""
    rows = []
    for space, in_space in scores.groupby("space", sort=False):
        means = _seed_means(in_space, [metric.name for metric in scoring.in_space(space).in_table("paths")])
        for method, reference in permutations(means, 2):
            difference = estimates(means[method] - means[reference], signed=True)
            rows.append({"space": space, "method": method, "reference": reference} | difference)
    return pd.DataFrame(rows)


def summarise_by_time(scores: pd.DataFrame) -> pd.DataFrame:
    """`by_time.parquet`: a row per method and time ahead, from the rows of `score_by_time` with their `group`."""
    keys = ["method", "ahead_s", "group", "sequence"]
    seed_means = scores.groupby(keys, sort=False)[["moments", "error_deg", "coverage"]].mean()
    parts = {key: rows.droplevel(keys[:2]) for key, rows in seed_means.groupby(keys[:2], sort=False)}
    rows = []
    for (method, ahead_s), by_sequence in parts.items():
        moments = by_sequence["moments"].to_numpy()
        hold = parts["hold", ahead_s]["error_deg"].reindex(by_sequence.index)
        difference = pd.DataFrame({"error_deg_minus_hold": by_sequence["error_deg"] - hold})
        row = estimates(by_sequence[["error_deg", "coverage"]], moments) | estimates(difference, moments, signed=True)
        row["error_deg_ratio"] = row["error_deg"] / max(np.average(hold, weights=moments), 1e-12)
        rows.append({"method": method, "ahead_s": ahead_s, "n_moments": round(moments.sum())} | row)
    return pd.DataFrame(rows)
