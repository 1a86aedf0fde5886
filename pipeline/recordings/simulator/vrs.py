"""Write a VRS file with one JPEG RGB stream and, as real ones have, an index in front. Meta's `vrs` package cannot."""

import json
import shutil
import struct
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from scanpath3d.pipeline.recordings.formats import vrs

_VERSION = 2  # of every kind of record
_NO_TIME = sys.float_info.max

# Close to a real pair of glasses. The lens is described at the sensor's 2880 px, and the camera is turned 38 degrees.
_LENS = [1221.9, 1462.7, 1465.9, 0.406, -0.490, 0.175, 1.133, -1.702, 0.651, 6e-4, 2e-5, -1e-5, 3e-4, -7e-4, 4e-5]
CALIBRATION = {
    "DeviceClassInfo": {"DeviceClass": "Aria", "BuildVersion": "DVT-L"},
    "OriginSpecification": {"Type": "Custom", "ChildLabel": "camera-slam-left"},
    "CameraCalibrations": [
        {
            "Label": "camera-rgb",
            "SerialNumber": "simulated",
            "Calibrated": True,
            "Projection": {"Name": "FisheyeRadTanThinPrism", "Params": _LENS},
            "T_Device_Camera": {
                "Translation": [-0.0043, -0.0118, -0.0051],
                "UnitQuaternion": [0.944261, [0.32414, 0.0402123, 0.0410768]],
            },
        }
    ],
}


def _text(value: str) -> bytes:
    return struct.pack("<I", len(value.encode())) + value.encode()


def _map(items: dict[str, str]) -> bytes:
    return struct.pack("<I", len(items)) + b"".join(_text(key) + _text(value) for key, value in items.items())


def _layout(*fields: tuple[str, str, int]) -> str:
    pieces = [{"name": name, "type": f"DataPieceValue<{kind}>", "offset": offset} for name, kind, offset in fields]
    return json.dumps({"data_layout": pieces})


def _record(stream: tuple[int, int], kind: int, time_s: float, payload: bytes, previous_size: int) -> bytes:
    stream_type, instance = stream
    size = vrs.RECORD_HEADER.size + len(payload)
    return vrs.RECORD_HEADER.pack(size, previous_size, stream_type, _VERSION, time_s, instance, kind, 0, 0) + payload


def _description_record() -> bytes:
    names = ("width", "height", "stride", "pixel_format")
    image_fields = [(f"image_{name}", "uint32_t", 4 * number) for number, name in enumerate(names)]
    formats = {
        "RF:Configuration:2": "data_layout",
        "RF:Data:2": "data_layout/size=8+image/jpg",
        "DL:Configuration:2:0": _layout(*image_fields, ("nominal_rate", "double", 16)),
        "DL:Data:2:0": _layout(("capture_timestamp_ns", "int64_t", 0)),
    }
    tags = {"device_type": "Aria", "calib_json": json.dumps(CALIBRATION)}
    streams = struct.pack("<I", 1) + vrs.STREAM_ID.pack(*vrs.RGB_STREAM) + _map({}) + _map(formats)
    return _record(vrs.DESCRIPTION_STREAM, vrs.DATA, _NO_TIME, streams + _map(tags), 0)


def index_record(streams: list[tuple[int, int]], entries: bytes, previous_size: int, padding: int = 0) -> bytes:
    """`entries` is a `vrs.INDEX_ENTRY` for each user record."""
    stream_ids = b"".join(vrs.STREAM_ID.pack(*stream) for stream in streams)
    counts = struct.pack("<I", len(streams)) + stream_ids + struct.pack("<I", len(entries) // vrs.INDEX_ENTRY.size)
    body: bytes = counts + pa.compress(entries, "zstd", asbytes=True) + bytes(padding)
    stream_type, instance = vrs.INDEX_STREAM
    header = vrs.RecordHeader(
        size=vrs.RECORD_HEADER.size + len(body),
        previous_size=previous_size,
        stream_type=stream_type,
        version=vrs.INDEX_VERSION,
        time_s=_NO_TIME,
        instance=instance,
        kind=vrs.DATA,
        compression=vrs.ZSTD,
        uncompressed_size=len(counts) + len(entries),
    )
    return vrs.RECORD_HEADER.pack(*header) + body


def _payloads(side_px: int, fps: float, frames: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, float, bytes]]:
    """The kind, time in seconds and payload of each user record."""
    yield vrs.CONFIGURATION, 0.0, struct.pack("<IIIId", side_px, side_px, 0, 0, fps)
    for time_ns, jpeg in frames:
        yield vrs.DATA, time_ns / 1e9, struct.pack("<q", time_ns) + jpeg


def write_vrs(file: Path, side_px: int, fps: float, frames: Iterable[tuple[int, bytes]]) -> None:
    """`frames` gives capture times in nanoseconds, rising, with JPEGs as the camera stores them: sideways."""
    with tempfile.TemporaryFile(dir=file.parent) as records, file.open("wb") as out:
        entries = []
        size = 0
        for kind, time_s, payload in _payloads(side_px, fps, frames):
            size = records.write(_record(vrs.RGB_STREAM, kind, time_s, payload, previous_size=size))
            entries.append(vrs.INDEX_ENTRY.pack(time_s, size, kind, *vrs.RGB_STREAM))

        description = _description_record()
        index = index_record([vrs.RGB_STREAM], b"".join(entries), previous_size=len(description))
        index_offset = vrs.FILE_HEADER.size + len(description)
        header = vrs.FileHeader(index_offset, vrs.FILE_HEADER.size, index_offset + len(index))
        out.write(
            vrs.FILE_HEADER.pack(vrs.MAGIC, 1, vrs.FILE_HEADER.size, vrs.RECORD_HEADER.size, *header, b"cordVRS2")
        )
        out.write(description + index)

        records.seek(0)
        shutil.copyfileobj(records, out)
        out.seek(header.first_user_offset + 4)  # the first record's `previous_size`
        out.write(struct.pack("<I", len(index)))
