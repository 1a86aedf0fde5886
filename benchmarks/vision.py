"""Do the models use the image? `python -m benchmarks.vision [SETTINGS]`

Each model with video is scored as it is, and with every test window given the frames of another, picked at random.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from scanpath3d.assets.run import run
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.summary import interval
from scanpath3d.model.batches import CachedFeatures
from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.saved import load_model
from scanpath3d.pipeline.geometry import Array, length
from scanpath3d.pipeline.settings import load_settings
from scanpath3d.pipeline.windows.load import load_split


@dataclass
class Shuffled:
    features: CachedFeatures
    other: Array  # [fixations] the last observed fixation of the window whose frames stand in

    def globals(self, index: Array) -> Tensor:
        last = index[:, -1:] + 1
        return self.features.globals(index - last + self.other[last])

    def patches(self, index: Array) -> Tensor:
        return self.features.patches(self.other[index])


def main(file: str | Path) -> None:
    run(file)
    plan = Experiment(load_settings(file))
    windows = load_split(plan, "test", with_samples=True)
    tracks, truth = windows.tracks, windows.truth()[..., :3]
    features, other = CachedFeatures(plan.store, windows.names, tracks), np.zeros(len(tracks.track), int)
    other[windows.last] = np.random.default_rng(0).permutation(windows.last)

    errors = {"last_point": length(windows.past()[:, -1:, :3] - truth).mean(axis=1)}
    for name, spec in plan.specs.items():
        given = (
            {name: None} if spec.vision == "none" else {name: features, f"{name}, shuffled": Shuffled(features, other)}
        )
        for label, images in given.items():
            path = forecast(load_model(plan.store.model(name)), tracks, windows.last, images)["path"]
            errors[label] = length(path[..., :3] - truth).mean(axis=1)
    print(f"\nEUC in metres on {len(windows)} simulated windows:\n{pd.DataFrame(errors).mean().round(3).to_string()}\n")
    pairs = [("paper", "paper_trajectory"), ("paper, shuffled", "paper"), ("paper, shuffled", "paper_trajectory")]
    pairs += [("lookahead", "paper"), ("lookahead", "lookahead_gaze"), ("lookahead, shuffled", "lookahead")]
    for a, b in (pair for pair in pairs if set(pair) <= errors.keys()):
        difference = errors[a] - errors[b]
        (low,), (high,) = interval(difference[:, None], tracks.track[windows.last])
        print(f"{a} less {b}: {difference.mean():+.3f} ({low:+.3f} to {high:+.3f})")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else Path(__file__).with_suffix(".toml"))
