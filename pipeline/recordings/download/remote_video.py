"""Read parts of a VRS on a server: its head, its index, and single frames.

The head is the start of the file, as far as its calibration. No checksum covers a part, so each has its own checks.
"""

import io
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from PIL import Image

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.download.transfer import RemoteFile
from scanpath3d.pipeline.recordings.formats import vrs
from scanpath3d.pipeline.recordings.formats.video import ToPixels, Video

CONNECTIONS = 4  # for one video: while one waits for its answer, the others fill the line
_TRIES = 3  # at a record that arrives damaged
_MAX_FRONT_BYTES = 2**28  # of description and index: six hours of recording
# Neighbours are fetched in one request, with the other streams' records between them, within these limits.
_MAX_GAP_BYTES = 2**18
_MAX_GAP_SHARE = 0.08  # of the bytes that are wanted
_MAX_JOINED_FRAMES = 16


@contextmanager
def _reporting_damage(remote: RemoteFile, fix: str) -> Iterator[None]:
    try:
        yield
    except vrs.DamagedVrs as error:
        raise UserError(f"{remote.label}: the server sent a bad file: {error}. {fix}") from None


def fetch_head(remote: RemoteFile, file: Path) -> None:
    """Write the head to `file`, and check that it gives a calibration and any index that it holds."""
    with _reporting_damage(remote, "Check the network, and run again."):
        remote.save(file, vrs.FILE_HEADER.size)
        header = vrs.FileHeader.parse(file.read_bytes())
        if not 0 < header.first_user_offset <= min(remote.size, _MAX_FRONT_BYTES):
            raise vrs.DamagedVrs("its header is damaged")
        remote.save(file, header.head_bytes)
        if header.index_in_front:
            read_index(remote, file.read_bytes())
        try:
            Video(file).rig()
        except UserError:
            raise vrs.DamagedVrs("its start gives no calibration of the RGB camera") from None


def read_index(remote: RemoteFile, head: bytes) -> list[vrs.FrameRecord] | None:
    """Every frame, or None if the file has no index. Raises `RangesIgnored` if it cannot get one at the end."""
    with _reporting_damage(remote, "Check the network, and run again with `--redo` and the sequence's name."):
        header = vrs.FileHeader.parse(head)
        if header.index_offset == 0:
            return None
        if header.index_in_front:
            index = head[header.index_offset :]
        elif 0 < remote.size - header.index_offset <= _MAX_FRONT_BYTES:
            index = remote.read(header.index_offset, remote.size)
        else:
            raise vrs.DamagedVrs("its header is damaged")
        return vrs.frame_records(header, index, remote.size)


def decode_record(record: bytes, entry: vrs.FrameRecord, jpeg_offsets: dict[int, int], to_pixels: ToPixels) -> Array:
    jpeg = vrs.jpeg_of(record, entry, jpeg_offsets)
    try:
        return to_pixels(Image.open(io.BytesIO(jpeg), formats=["JPEG"]), True)  # ADT's glasses store frames sideways
    except (OSError, Image.DecompressionBombError):
        raise vrs.DamagedVrs("its image cannot be decoded") from None


def join_neighbours(entries: Sequence[vrs.FrameRecord]) -> list[list[vrs.FrameRecord]]:
    """The entries in their order, grouped into requests. The narrowest gaps are bridged first."""
    gaps = [after.offset - before.end for before, after in pairwise(entries)]
    spare_bytes = _MAX_GAP_SHARE * sum(entry.size for entry in entries)
    bridged = set()
    for position in sorted(range(len(gaps)), key=gaps.__getitem__):
        if 0 <= gaps[position] <= min(_MAX_GAP_BYTES, spare_bytes):
            bridged.add(position)
            spare_bytes -= gaps[position]

    groups: list[list[vrs.FrameRecord]] = []
    for position, entry in enumerate(entries):
        if position - 1 in bridged and len(groups[-1]) < _MAX_JOINED_FRAMES:
            groups[-1].append(entry)
        else:
            groups.append([entry])
    return groups


class FrameFetcher:
    """Each record that has passed its checks is saved in `folder`, so that a run that is stopped can resume."""

    def __init__(self, remote: RemoteFile, jpeg_offsets: dict[int, int], to_pixels: ToPixels, folder: Path) -> None:
        self._remote = remote
        self._jpeg_offsets = jpeg_offsets
        self._to_pixels = to_pixels
        self._folder = folder
        self._connections = threading.Semaphore(CONNECTIONS)

    def frames(self, entries: Sequence[vrs.FrameRecord]) -> Iterator[Array]:
        """The pixels of each entry, in order."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(2 * CONNECTIONS) as threads:  # some decode while the others fetch
            for frames in threads.map(self._frames_of_group, join_neighbours(entries)):
                yield from frames

    def _file(self, entry: vrs.FrameRecord) -> Path:
        return self._folder / f"{entry.offset}.record"

    def _fetch(self, entries: list[vrs.FrameRecord]) -> dict[vrs.FrameRecord, bytes]:
        start = entries[0].offset
        with self._connections:
            span = self._remote.read(start, entries[-1].end)
        return {entry: span[entry.offset - start : entry.end - start] for entry in entries}

    def _frames_of_group(self, group: list[vrs.FrameRecord]) -> list[Array]:
        frames = {}
        for entry in group:
            with suppress(FileNotFoundError, vrs.DamagedVrs):
                frames[entry] = self._decode(self._file(entry).read_bytes(), entry)
        if missing := [entry for entry in group if entry not in frames]:
            for entry, record in self._fetch(missing).items():
                frames[entry] = self._accept(record, entry)
        return [frames[entry] for entry in group]

    def _decode(self, record: bytes, entry: vrs.FrameRecord) -> Array:
        return decode_record(record, entry, self._jpeg_offsets, self._to_pixels)

    def _accept(self, record: bytes, entry: vrs.FrameRecord, tries: int = 1) -> Array:
        """Decode and save a record. One that is damaged is fetched again."""
        try:
            pixels = self._decode(record, entry)
        except vrs.DamagedVrs as error:
            if tries < _TRIES:
                return self._accept(self._fetch([entry])[entry], entry, tries + 1)
            raise UserError(
                f"{self._remote.label}: the frame at {entry.time_s:.3f} s (byte {entry.offset:,}) came damaged "
                f"{tries} times: {error}. Run again, or set download.keep_video = true to fetch the file whole."
            ) from None
        self._file(entry).write_bytes(record)
        return pixels
