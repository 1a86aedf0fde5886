"""The frames and frame times of a sequence, wherever its video is: in a folder, kept in the store, or on a server."""

import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import zarr

from scanpath3d.pipeline.engine.files import write_json
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import UserError, gigabytes
from scanpath3d.pipeline.geometry import SECOND, Array
from scanpath3d.pipeline.recordings.download.fetch import fetch_verified, link_of
from scanpath3d.pipeline.recordings.download.links import VIDEO
from scanpath3d.pipeline.recordings.download.remote_video import FrameFetcher, read_index
from scanpath3d.pipeline.recordings.download.steps import is_video_kept
from scanpath3d.pipeline.recordings.download.transfer import RangesIgnored, RemoteFile
from scanpath3d.pipeline.recordings.formats import vrs
from scanpath3d.pipeline.recordings.formats.video import ToPixels, Video
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


def open_remote(settings: Settings, name: str) -> RemoteFile:
    return RemoteFile(link_of(settings, name, VIDEO), settings.download, VIDEO)


def fetch_whole_video(settings: Settings, name: str) -> Path:
    """Returns the verified file, which lies in the store's partial folder."""
    store = Store(settings.store)
    file = fetch_verified(settings, name, link_of(settings, name, VIDEO), VIDEO)
    head = store.video_head(name).read_bytes()
    with file.open("rb") as stream:
        if stream.read(len(head)) != head:
            # The verified file stays where the next run finds it. The attempt number redoes all that used the head.
            attempt = store.read_note("calibration", name, "attempt").get("number", 0) + 1
            write_json(store.note("calibration", name, "attempt"), {"number": attempt})
            raise UserError("the calibration fetched earlier differs from the verified video. Run the chain again.")
    return file


def require_index(settings: Settings, remote: RemoteFile, head: bytes) -> list[vrs.FrameRecord] | None:
    """None if only the whole file can tell its frames, and the settings ask for whole files."""
    try:
        index = read_index(remote, head)
        cause = "has no index"
    except RangesIgnored:
        index = None
        cause = "has its index at the end, and the server ignores byte ranges"
    if index is None and not settings.download.keep_video:
        raise UserError(
            f"{VIDEO} {cause}, so its frame times cannot be read. Fetch the sequences with Meta's "
            "aria_dataset_downloader (-d 0 6) and give source.path in place of source.links, or set "
            "download.keep_video = true."
        )
    return index


def find_frame_times(settings: Settings, entry: Entry, frames_identity: str) -> Array:
    """`[frames]` capture times in nanoseconds of a linked video, from what the store holds if that is enough."""
    store = Store(settings.store)
    head = store.video_head(entry.name).read_bytes()
    if not vrs.FileHeader.parse(head).index_in_front:
        frames = store.intact("frames", entry.name)
        if frames and frames.info["video"] == frames_identity:
            return np.asarray(zarr.open_array(store.frames(entry.name) / "video_time_ns", mode="r")[:])
        if is_video_kept(store, entry):
            return Video(store.video(entry.name)).times_ns
    with open_remote(settings, entry.name) as remote:
        index = require_index(settings, remote, head)
    if index is None:
        return Video(fetch_whole_video(settings, entry.name)).times_ns
    return np.array([round(frame.time_s * SECOND) for frame in index], np.int64)


def _frames_of_file(file: Path, indices: Sequence[int], to_pixels: ToPixels) -> Iterator[Array]:
    video = Video(file)
    video.check_intact()
    for index in indices:
        yield video.decode(index, to_pixels)


def _frames_of_link(
    settings: Settings, name: str, indices: Sequence[int], to_pixels: ToPixels, records: Path
) -> Generator[Array, None, None]:
    """By ranges, and from the whole file where that cannot be done."""
    head = Store(settings.store).video_head(name).read_bytes()
    done = 0
    with open_remote(settings, name) as remote:
        try:
            index = read_index(remote, head)
            jpeg_offsets = vrs.jpeg_offsets(head)
            if index and jpeg_offsets:
                fetcher = FrameFetcher(remote, jpeg_offsets, to_pixels, records)
                for pixels in fetcher.frames([index[number] for number in indices]):
                    done += 1
                    yield pixels
                return
            cause = "its video has no index of JPEG frames"
        except RangesIgnored:
            cause = "the server ignores byte ranges"
    log.warning(f"{name}: {cause}, so all {gigabytes(remote.size)} are fetched, and dropped once the frames are read.")
    yield from _frames_of_file(fetch_whole_video(settings, name), indices[done:], to_pixels)


@contextmanager
def reading_frames(
    settings: Settings, entry: Entry, indices: Sequence[int], to_pixels: ToPixels
) -> Iterator[Iterator[Array]]:
    """Gives the pixels of the video's frames `indices`, in order. The video is opened when the first is asked for.

    What had to be downloaded is dropped if the block succeeds, and else stays for the next run.
    """
    assert entry.video
    store = Store(settings.store)
    if entry.downloads is None or is_video_kept(store, entry):
        yield _frames_of_file(entry.video, indices, to_pixels)
        return
    checksum, _ = entry.download(VIDEO)
    records = store.partial(entry.name, f"{checksum}.frames")
    with closing(_frames_of_link(settings, entry.name, indices, to_pixels, records)) as frames:
        yield frames
    shutil.rmtree(records, ignore_errors=True)
    store.partial(entry.name, checksum).unlink(missing_ok=True)
