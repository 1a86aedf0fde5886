"""A `horizon` model's scored forecasts along every recording of the reported split."""

import pandas as pd

from scanpath3d.evaluation.by_time.errors import scored_forecasts
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.model.networks.horizon.recorded import stored_samples
from scanpath3d.model.networks.horizon.saved import load_horizon
from scanpath3d.pipeline.errors import UserError


def forecasts_of(plan: Experiment, method: str) -> pd.DataFrame:
    split = plan.settings.report.split
    tables = []
    for fold in plan.folds:
        fold.require_split(split)
        models = [load_horizon(job.outputs[0]) for job in fold.runs(method)]
        layers_by_seed = {model.metadata.seed: model.layers for model in models}
        for sequence in fold.in_split(split):
            samples = stored_samples(fold, sequence)
            if not len(samples.time_ns):
                continue
            for seed, layers in layers_by_seed.items():
                tables.append(scored_forecasts(layers, samples).assign(sequence=sequence, seed=seed))
    if not any(map(len, tables)):
        raise UserError(f"The {split} split has no unbroken gaze to score. {method} needs 10 samples a second or more.")
    return pd.concat(tables, ignore_index=True)
