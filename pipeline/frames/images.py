"""Store and read the frames of one sequence."""

from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from scanpath3d.pipeline.camera import IMAGE_PX
from scanpath3d.pipeline.engine.log import progress
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.frames.stage import FramesSummary
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.download.frame_times import stored_frame_times
from scanpath3d.pipeline.recordings.download.videos import reading_frames
from scanpath3d.pipeline.recordings.formats.video import small_upright
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.cut import frame_of

CHUNK = 16
_SHAPE = (IMAGE_PX, IMAGE_PX, 3)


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
    """The stored frames, if they are from this video and intact. A damaged one, once copied, could not be found."""
    receipt = store.intact("frames", name)
    if receipt is None or receipt.info["video"] != video_identity or store.damaged_path(receipt):
        return None
    return open_frames(store, name)


def _create_frames(scratch: Store, name: str, video_times_ns: Array, kept: Array, wanted: Array) -> Any:
    """`kept` `[rows]` and `wanted` `[fixations]` index the video's frames. Returns the array of images, still empty."""
    group = zarr.open_group(scratch.frames(name), mode="w")
    group.create_array("time_ns", data=video_times_ns[kept], config={"write_empty_chunks": True})
    group.create_array("video_time_ns", data=video_times_ns)
    group.create_array("fixation_frame", data=np.where(wanted >= 0, np.searchsorted(kept, wanted), -1))
    codec = BloscCodec(cname="zstd", clevel=3, shuffle="shuffle", typesize=3)  # packs each colour on its own
    return group.create_array(
        "images", shape=(len(kept), *_SHAPE), chunks=(CHUNK, *_SHAPE), dtype="u1", compressors=codec
    )


def store_frames(settings: Settings, scratch: Store, entry: Entry, video_identity: str) -> FramesSummary:
    store = Store(settings.store)
    video_times_ns = stored_frame_times(store, entry.name)
    if video_times_ns is None:
        raise UserError(f"{entry.video} has no RGB frames. Choose models that need no video, such as lookahead_gaze.")
    last_ns = read_parquet(store.fixations(entry.name), ["last_ns"])["last_ns"].to_numpy()
    wanted = frame_of(video_times_ns, last_ns, settings.windows.max_frame_age_s)

    # Frames of earlier thresholds stay, so that going back to one needs no video.
    old = _reusable(store, entry.name, video_identity)
    stored = np.searchsorted(video_times_ns, old["time_ns"][:]) if old else np.empty(0, int)
    kept = np.union1d(stored, wanted[wanted >= 0])
    new = np.setdiff1d(kept, stored).tolist()

    images = _create_frames(scratch, entry.name, video_times_ns, kept, wanted)
    with (
        reading_frames(settings, entry, new, small_upright) as new_frames,
        progress(f"frames of {entry.name}", len(kept), "frames") as advance,
    ):
        for rows in chunks(len(kept), CHUNK):
            block = np.empty((len(kept[rows]), *_SHAPE), np.uint8)
            is_stored = np.isin(kept[rows], stored)
            if is_stored.any():
                block[is_stored] = images_at(old["images"], np.searchsorted(stored, kept[rows][is_stored]))
            for row in np.flatnonzero(~is_stored):
                block[row] = next(new_frames)
            images[rows] = block
            advance(len(block))

    without_frame = int((wanted < 0).sum())
    return FramesSummary(
        frames=len(kept), decoded=len(new), fixations_without_frame=without_frame, video=video_identity
    )
