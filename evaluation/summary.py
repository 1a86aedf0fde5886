"""Means over windows, with intervals from resampling whole people or sequences."""

import numpy as np
import pandas as pd

from scanpath3d.pipeline.geometry import Array

RESAMPLES = 2000
REFERENCES = ("last_point", "paper")
_KEYS = ["sequence", "first_fixation", "group", "method", "seed", "window", "space"]


def interval(values: Array, groups: Array) -> tuple[Array, Array]:
    """The 95% percentile interval of the means of `values` `[windows, k]`. NaN with fewer than two groups.

    The draws depend only on the number of groups, so every method meets the same resamples.
    """
    codes, names = pd.factorize(groups, sort=True)
    if len(names) < 2:
        return np.full(values.shape[1], np.nan), np.full(values.shape[1], np.nan)
    sums = np.zeros((len(names), values.shape[1]))
    np.add.at(sums, codes, values)
    draws = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    low, high = np.percentile(draws @ sums / (draws @ np.bincount(codes))[:, None], [2.5, 97.5], axis=0)
    return low, high


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """A row per method and space. Seeds are averaged within each window first."""
    columns = [column for column in scores if column not in _KEYS]
    parts = dict(iter(scores.groupby(["space", "method"], sort=False)))
    means = {key: part.groupby(["window", "group"])[columns].mean() for key, part in parts.items()}
    rows = []
    for (space, method), mean in means.items():
        by_seed = parts[space, method].groupby("seed")["euc"].mean()
        row = {"method": method, "space": space, "n_windows": len(mean), "n_seeds": len(by_seed)}
        for other in REFERENCES:
            if (space, other) in means:
                mean = mean.assign(**{f"euc_minus_{other}": mean["euc"] - means[space, other]["euc"]})
        row |= dict(mean.mean(skipna=False)) | {"euc_seed_sd": by_seed.std()}
        row["euc_ratio"] = mean["euc"].mean() / max(means[space, "last_point"]["euc"].mean(), 1e-12)
        bounded = [column for column in mean if not column.startswith("step_")]
        for end, bounds in zip(
            ("low", "high"),
            interval(mean[bounded].to_numpy(), mean.index.get_level_values("group").to_numpy()),
            strict=True,
        ):
            row |= {f"{column}_{end}": bound for column, bound in zip(bounded, bounds, strict=True)}
        rows.append(row)
    return pd.DataFrame(rows).sort_values("space", ascending=False, kind="stable", ignore_index=True)
