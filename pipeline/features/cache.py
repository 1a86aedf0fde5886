"""The Zarr feature cache of one sequence, read lazily."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from scanpath3d.pipeline.camera import GRID
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array

PATCHES = GRID * GRID
_PATCH_ROWS = 8  # fixations in a chunk
_GLOBAL_ROWS = 1024


def create_cache(folder: Path, count: int, width: int) -> Any:
    """Its empty arrays by name. Chunks are uncompressed (float16 barely compresses), so one row can be read alone."""
    group = zarr.open_group(folder, mode="w")
    group.create_array("frame_id", shape=(count,), dtype="u8")
    for name, shape, rows in (("global", (width,), _GLOBAL_ROWS), ("patches", (PATCHES, width), _PATCH_ROWS)):
        group.create_array(
            name,
            shape=(count, *shape),
            chunks=(max(min(rows, count), 1), *shape),
            dtype="<f2",
            fill_value=np.nan,  # what plain Zarr reads for a lost chunk
            compressors=None,
            chunk_key_encoding={"name": "default", "separator": "."},
        )
    return {name: array.with_config({"write_empty_chunks": True}) for name, array in group.arrays()}


class Rows:
    """One array of a cache. It reads from the chunk files directly: Zarr would load eight rows to give one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        metadata = json.loads((folder / "zarr.json").read_bytes())
        self.shape: tuple[int, ...] = tuple(metadata["shape"])
        self._chunk_rows = metadata["chunk_grid"]["configuration"]["chunk_shape"][0]

    def _read_from_chunk(self, out: Array, chunk: int, first: int) -> None:
        file = self._folder / f"c.{chunk}{'.0' * (len(self.shape) - 1)}"
        with suppress(FileNotFoundError), file.open("rb") as stream:
            stream.seek(first * out[0].nbytes)
            if stream.readinto(out.view(np.uint8).data) == out.nbytes:
                return
        raise UserError(f"{file} is missing or cut short. Run the `features` stage again to rebuild it.")

    def read_into(self, out: Array, first: int) -> None:
        """Fill contiguous float16 `out` `[n, ...]` with the rows from `first` on."""
        filled = 0
        while filled < len(out):
            chunk, offset = divmod(first + filled, self._chunk_rows)
            part = out[filled : filled + self._chunk_rows - offset]
            self._read_from_chunk(part, chunk, offset)
            filled += len(part)

    def read(self, first: int, count: int) -> Array:
        out = np.empty((count, *self.shape[1:]), "<f2")
        self.read_into(out, first)
        return out
