"""Write a VRS file with one JPEG RGB stream. Meta's `vrs` package cannot."""

import json
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

_FILE_HEADER, _RECORD_HEADER = struct.Struct("<8sQIIqqq24x8s"), struct.Struct("<IIiIdHBBI")
_RGB, _CONFIGURATION, _DATA = 214, 2, 3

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


def write_vrs(file: Path, side_px: int, fps: float, frames: Iterable[tuple[int, bytes]]) -> None:
    """`frames` gives capture times in nanoseconds, rising, with JPEGs as the camera stores them: sideways."""
    sizes = [
        (f"image_{name}", "uint32_t", 4 * i) for i, name in enumerate(("width", "height", "stride", "pixel_format"))
    ]
    formats = {
        "RF:Configuration:2": "data_layout",
        "RF:Data:2": "data_layout/size=8+image/jpg",
        "DL:Configuration:2:0": _layout(*sizes, ("nominal_rate", "double", 16)),
        "DL:Data:2:0": _layout(("capture_timestamp_ns", "int64_t", 0)),
    }
    tags = {"device_type": "Aria", "calib_json": json.dumps(CALIBRATION)}
    description = struct.pack("<IiH", 1, _RGB, 1) + _map({}) + _map(formats) + _map(tags)
    previous = 0
    with file.open("wb") as out:

        def record(stream: int, instance: int, kind: int, seconds: float, payload: bytes) -> None:
            nonlocal previous
            size = _RECORD_HEADER.size + len(payload)
            out.write(_RECORD_HEADER.pack(size, previous, stream, 2, seconds, instance, kind, 0, 0) + payload)
            previous = size

        start, header = _FILE_HEADER.size, _RECORD_HEADER.size
        out.write(
            _FILE_HEADER.pack(b"VisionRe", 1, start, header, 0, start, start + header + len(description), b"cordVRS1")
        )
        record(2, 0, _DATA, sys.float_info.max, description)
        record(_RGB, 1, _CONFIGURATION, 0.0, struct.pack("<IIIId", side_px, side_px, 0, 0, fps))
        for time_ns, jpeg in frames:
            record(_RGB, 1, _DATA, time_ns / 1e9, struct.pack("<q", time_ns) + jpeg)
