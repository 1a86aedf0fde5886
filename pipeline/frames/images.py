"""Store and read the frames of one sequence."""

from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from scanpath3d.pipeline.camera import IMAGE_PX
from scanpath3d.pipeline.frames.stage import FramesSummary
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.download.fetch import fetch_video
from scanpath3d.pipeline.recordings.download.small_disk import drop_video
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.cut import frame_of

CHUNK = 16


def open_frames(store: Store, name: str) -> Any:
    return zarr.open_group(store.frames(name), mode="r")


def fixation_image(frames: Any, fixation: int) -> Array | None:
    """`[224, 224, 3]` uint8, or None where the fixation has no frame."""
    row = int(frames["fixation_frame"][fixation])
    return np.asarray(frames["images"][row]) if row >= 0 else None


def images_at(images: Any, rows: Array) -> Array:
    """`[n, 224, 224, 3]` for rising `rows` `[n]`. Zarr reads their span five times as fast as it picks rows."""
    first, last = (rows[0], rows[-1]) if len(rows) else (0, -1)
    return np.asarray(images[first : last + 1][rows - first])


def _reusable(store: Store, name: str, video_identity: str) -> Any:
    """The stored frames, if they are whole and from this video."""
    receipt = store.intact("frames", name)
    return open_frames(store, name) if receipt and receipt.info["video"] == video_identity else None


def _wanted(settings: Settings, name: str, video_times_ns: Array) -> Array:
    last_ns = read_parquet(Store(settings.store).fixations(name), ["last_ns"])["last_ns"].to_numpy()
    return frame_of(video_times_ns, last_ns, settings.windows.max_frame_age_s)


def needs_video(settings: Settings, name: str, video_identity: str) -> bool:
    """Do the sequence's fixations call for a frame that is not stored?"""
    old = _reusable(Store(settings.store), name, video_identity)
    if old is None:
        return True
    times = old["video_time_ns"][:]
    wanted = _wanted(settings, name, times)
    return not np.isin(times[wanted[wanted >= 0]], old["time_ns"][:]).all()


def store_frames(settings: Settings, out: Store, entry: Entry, video_identity: str) -> FramesSummary:
    name, old = entry.name, _reusable(Store(settings.store), entry.name, video_identity)
    video = None
    if needs_video(settings, name, video_identity):
        assert entry.video
        if entry.downloads:
            fetch_video(settings, name)
        video = Video(entry.video)
        video.check_whole()
    video_times = video.times_ns if video else old["video_time_ns"][:]
    wanted = _wanted(settings, name, video_times)

    # Frames of earlier thresholds stay, so that going back to one needs no video.
    stored = np.searchsorted(video_times, old["time_ns"][:]) if old else np.empty(0, int)
    kept = np.union1d(stored, wanted[wanted >= 0])
    group = zarr.open_group(out.frames(name), mode="w")
    group.create_array("time_ns", data=video_times[kept], config={"write_empty_chunks": True})
    group.create_array("video_time_ns", data=video_times)
    group.create_array("fixation_frame", data=np.where(wanted >= 0, np.searchsorted(kept, wanted), -1))
    shape = (IMAGE_PX, IMAGE_PX, 3)
    codec = BloscCodec(cname="zstd", clevel=3, shuffle="shuffle", typesize=3)  # packs each colour on its own
    images = group.create_array(
        "images", shape=(len(kept), *shape), chunks=(CHUNK, *shape), dtype="u1", compressors=codec
    )
    for rows in chunks(len(kept), CHUNK):
        block, known = np.empty((len(kept[rows]), *shape), np.uint8), np.isin(kept[rows], stored)
        if known.any():
            block[known] = images_at(old["images"], np.searchsorted(stored, kept[rows][known]))
        for row in np.flatnonzero(~known):
            assert video
            block[row] = video.frame(kept[rows][row])
        images[rows] = block

    drop_video(settings, entry)
    without_frame = int((wanted < 0).sum())
    return FramesSummary(
        frames=len(kept), decoded=len(kept) - len(stored), fixations_without_frame=without_frame, video=video_identity
    )
