"""Do int8 features forecast as well as float32 ones? `python -m benchmarks.int8 [SETTINGS]`

Each model is trained on both kinds with the same seed, and scored on every window of the held-out sequences.
"""

import sys
from itertools import product
from pathlib import Path

import torch

from scanpath3d.assets.run import run
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.summary import interval
from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.saved import load_model
from scanpath3d.model.training.examples import load_examples
from scanpath3d.pipeline.geometry import Array, length
from scanpath3d.pipeline.settings import load_settings

MODELS = ["paper", "lookahead"]


def trained(file: str | Path, precision: str) -> Experiment:
    store = f"{load_settings(file).store}.{precision}"
    changes = {"store": store, "compute": {"precision": precision}, "train": {"models": MODELS}}
    run(file, "*models", changes)
    return Experiment(load_settings(file, changes))


def errors(name: str, split: str, trained_in: Experiment, fed_from: Experiment) -> tuple[Array, Array]:
    """Each window's EUC, and its sequence."""
    model = load_model(trained_in.store.model(name))
    examples = load_examples(fed_from, split, model.metadata.spec, model.network, torch.device("cpu"))
    windows = examples.overlapping().windows
    path = forecast(model, windows.tracks, windows.last, examples.features)["path"]
    return length((path - windows.truth())[..., :3]).mean(axis=1), windows.tracks.track[windows.last]


def main(file: str | Path) -> None:
    exact, rounded = trained(file, "float32"), trained(file, "int8")
    print("\n| Model | Split | Windows | EUC in float32 | Change with int8 throughout | Change if only fed int8 |")
    print("|---|---|--:|--:|---|---|")
    for name, split in product(MODELS, ("val", "test")):
        base, groups = errors(name, split, exact, exact)
        cells = []
        for trained_in in (rounded, exact):
            change = errors(name, split, trained_in, rounded)[0] - base
            (low,), (high,) = interval(change[:, None], groups)
            cells.append(f"{change.mean():+.4f}" + (f" ({low:+.4f} to {high:+.4f})" if len(set(groups)) > 1 else ""))
        print(f"| `{name}` | {split} | {len(base):,} | {base.mean():.4f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("vision.toml"))
