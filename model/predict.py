"""Forecast along one whole recording, with no store or split."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from model.forecast import forecast, joined
from model.forecast_table import WORLD, to_table
from model.fresh_features import Frame, FreshFeatures
from model.saved import Model, load_spatial_model
from pipeline.encoder import load_encoder
from pipeline.errors import UserError
from pipeline.fixations import find_fixations, thinned
from pipeline.geometry import Array
from pipeline.hardware import Hardware
from pipeline.intersection import gaze_points
from pipeline.plan import Plan
from pipeline.recording import XYZ, Recording
from pipeline.scene import SceneObject, name_objects, read_scene
from pipeline.settings import load_settings
from pipeline.sources.catalog import Entry, kind_of
from pipeline.sources.read import read_recording
from pipeline.spreadsheets import no_formula
from pipeline.store import replacing
from pipeline.streams import chunks
from pipeline.tracks import Tracks
from pipeline.video import Video
from pipeline.windows import frame_of, observes, window_starts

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
    settings, entry = plan.settings, next(iter(plan.roster.listed.values()))
    card, recording, hardware = (
        model.card,
        read_recording(entry, settings.source),
        model.card.hardware(settings.compute),
    )
    if reason := recording.setup.notes.get("left_out"):
        raise UserError(f"{path}: {reason}. Forecasts on it would mean nothing.")
    card.check_rate(recording.setup.rate_hz, str(path))
    if card.encoder and recording.frame_times_ns is None:
        raise UserError(f"{path} has no video, which {card.name} needs. Use a model without, such as lookahead_gaze.")

    points = gaze_points(recording, entry, settings.intersection, plan.models_folder)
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
