"""Train one `horizon` model with one seed."""

from pathlib import Path

import torch

from scanpath3d.model.networks.horizon.fit import fit, steps_per_epoch
from scanpath3d.model.networks.horizon.recorded import stored_samples
from scanpath3d.model.networks.horizon.saved import HorizonMetadata, HorizonModel, load_horizon, new_model, save_horizon
from scanpath3d.model.networks.horizon.spec import horizon_specs
from scanpath3d.model.networks.horizon.stream import Stream
from scanpath3d.model.stage import TrainingSummary
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import take_hardware
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.store import Store

_SHORTEST_S = 2.5  # a recording must hold the truth of every time ahead


def streams_of(plan: Plan, split: str) -> list[Stream]:
    plan.require_split(split)
    recorded = (stored_samples(plan, sequence) for sequence in plan.in_split(split))
    streams = [samples.stream() for samples in recorded if len(samples.time_ns)]
    if long_enough := [one for one in streams if one.time_s[-1] >= _SHORTEST_S]:
        return long_enough
    raise UserError(f"No recording of the {split} split has {_SHORTEST_S} s of gaze. Add longer ones.")


def _start_from(model: HorizonModel, folder: Path) -> None:
    earlier = load_horizon(folder)
    theirs, ours = earlier.metadata.spec, model.metadata.spec
    if (theirs.width, theirs.blocks) != (ours.width, ours.blocks):
        raise UserError(
            f"train.start_from: {folder} has width = {theirs.width} and blocks = {theirs.blocks}. "
            f"Give {model.metadata.name} the same under [train.variants]."
        )
    model.network.load_state_dict(earlier.network.state_dict())


def train(plan: Plan, out: Store, name: str, seed: int, run: str) -> TrainingSummary:
    settings, spec = plan.settings, horizon_specs(plan.settings)[name]
    hardware = take_hardware(settings.compute)
    torch.manual_seed(seed)
    model = new_model(HorizonMetadata(name=name, seed=seed, spec=spec))
    if name in settings.train.start_from:
        _start_from(model, settings.train.start_from[name])
    training = streams_of(plan, "train")
    curve = fit(model, training, streams_of(plan, "val"), hardware, plan.store.checkpoint(run))

    folder = out.model(name) / "runs" / run
    save_horizon(model, folder)
    curve.to_csv(folder / "curve.csv", index=False)
    best = curve.loc[curve["val_angle_deg"].idxmin()]
    return TrainingSummary(
        parameters=sum(parameter.numel() for parameter in model.network.parameters()),
        train_windows=steps_per_epoch(training, spec.batch) * spec.batch,
        best_epoch=int(best["epoch"]),
        val_angle_deg=float(best["val_angle_deg"]),
    )
