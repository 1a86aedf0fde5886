"""TPP-Gaze's released model, untrained on this data: in the image, and lifted to 3D on the twin."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from scanpath3d.model.batches import make_batch
from scanpath3d.model.inference.forecast import run_network
from scanpath3d.model.inference.forecast_table import to_table
from scanpath3d.model.networks.network import Sizes
from scanpath3d.model.networks.tppgaze_released import IMAGE_PX, densenet_map, load_released
from scanpath3d.model.saved import Card, Model
from scanpath3d.pipeline.features.hardware import take_hardware
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.gaze_points.raycast import cast_on_twin
from scanpath3d.pipeline.gaze_points.scene import read_scene
from scanpath3d.pipeline.geometry import Array, length, to_world
from scanpath3d.pipeline.recordings.download.fetch import fetch_video
from scanpath3d.pipeline.recordings.download.small_disk import drop_video
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.windows.cut import frame_of
from scanpath3d.pipeline.windows.tracks import Windows


def _lift(settings: Settings, windows: Windows, flat: Array, entry: Entry, twin: Path) -> Array:
    """One sequence's image paths `[windows, future, 3]` as canonical `[windows, future, 4]`.

    Each point goes to the twin as it stood at the canonical frame, or to the last fixation's range if it meets nothing.
    """
    tracks, last = windows.tracks, windows.last
    camera, frames = tracks.cameras[tracks.track[last[0]]], tracks.poses[last]
    assert camera
    rays, origins = camera.rays(flat[..., :2]), frames[:, None, :3].repeat(windows.future, axis=1)
    distances = cast_on_twin(
        read_scene(entry.path),
        twin,
        settings.intersection.skip_objects,
        tracks.last_ns[last].repeat(windows.future),
        origins.reshape(-1, 3),
        (to_world(frames, rays) - origins).reshape(-1, 3),
    )[0].reshape(len(last), -1)
    distances = np.where(np.isfinite(distances), distances, length(windows.past()[:, -1:, :3]))
    return np.concatenate([rays * distances[..., None], flat[..., 2:]], axis=-1)


def zero_shot(settings: Settings, windows: Windows, entries: dict[str, Entry], twin: Path | None) -> pd.DataFrame:
    assert settings.report.tppgaze_checkpoint
    device, tracks = take_hardware(settings.compute).device, windows.tracks
    network, backbone = load_released(settings.report.tppgaze_checkpoint, windows.observed, windows.future, device)
    sizes = Sizes(windows.observed, windows.future)
    model = Model(Card(name="released", seed=0, spec=network.spec, sizes=sizes, rule=Rule(0, 0)), network)
    flat, lifted = np.empty((len(windows), windows.future, 3)), np.empty((len(windows), windows.future, 4))
    for number, rows in tracks.by_sequence(windows.last):
        entry = entries[windows.names[number]]
        assert entry.video
        if entry.downloads:
            fetch_video(settings, entry.name)
        video = Video(entry.video)  # the model wants 512 px, and the store keeps 224
        for row, index in zip(rows, frame_of(video.times_ns, tracks.last_ns[windows.last[rows]], np.inf), strict=True):
            image = torch.from_numpy(video.frame(index, IMAGE_PX).copy()).to(device)
            batch = make_batch(model, tracks, windows.last[[row]], None) | {
                "patches": densenet_map(backbone, image[None])
            }
            flat[row] = run_network(model, batch)["path"][0]
        drop_video(settings, entry)
        if twin:
            lifted[rows] = _lift(settings, windows.keeping(rows), flat[rows], entry, twin)
    table = to_table(windows.keys.assign(seed=0), tracks.poses[windows.last], {"path": lifted if twin else flat})
    table[["u", "v"]] = flat[..., :2].reshape(-1, 2)
    return table
