"""TPP-Gaze's released model, untrained on this data: in the image, and lifted to 3D on the twin."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from scanpath3d.model.batches import make_batch
from scanpath3d.model.inference.forecast import run_network
from scanpath3d.model.inference.forecast_table import to_table
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.model.networks.tppgaze.released import densenet_map, input_pixels, load_released
from scanpath3d.model.saved import Model, WindowMetadata
from scanpath3d.pipeline.features.hardware import take_hardware
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.gaze_points.raycast import cast_on_twin
from scanpath3d.pipeline.gaze_points.scene import read_scene
from scanpath3d.pipeline.geometry import Array, length, to_world
from scanpath3d.pipeline.recordings.download.frame_times import stored_frame_times
from scanpath3d.pipeline.recordings.download.videos import reading_frames
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.cut import frame_of
from scanpath3d.pipeline.windows.tracks import Windows


def _lift(settings: Settings, windows: Windows, flat: Array, entry: Entry, twin: Path) -> Array:
    """One sequence's image paths `[windows, future, 3]` as canonical `[windows, future, 4]`.

    Each point goes to the twin as it stood at the canonical frame, or to the last fixation's range if it meets nothing.
    """
    tracks = windows.tracks
    last = windows.last
    camera = tracks.cameras[tracks.track[last[0]]]
    assert camera
    world_camera = tracks.poses[last]
    rays = camera.rays(flat[..., :2])
    origins = world_camera[:, None, :3].repeat(windows.future, axis=1)
    distances, _ = cast_on_twin(
        read_scene(entry.path),
        twin,
        settings.intersection.skip_objects,
        tracks.last_ns[last].repeat(windows.future),
        origins.reshape(-1, 3),
        (to_world(world_camera, rays) - origins).reshape(-1, 3),
    )
    distances = distances.reshape(len(last), -1)
    last_range = length(windows.past()[:, -1:, :3])
    distances = np.where(np.isfinite(distances), distances, last_range)
    return np.concatenate([rays * distances[..., None], flat[..., 2:]], axis=-1)


def zero_shot(settings: Settings, windows: Windows, entries: dict[str, Entry], twin: Path | None) -> pd.DataFrame:
    assert settings.report.tppgaze_checkpoint
    device = take_hardware(settings.compute).device
    tracks = windows.tracks
    network, backbone = load_released(settings.report.tppgaze_checkpoint, windows.observed, windows.future, device)
    sizes = Sizes(windows.observed, windows.future)
    model = Model(WindowMetadata(name="released", seed=0, spec=network.spec, sizes=sizes, rule=Rule(0, 0)), network)

    flat = np.empty((len(windows), windows.future, 3))
    lifted = np.empty((len(windows), windows.future, 4))
    for number, rows in tracks.by_sequence(windows.last):
        entry = entries[windows.names[number]]
        frame_times_ns = stored_frame_times(Store(settings.store), entry.name)
        assert frame_times_ns is not None
        indices = frame_of(frame_times_ns, tracks.last_ns[windows.last[rows]], np.inf).tolist()
        with reading_frames(settings, entry, indices, input_pixels) as frames:  # the store's own are too small
            for row, pixels in zip(rows, frames, strict=True):
                batch = make_batch(model, tracks, windows.last[[row]], None)
                batch["patches"] = densenet_map(backbone, torch.from_numpy(pixels[None]).to(device))
                flat[row] = run_network(model, batch)["path"][0]
        if twin:
            lifted[rows] = _lift(settings, windows.keeping(rows), flat[rows], entry, twin)
    table = to_table(windows.keys.assign(seed=0), tracks.poses[windows.last], {"path": lifted if twin else flat})
    table[["u", "v"]] = flat[..., :2].reshape(-1, 2)
    return table
