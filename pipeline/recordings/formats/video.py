"""Aria's VRS files: their rig, frame times, and upright frames."""

import io
import os
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from scanpath3d.pipeline.camera import IMAGE_PX
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.rig import Rig, is_sideways, rig_from_calibration

RGB_STREAM = "214-1"

# Given an image as the camera stored it, not yet decoded, and whether it lies sideways: upright `[h, w, 3]` uint8.
ToPixels = Callable[[Image.Image, bool], Array]


@contextmanager
def quiet() -> Iterator[None]:
    """Hide what Meta's native code prints. It writes error lines for healthy files, and has no switch."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with Path(os.devnull).open("wb") as sink:
            for descriptor in saved:
                os.dup2(sink.fileno(), descriptor)
            yield
    finally:
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


def resize(image: Image.Image, side: int = IMAGE_PX) -> Array:
    """`[side, side, 3]` uint8: the whole image, with no crop."""
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return np.asarray(rgb.resize((side, side), Image.Resampling.BICUBIC))


def small_upright(image: Image.Image, sideways: bool, side: int = IMAGE_PX) -> Array:
    """The `ToPixels` of the store's frames."""
    image.draft("RGB", (side, side))  # decode a JPEG at the smallest scale that is still large enough
    pixels = resize(image, side)
    return np.rot90(pixels, -1) if sideways else pixels


class Video:
    """A VRS file, or just its start if only `rig` is wanted. Open it in the process that reads it."""

    def __init__(self, file: Path) -> None:
        from projectaria_tools.core.data_provider import create_vrs_data_provider
        from projectaria_tools.core.stream_id import StreamId

        if not file.is_file():
            raise UserError(f"{file} is missing. It holds the calibration too: download it (ADT's group 0).")
        self.file = file
        self._stream = StreamId(RGB_STREAM)
        try:
            with quiet():
                self._provider = create_vrs_data_provider(str(file))
        except RuntimeError:
            self._provider = None
        if self._provider is None:
            raise self._damaged("it does not open as a VRS file")
        self._device = self._provider.get_device_calibration()

    def _damaged(self, cause: str) -> UserError:
        return UserError(f"{self.file} is damaged or cut short: {cause}. Download or copy it again.")

    def rig(self) -> Rig:
        with quiet():
            return rig_from_calibration(self._device, self.file)

    def check_intact(self) -> None:
        """The library opens a cut file without complaint, so follow the chain of record sizes to the file's end.

        A look at the last record alone would be quicker, but would pass a file with a hole.
        """
        end = self.file.stat().st_size
        with self.file.open("rb", buffering=0) as stream:
            descriptor = stream.fileno()
            (offset,) = struct.unpack("<I", os.pread(descriptor, 4, 16))  # the size of the file header
            while offset + 4 <= end and (size := int.from_bytes(os.pread(descriptor, 4, offset), "little")):
                offset += size
        if offset != end:
            raise self._damaged("its last record is incomplete")

    @property
    def has_rgb(self) -> bool:
        return self._stream in self._provider.get_all_streams() and self._provider.get_num_data(self._stream) > 0

    @cached_property
    def times_ns(self) -> Array:
        """`[frames]` capture times, on the device's clock."""
        from projectaria_tools.core.sensor_data import TimeDomain

        if self._raw is not None:  # a record's own time is its capture time, and the index has it without any decoding
            return np.array(np.rint(np.array(self._raw.get_timestamp_list()) * 1e9), np.int64)
        with quiet():
            return np.array(self._provider.get_timestamps_ns(self._stream, TimeDomain.DEVICE_TIME), np.int64)

    @cached_property
    def _raw(self) -> Any:
        """The frames as undecoded JPEG. None for other codecs, and where `vrs` has no wheel."""
        if not self.has_rgb:
            raise UserError(f"{self.file} has no RGB frames. Choose models that need no video, such as lookahead_gaze.")
        with quiet():
            if not find_spec("pyvrs") or not is_sideways(self._device):
                return None
            import pyvrs

            reader = pyvrs.SyncVRSReader(str(self.file))
            reader.set_image_conversion(pyvrs.ImageConversion.OFF)
            records = reader.filtered_by_fields(stream_ids={RGB_STREAM}, record_types={"data"})
            return records if records[0].image_specs[0].image_format == "jpg" else None

    def _image(self, index: int) -> Image.Image:
        if self._raw is not None:
            return Image.open(io.BytesIO(self._raw[index].image_blocks[0]))
        with quiet():
            image, _ = self._provider.get_image_data_by_index(self._stream, index)
            return Image.fromarray(image.to_numpy_array())

    def decode(self, index: int, to_pixels: ToPixels) -> Array:
        try:
            return to_pixels(self._image(int(index)), is_sideways(self._device))
        except (OSError, RuntimeError, IndexError):
            raise self._damaged(f"frame {index} cannot be decoded") from None

    def frame(self, index: int, side: int = IMAGE_PX) -> Array:
        """The upright frame, resized whole to `[side, side, 3]` uint8."""
        return self.decode(index, partial(small_upright, side=side))
