"""Forecast along one whole recording, with no store or split."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from scanpath3d.model.inference.forecast import forecast, joined
from scanpath3d.model.inference.forecast_table import WORLD, to_table
from scanpath3d.model.inference.fresh_features import Frame, FreshFeatures
from scanpath3d.model.saved import Model, load_spatial_model
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.encoder import load_encoder
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.fixations.detect import find_fixations, thinned
from scanpath3d.pipeline.gaze_points.intersect import gaze_points
from scanpath3d.pipeline.gaze_points.scene import SceneObject, name_objects, read_scene
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.recording import XYZ, Recording
from scanpath3d.pipeline.recordings.sources import kind_of
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import load_settings
from scanpath3d.pipeline.spreadsheets import no_formula
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.cut import frame_of, observes, window_starts
from scanpath3d.pipeline.windows.tracks import Tracks

_BLOCK = 128  # windows whose frames' features are in memory at once


@dataclass(frozen=True)
class Prediction:
    entry: Entry
    recording: Recording
    scene: list[SceneObject]
    gaze_points: pd.DataFrame
    fixations: pd.DataFrame
    forecasts: pd.DataFrame  # `docs/formats.md` lists the columns


def _open(path: Path, settings_file: str | Path | None) -> Plan:
    source = {"kind": kind_of(path), "path": str(path), "sequences": None}
    return Plan(load_settings(settings_file, {"source": source | ({"links": None} if source["kind"] == "adt" else {})}))


def _with_video(
    model: Model, tracks: Tracks, last: Array, video: Video, frames: Array, hardware: Hardware
) -> dict[str, Array]:
    assert model.card.encoder
    encoder, parts, known = load_encoder(model.card.encoder, hardware), [], dict[int, Frame]()
    for rows in tqdm(list(chunks(len(last), _BLOCK)), "frames", leave=False, disable=None):
        seen = np.unique(last[rows, None] - np.arange(model.card.sizes.observed)).tolist()
        known = {index: known.get(index) or Frame(partial(video.frame, index)) for index in frames[seen].tolist()}
        parts.append(forecast(model, tracks, last[rows], FreshFeatures(encoder, {i: known[frames[i]] for i in seen})))
    return joined(parts)


def predict(
    model_folder: str | Path, recording_path: str | Path, settings_file: str | Path | None = None
) -> Prediction:
    """A forecast at the end of every fixation that completes an observation. The model's card sets the rule."""
    model, path = load_spatial_model(model_folder), Path(recording_path).resolve()
    plan = _open(path, settings_file)
    settings, entry = plan.settings, next(iter(plan.selection.listed.values()))
    card, recording, hardware = (
        model.card,
        settings.source.read(entry),
        model.card.hardware(settings.compute),
    )
    if reason := recording.setup.notes.get("left_out"):
        raise UserError(f"{path}: {reason}. Forecasts on it would mean nothing.")
    card.check_rate(recording.setup.rate_hz, str(path))
    if card.encoder and recording.frame_times_ns is None:
        raise UserError(f"{path} has no video, which {card.name} needs. Use a model without, such as lookahead_gaze.")

    points = gaze_points(recording, entry, settings.intersection, plan.object_models)
    samples = thinned(points, card.rule)
    fixations, observed = find_fixations(samples, card.rule), card.sizes.observed
    starts = window_starts(fixations["segment"].to_numpy()[:-1], observed, 1)  # no sample has closed the last one
    if card.encoder and recording.frame_times_ns is not None:
        frames = frame_of(recording.frame_times_ns, fixations["last_ns"].to_numpy(), card.max_frame_age_s)
        starts = starts[~observes(starts, observed, np.flatnonzero(frames < 0))]
    if not len(starts):
        raise UserError(f"{path} is too short for a forecast: it never has {observed} finished fixations in a row.")

    tracks = Tracks.join([fixations], np.array([recording.setup.up]), [recording.setup.camera], [samples])
    last = starts + observed - 1
    model.network.to(hardware.device)
    if card.encoder and entry.video:
        outputs = _with_video(model, tracks, last, Video(entry.video), frames, hardware)
    else:
        outputs = forecast(model, tracks, last, None)
    table = to_table(
        pd.DataFrame({"time_ns": tracks.last_ns[last], "first_fixation": starts}), tracks.poses[last], outputs
    )
    if recording.setup.to_source != [1, 1, 1]:
        table[[f"source_{axis}" for axis in XYZ]] = table[WORLD].to_numpy() * recording.setup.to_source
    scene = read_scene(entry.path) if entry.has_objects else []
    if scene:
        table["object"] = name_objects(
            scene, tracks.last_ns[last], table[WORLD].to_numpy().reshape(len(last), -1, 3)
        ).ravel()
    return Prediction(entry, recording, scene, points, fixations, table)


def write_forecasts(table: pd.DataFrame, file: Path) -> None:
    with replacing(file) as scratch:
        if file.suffix.lower() == ".parquet":
            table.to_parquet(scratch)
        else:
            lists = {
                column: table[column].map(np.ndarray.tolist) for column in table if column.startswith("alternative_")
            }
            names = {"object": table["object"].map(no_formula)} if "object" in table else {}
            table.assign(**lists, **names).to_csv(scratch, index=False)
