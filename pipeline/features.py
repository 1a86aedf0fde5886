"""The `features` stage: DINOv2 features of each fixation's frame."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import zarr
from tqdm import tqdm

from pipeline.cache import PATCHES, Rows, create_cache
from pipeline.encoder import load_encoder
from pipeline.errors import UserError
from pipeline.frames import open_frames
from pipeline.geometry import Array
from pipeline.hardware import take_hardware
from pipeline.settings import Settings
from pipeline.store import Info, Store
from pipeline.streams import ahead, chunks

_BLOCK = 128  # fixations read, encoded and written at a time


def _frame_ids(frames: Any) -> Array:
    """`[fixations]` hashes of the frames' pixels, by which features are reused; 0 for no frame."""
    images, ids = frames["images"], []
    for rows in chunks(images.shape[0], _BLOCK):
        ids += [int.from_bytes(hashlib.sha1(image.data).digest()[:8]) for image in images[rows]]
    return np.asarray(np.array([*ids, 0], np.uint64)[frames["fixation_frame"][:]])


def build(settings: Settings, out: Store, name: str, encoder_id: str) -> Info:
    store, hardware = Store(settings.store), take_hardware(settings.compute)
    encoder = load_encoder(settings.features.encoder, hardware, encoder_id)
    frames = open_frames(store, name)
    frame_rows, ids = frames["fixation_frame"][:], _frame_ids(frames)

    old_row: dict[int, int] = {}
    if (receipt := store.whole("features", name)) and receipt.info["encoder"] == encoder_id:
        old: Any = zarr.open_group(store.features(name), mode="r")
        old_row = {frame: row for row, frame in enumerate(old["frame_id"][:].tolist()) if frame}
        old_global, old_patches = (Rows(store.features(name) / array) for array in ("global", "patches"))

    def blocks() -> Iterator[tuple[slice, Array, Array]]:
        for rows in chunks(len(ids), _BLOCK):
            new = np.unique(frame_rows[rows][[frame != 0 and frame not in old_row for frame in ids[rows].tolist()]])
            yield rows, new, frames["images"].oindex[new]

    cache, encoded = create_cache(out.features(name), ids, encoder.width), 0
    whole = np.zeros((len(ids), encoder.width), np.float16)  # a fixation with no frame keeps zeros; no window reads it
    with ThreadPoolExecutor(1) as writer, tqdm(desc=name, total=len(ids), leave=False, disable=None) as bar:
        writing = writer.submit(lambda: None)
        for rows, new, images in ahead(blocks()):  # reading and writing overlap with the encoder
            patches = np.zeros((len(ids[rows]), PATCHES, encoder.width), np.float16)
            for part in chunks(len(new), encoder.batch):
                for row, one, grid in zip(new[part], *encoder(images[part]), strict=True):
                    whole[rows][frame_rows[rows] == row], patches[frame_rows[rows] == row] = one, grid
                    if not (np.isfinite(one).all() and np.isfinite(grid).all()):
                        raise UserError(
                            'the encoder gave values that are not finite. Set compute.precision = "float32".'
                        )
            for index, frame in enumerate(ids[rows].tolist()):
                if frame in old_row:
                    old_global.read_into(whole[rows][index : index + 1], old_row[frame])
                    old_patches.read_into(patches[index : index + 1], old_row[frame])
            writing.result()
            writing = writer.submit(cache["patches"].__setitem__, rows, patches)
            encoded += len(new)
            bar.update(len(patches))
        writing.result()
    cache["global"][:] = whole
    return {"fixations": len(ids), "encoded": encoded, "width": encoder.width, "encoder": encoder_id}
