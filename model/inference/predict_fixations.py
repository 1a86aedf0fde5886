"""Forecast the next fixations at the end of each of a recording's own."""

from functools import partial

import numpy as np
import pandas as pd

from scanpath3d.model.inference.forecast import forecast
from scanpath3d.model.inference.forecast_table import WORLD, to_table
from scanpath3d.model.inference.fresh_features import Frame, FreshFeatures
from scanpath3d.model.inference.one_recording import OpenRecording
from scanpath3d.model.inference.outputs import joined
from scanpath3d.model.inference.prediction import Prediction
from scanpath3d.model.saved import Model
from scanpath3d.pipeline.engine.log import log, progress
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.encoder import load_encoder
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.fixations.detect import detect_fixations, thinned
from scanpath3d.pipeline.gaze_points.scene import name_objects
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.settings import Intersection
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.cut import frame_of, observes, window_starts
from scanpath3d.pipeline.windows.tracks import Tracks

_BLOCK = 128  # windows whose frames' features are in memory at once


def _intersection_for(model: Model, opened: OpenRecording) -> Intersection:
    """A model that has learned from directions is given directions."""
    if distance_m := model.metadata.rule.distance_m:
        return Intersection(method="direction", distance_m=distance_m)
    options = opened.intersection
    if options.method == "direction":
        log.warning(
            f"{model.metadata.name} has learned from gaze with distances, and is given points {options.distance_m:g} m "
            "along each ray. Only the directions of its forecasts mean anything."
        )
    return options


def _forecast_with_video(
    model: Model, tracks: Tracks, last: Array, video: Video, frames: Array, hardware: Hardware
) -> dict[str, Array]:
    """`frames` `[fixations]` is each fixation's index in the video."""
    assert model.metadata.encoder
    encoder = load_encoder(model.metadata.encoder, hardware)
    parts = []
    known: dict[int, Frame] = {}  # by index in the video; consecutive blocks share some
    with progress("forecasts", len(last), "windows") as advance:
        for rows in chunks(len(last), _BLOCK):
            observed = np.unique(last[rows, None] - np.arange(model.metadata.sizes.observed)).tolist()
            needed = frames[observed].tolist()
            known = {index: known.get(index) or Frame(partial(video.frame, index)) for index in needed}
            features = FreshFeatures(encoder, {fixation: known[frames[fixation]] for fixation in observed})
            parts.append(forecast(model, tracks, last[rows], features))
            advance(len(last[rows]))
    return joined(parts)


def predict_fixations(model: Model, opened: OpenRecording) -> Prediction:
    metadata = model.metadata
    entry = opened.entry
    recording = opened.recording
    metadata.check_rate(recording.setup.rate_hz, str(opened.path))
    frame_times_ns = recording.frame_times_ns
    if metadata.encoder and (entry.video is None or frame_times_ns is None):
        fix = entry.how_to_get_video or "Use a model without, such as lookahead_gaze."
        raise UserError(f"{opened.path} has no video, which {metadata.name} needs. {fix}")

    points = opened.gaze_points(_intersection_for(model, opened))
    samples = thinned(points, metadata.rule)
    fixations = detect_fixations(samples, metadata.rule)
    certain = detect_fixations(samples, metadata.rule, finished=False)  # those that a live forecaster would know
    observed = metadata.sizes.observed
    starts = window_starts(certain["segment"].to_numpy(), observed, 1)
    if metadata.encoder and frame_times_ns is not None:
        frames = frame_of(frame_times_ns, fixations["last_ns"].to_numpy(), metadata.max_frame_age_s)
        starts = starts[~observes(starts, observed, np.flatnonzero(frames < 0))]
    if not len(starts):
        raise UserError(
            f"{opened.path} is too short for a forecast: it never has {observed} finished fixations in a row."
        )

    tracks = Tracks.join([fixations], np.array([recording.setup.up]), [recording.setup.camera], [samples])
    last = starts + observed - 1
    hardware = metadata.hardware(opened.plan.settings.compute)
    model.network.to(hardware.device)
    if metadata.encoder and entry.video:
        outputs = _forecast_with_video(model, tracks, last, Video(entry.video), frames, hardware)
    else:
        outputs = forecast(model, tracks, last, None)

    times_ns = tracks.last_ns[last]
    table = to_table(pd.DataFrame({"time_ns": times_ns, "first_fixation": starts}), tracks.poses[last], outputs)
    opened.add_source_columns(table)
    scene = opened.scene()
    if scene:
        paths = table[WORLD].to_numpy().reshape(len(last), -1, 3)
        table["object"] = name_objects(scene, times_ns, paths).ravel()
    return Prediction(entry, recording, scene, points, fixations, table)
