"""Make and measure the model that ships: `python -m benchmarks.pretrained {train,score,picture} --cafe … --eyenavgs …`.

`train` learns from the training people of both data sets, and overwrites the package's weights. `score` prints the
tables of docs/horizon-card.md, and `picture` draws docs/horizon.png.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.horizon_picture import draw
from scanpath3d import LiveForecaster, run
from scanpath3d.evaluation.by_time.errors import scored_forecasts
from scanpath3d.evaluation.experiment import BY_TIME_BASELINES, Experiment
from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.augment import thinned
from scanpath3d.model.networks.horizon.recorded import stored_samples
from scanpath3d.model.networks.horizon.saved import HorizonModel, load_horizon
from scanpath3d.model.networks.horizon.spec import HorizonSpec
from scanpath3d.model.networks.horizon.stream import Samples, level_axes
from scanpath3d.model.networks.horizon.train import streams_of, train_on_streams
from scanpath3d.model.provenance import learned_from
from scanpath3d.model.training.run import TrainingRun
from scanpath3d.model.weights import SHIPPED
from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.engine.log import logging_to
from scanpath3d.pipeline.features.hardware import take_hardware
from scanpath3d.pipeline.geometry import Array, length, unit
from scanpath3d.pipeline.settings import Compute, load_settings

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
HOLOLENS = ROOT / "benchmarks/hololens.toml"
SHOWN_S = [0.1, 0.2, 0.3, 0.5, 1.0, 2.0]
TARGETS = 20
TARGET_AHEAD_S = 0.5
TARGET_CELL_M = 0.25


def prepared(settings: Path, path: Path, stores: Path) -> Experiment:
    """The plan of a settings file on the data at `path`, once its gaze points are in a store."""
    overrides = {"store": str(stores.resolve() / settings.stem), "source": {"path": str(path.resolve())}}
    run(settings, "*gaze_points", overrides)
    return Experiment(load_settings(settings, overrides))


def samples_in(plan: Experiment, split: str | None) -> list[Samples]:
    return [stored_samples(plan, name) for name in (plan.in_split(split) if split else plan.sequences)]


def train(plans: list[Experiment], stores: Path) -> None:
    spec = HorizonSpec()
    training, val = ([one for plan in plans for one in streams_of(plan, split)] for split in ("train", "val"))
    print(f"Training on {len(training)} recordings, {sum(one.time_s[-1] for one in training) / 3600:.1f} hours")
    fingerprint = digest(spec.model_dump(), [spec.data_inputs(plan) for plan in plans])
    training_run = TrainingRun(
        plan=plans[0],
        name=SHIPPED.name,
        seed=0,
        hardware=take_hardware(Compute(device="cpu", threads=1)),
        folder=SHIPPED,
        checkpoint=stores / f"{fingerprint}.pt",
        tensorboard=stores / "tensorboard",
        start_from=None,
        learned_from=sorted(content for plan in plans for content in learned_from(plan, SHIPPED.name)),
    )
    with logging_to(lambda level, message: print(message, flush=True)):
        train_on_streams(spec, training_run, training, val)
    training_run.checkpoint.unlink(missing_ok=True)


def _row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_errors(model: HorizonModel, label: str, recordings: list[Samples], rate_hz: float | None = None) -> None:
    layers = model.layers
    scored = pd.concat(scored_forecasts(layers, samples, rate_hz=rate_hz) for samples in recordings)
    means = scored.assign(inside=scored["error_deg"] <= scored["radius_deg"]).groupby("ahead_s").mean()
    shown = means.loc[SHOWN_S]
    cones = f"{means['inside'].min():.1%} to {means['inside'].max():.1%}"
    _row(label, *(shown["error_deg"] / shown["hold_error_deg"]).map("{:.3f}".format), cones)
    if rate_hz is None:
        for column in ["radius_deg", *(f"{rule}_error_deg" for rule in BY_TIME_BASELINES)]:
            _row(f"… {column}", *shown[column].map("{:.1f}".format), "")


def _points(samples: Samples) -> Array:
    return samples.poses[:, :3] + unit(samples.directions) * samples.distances[:, None]


def favourite_places(recordings: list[Samples], radius_m: float) -> Array:
    """`[TARGETS, 3]`: the cells that hold the most gaze points, far enough apart that their spheres do not meet."""
    points = np.vstack([_points(samples) for samples in recordings])
    cells, counts = np.unique(points[np.isfinite(points[:, 0])] // TARGET_CELL_M, axis=0, return_counts=True)
    left = (cells[np.argsort(-counts, kind="stable")] + 0.5) * TARGET_CELL_M
    places = []
    for _ in range(TARGETS):
        places.append(left[0])
        left = left[length(left - left[0]) > 2 * radius_m]
    return np.array(places)


def _looked_at(rows: Array, places: Array, radius_m: float) -> Array:
    """`[n, TARGETS]`: is the gaze point in each sphere? `places` are in the level world, as `rows` are."""
    distances = stream.USUAL_DISTANCE_M * np.exp(rows[:, stream.LOG_DISTANCE])
    points = rows[:, stream.POSITION] + rows[:, stream.GAZE] * distances
    return length(points[:, None] - places) <= radius_m


def print_chances(training: list[Samples], recordings: list[Samples], radius_m: float) -> None:
    places = favourite_places(training, radius_m)
    targets = {number: (place, radius_m) for number, place in enumerate(places)}
    chances = []
    now = []
    later = []
    for samples in recordings:
        live = LiveForecaster(up=samples.up)
        whole = samples.stream()
        truth, known = whole.truth(whole.time_s + TARGET_AHEAD_S)
        points = _points(samples)
        asked = thinned(whole.time_s, 2) & known & (truth[:, stream.HAS_DISTANCE.start] == 1)
        for row, time_ns in enumerate(samples.time_ns.tolist()):
            live.push(time_ns, samples.poses[row], points[row], direction=samples.directions[row])
            if asked[row]:
                chances.append(list(live.chances(targets, TARGET_AHEAD_S).values()))
        level_places = places @ level_axes(np, samples.up)
        now.append(_looked_at(whole.rows[asked], level_places, radius_m))
        later.append(_looked_at(truth[asked], level_places, radius_m))
    same = np.vstack(now)
    truth = np.vstack(later)
    confidence = truth[same].mean()  # the best that it could have, on these very people
    ours, theirs = (np.square(guess - truth).sum(1).mean() for guess in (np.array(chances), confidence * same))
    print(
        f"\nBrier score of {len(truth):,} forecasts, with radius {radius_m} m: {ours:.3f}. The same target as "
        f"now, with confidence {confidence:.2f}: {theirs:.3f}. Ratio: {ours / theirs:.3f}"
    )


def _directions(recordings: list[Samples]) -> list[Samples]:
    return [replace(samples, distances=samples.distances * np.nan) for samples in recordings]


def score(cafe: Experiment, eyenavgs: Experiment, hololens: Experiment | None, split: str) -> None:
    model = load_horizon(SHIPPED)
    in_cafe = samples_in(cafe, split)
    sets = {"EyeNavGS": samples_in(eyenavgs, split), "Café": in_cafe, "Café, directions": _directions(in_cafe)}
    if hololens:
        seated = samples_in(hololens, None)
        sets |= {"HoloLens 2": seated, "HoloLens 2, directions": _directions(seated)}
    _row("Ratio to hold", *(f"{seconds:g} s" for seconds in SHOWN_S), "In the cone")
    for label, recordings in sets.items():
        print_errors(model, label, recordings)
        print_errors(model, f"{label}, 10 Hz", recordings, 10)
    print_chances(samples_in(cafe, "train"), in_cafe, radius_m=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["train", "score", "picture"])
    parser.add_argument("--cafe", type=Path, required=True)
    parser.add_argument("--eyenavgs", type=Path, required=True)
    parser.add_argument("--hololens", type=Path, help="the ARETT exports, which are scored and never trained on")
    parser.add_argument("--split", choices=["val", "test"], default="test", help="whose figures `score` prints")
    parser.add_argument("--stores", type=Path, default=ROOT / "data/pretrained")
    arguments = parser.parse_args()

    cafe = prepared(EXAMPLES / "cafe.toml", arguments.cafe, arguments.stores)
    eyenavgs = prepared(EXAMPLES / "eyenavgs.toml", arguments.eyenavgs, arguments.stores)
    if arguments.action == "train":
        train([cafe, eyenavgs], arguments.stores)
    elif arguments.action == "score":
        hololens = arguments.hololens and prepared(HOLOLENS, arguments.hololens, arguments.stores)
        score(cafe, eyenavgs, hololens, arguments.split)
    else:
        draw(load_horizon(SHIPPED), samples_in(eyenavgs, "test"), ROOT / "docs/horizon.png")


if __name__ == "__main__":
    main()
