"""The bytes of a VRS file: enough of the format to find and check one RGB frame without the rest of the file.

A file is a header, a description record, and user records that lie end to end. An index record, before or after the
user records, lists the time, size and stream of each. Meta's libraries read only files that are on disk.
"""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

MAGIC = b"VisionRe"
FILE_HEADER = struct.Struct("<8sQIIqqq24x8s")
RECORD_HEADER = struct.Struct("<IIiIdHBBI")
STREAM_ID = struct.Struct("<iH")  # type, instance
INDEX_ENTRY = struct.Struct("<dIBiH")  # seconds, bytes, kind of record, stream type, instance

RGB_STREAM = (214, 1)
INDEX_STREAM = (1, 0)
DESCRIPTION_STREAM = (2, 0)
CONFIGURATION, DATA = 2, 3  # kinds of record
INDEX_VERSION = 2  # the index that is written whole, once the recording has ended
ZSTD = 2
_CODECS = {1: "lz4", ZSTD: "zstd"}
_CONFIGURATION_BYTES = 256 * 2**10  # the first user records, which the library reads to open a file
_END_OF_JPEG = b"\xff\xd9"


class DamagedVrs(Exception):
    """Bytes that are not what the format says. The message gives the cause."""


@contextmanager
def _parsing(part: str) -> Iterator[None]:
    try:
        yield
    except (struct.error, OSError, ValueError, KeyError):
        raise DamagedVrs(f"its {part} is damaged") from None


class FileHeader(NamedTuple):
    """Offsets in bytes."""

    index_offset: int  # 0 if the recording was interrupted
    description_offset: int
    first_user_offset: int

    @classmethod
    def parse(cls, head: bytes) -> Self:
        if not head.startswith(MAGIC) or len(head) < FILE_HEADER.size:
            raise DamagedVrs("it is not a VRS file")
        return cls(*FILE_HEADER.unpack_from(head)[4:7])

    @property
    def index_in_front(self) -> bool:
        return 0 < self.index_offset < self.first_user_offset

    @property
    def head_bytes(self) -> int:
        """How much of the file's start gives its calibration."""
        return self.first_user_offset + _CONFIGURATION_BYTES


class RecordHeader(NamedTuple):
    size: int  # bytes, with this header
    previous_size: int
    stream_type: int
    version: int
    time_s: float
    instance: int
    kind: int
    compression: int
    uncompressed_size: int

    @classmethod
    def parse(cls, record: bytes) -> Self:
        return cls(*RECORD_HEADER.unpack_from(record))


class FrameRecord(NamedTuple):
    """What the index says of one RGB frame."""

    time_s: float  # its capture time, on the device's clock
    offset: int
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size


def _read_count(stream: io.BytesIO) -> int:
    return int(struct.unpack("<I", stream.read(4))[0])


def _read_tags(stream: io.BytesIO) -> dict[str, str]:
    texts = [stream.read(_read_count(stream)).decode("latin-1") for _ in range(2 * _read_count(stream))]
    return dict(zip(texts[::2], texts[1::2], strict=True))


def jpeg_offsets(head: bytes) -> dict[int, int]:
    """Version of the RGB records -> bytes of fields before their JPEG. Empty if the frames have another form."""
    stream = io.BytesIO(head)
    tags = {}
    with _parsing("description"):
        stream.seek(FileHeader.parse(head).description_offset + RECORD_HEADER.size)
        for _ in range(_read_count(stream)):
            stream_id = STREAM_ID.unpack(stream.read(STREAM_ID.size))
            _read_tags(stream)  # the user's own
            tags[stream_id] = _read_tags(stream)
    formats = (f"{key}={value}" for key, value in tags.get(RGB_STREAM, {}).items())
    matches = (re.fullmatch(r"RF:Data:(\d+)=data_layout/size=(\d+)\+image/jpg", text) for text in formats)
    return {int(match[1]): int(match[2]) for match in matches if match}


def frame_records(header: FileHeader, index: bytes, file_bytes: int) -> list[FrameRecord] | None:
    """The RGB frames in time order, from the bytes at `header.index_offset`. None for another kind of index."""
    import pyarrow as pa

    frames = []
    offset = header.first_user_offset
    with _parsing("index"):
        record = RecordHeader.parse(index)
        if record.version != INDEX_VERSION:
            return None
        body = io.BytesIO(index[RECORD_HEADER.size : record.size])
        body.seek(_read_count(body) * STREAM_ID.size, io.SEEK_CUR)
        entry_bytes = _read_count(body) * INDEX_ENTRY.size
        if entry_bytes > file_bytes:
            raise DamagedVrs("its index lists more records than the file can hold")
        # As a stream, since padding may follow the compressed entries.
        entries = pa.input_stream(
            pa.py_buffer(body.read()), _CODECS[record.compression] if record.compression else None
        )
        listed = entries.read(entry_bytes)
        if len(listed) < entry_bytes:
            raise DamagedVrs("its index is cut short")
        for time_s, size, kind, stream_type, instance in INDEX_ENTRY.iter_unpack(listed):
            if kind == DATA and (stream_type, instance) == RGB_STREAM:
                frames.append(FrameRecord(time_s, offset, size))
            offset += size
    if offset > file_bytes:
        raise DamagedVrs(f"its index lists {offset:,} bytes, and the file has {file_bytes:,}")
    return sorted(frames)


def jpeg_of(record: bytes, entry: FrameRecord, offsets: dict[int, int]) -> bytes:
    """The image of a record, once the record is seen to be the one that the index lists. See `jpeg_offsets`."""
    import pyarrow as pa

    with _parsing("record"):
        header = RecordHeader.parse(record)
        found = (len(record), header.size, header.time_s, header.kind, (header.stream_type, header.instance))
        if found != (entry.size, entry.size, entry.time_s, DATA, RGB_STREAM):
            raise DamagedVrs("its record does not match the index")
        payload = record[RECORD_HEADER.size :]
        if header.compression:
            payload = pa.decompress(payload, header.uncompressed_size, _CODECS[header.compression], asbytes=True)
        jpeg = payload[offsets[header.version] :]
    if not jpeg.rstrip(b"\0").endswith(_END_OF_JPEG):  # a decoder takes zeros for image data
        raise DamagedVrs("its image has no end")
    return jpeg
