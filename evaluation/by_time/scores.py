"""Mean errors by time ahead, for the report."""

import pandas as pd

from scanpath3d.evaluation.experiment import BY_TIME_BASELINES, Experiment
from scanpath3d.model.networks.horizon.spec import horizon_specs


def _means(scored: pd.DataFrame, method: str) -> pd.DataFrame:
    groups = scored.groupby(["seed", "sequence", "ahead_s"], as_index=False)
    means = groups.agg(moments=("error_deg", "size"), error_deg=("error_deg", "mean"), coverage=("inside", "mean"))
    return means.assign(method=method)


def score_by_time(plan: Experiment) -> pd.DataFrame:
    """A row for each `method`, `seed`, `sequence` and `ahead_s`; none without a `horizon` model.

    `moments` forecasts had a mean `error_deg`, and the share `coverage` of them was inside its cone.
    """
    models: list[pd.DataFrame] = []
    baselines: list[pd.DataFrame] = []
    for method in horizon_specs(plan):
        scored = pd.read_parquet(plan.store.predictions(method))
        models.append(_means(scored.assign(inside=scored["error_deg"] <= scored["radius_deg"]), method))
        if not baselines:  # every model and seed is scored at the same moments
            once = scored[scored["seed"] == scored["seed"].iloc[0]].assign(seed=0, inside=float("nan"))
            baselines = [_means(once.assign(error_deg=once[f"{rule}_error_deg"]), rule) for rule in BY_TIME_BASELINES]
    columns = ["method", "seed", "sequence", "ahead_s", "moments", "error_deg", "coverage"]
    return pd.concat([*models, *baselines], ignore_index=True)[columns] if models else pd.DataFrame(columns=columns)
