"""Train a model that forecasts fixations, on the store's windows."""

from pathlib import Path

import torch

from scanpath3d.model.batches import make_truth
from scanpath3d.model.networks.spec import Sizes, WindowSpec
from scanpath3d.model.saved import Model, WindowMetadata, load_state, save_model
from scanpath3d.model.training.examples import Examples, WindowData, load_examples
from scanpath3d.model.training.fit import fit
from scanpath3d.model.training.run import Trained, TrainingRun
from scanpath3d.model.weights import read_metadata, read_weights
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.load import rule_of


def _sizes(spec: WindowSpec, plan: Plan) -> Sizes:
    options = plan.settings.windows
    if spec.vision == "none":
        return Sizes(options.observed, options.future)
    features = next(iter(plan.summaries(FEATURES.step).values()))
    return Sizes(options.observed, options.future, features.width)


def _in_int8(plan: Plan, names: list[str]) -> bool:
    summaries = plan.summaries(FEATURES.step)
    return {precision for name in names for precision in summaries[name].precisions} == {"int8"}


def _metadata(spec: WindowSpec, sizes: Sizes, train: Examples, run: TrainingRun) -> WindowMetadata:
    settings = run.plan.settings
    return WindowMetadata(
        name=run.name,
        seed=run.seed,
        spec=spec,
        learned_from=run.learned_from,
        sizes=sizes,
        rule=rule_of(run.plan),
        encoder=settings.features.encoder if train.features else None,
        int8_features=bool(train.features) and _in_int8(run.plan, train.windows.names),
        camera=train.windows.tracks.cameras[0],
        max_frame_age_s=settings.windows.max_frame_age_s,
    )


def _start_from(model: Model, folder: Path) -> None:
    """Only the weights are read, so no code of the earlier model is needed."""
    if isinstance(read_metadata(folder).spec, WindowSpec):
        earlier, arrays = read_weights(folder, WindowMetadata)
        if earlier.encoder == model.metadata.encoder and load_state(model.network, arrays):
            return
    raise UserError(
        f"train.start_from: {folder} has another network, window size or encoder than {model.metadata.name}. "
        "Match the settings in its model.json."
    )


def train_on_windows(spec: WindowSpec, run: TrainingRun) -> Trained:
    sizes = _sizes(spec, run.plan)
    torch.manual_seed(run.seed)
    network = spec.build(sizes)
    train = load_examples(run.plan, "train", spec, network, run.hardware.device)
    val = load_examples(run.plan, "val", spec, network, run.hardware.device)
    model = Model(_metadata(spec, sizes, train, run), network)
    if run.start_from:
        _start_from(model, run.start_from)
    else:
        tracks, last = train.windows.tracks, train.windows.last
        network.prepare(make_truth(model, tracks, last[rows]) for rows in chunks(len(last), 4096))

    trained = fit(network, spec, WindowData(model, train, val), run)
    if network.calibrated:
        network.calibrate(val.forecasts(model), val.windows.truth())
    save_model(model, run.folder)
    return trained
