"""The `features` stage: DINOv2 features of each fixation's frame."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import zarr
from tqdm import tqdm

from pipeline.cache import PATCHES, Rows, create_cache, precisions_of
from pipeline.encoder import load_encoder
from pipeline.frames import images_at, open_frames
from pipeline.hardware import take_hardware
from pipeline.settings import Settings
from pipeline.store import Info, Store
from pipeline.streams import chunks

_BLOCK = 128  # fixations read, encoded and written at a time; whole chunks of the cache


def build(settings: Settings, out: Store, name: str, encoder_id: str) -> Info:
    store, hardware = Store(settings.store), take_hardware(settings.compute)
    encoder = load_encoder(settings.features.encoder, hardware, encoder_id)
    frames = open_frames(store, name)
    images, frame_rows = frames["images"], frames["fixation_frame"][:]

    old_row: dict[int, int] = {}  # by the hash of a frame's pixels
    precisions, old_precisions = set[str](), list[str]()
    if (receipt := store.whole("features", name)) and receipt.info["encoder"] == encoder_id:
        old_precisions = precisions_of(receipt.info)
        old: Any = zarr.open_group(store.features(name), mode="r")
        old_row = {frame: row for row, frame in enumerate(old["frame_id"][:].tolist()) if frame}
        old_global, old_patches = (Rows(store.features(name) / array) for array in ("global", "patches"))

    cache = create_cache(out.features(name), len(frame_rows), encoder.width)
    # A fixation with no frame keeps zeros; no window reads it.
    ids, globals_ = np.zeros(len(frame_rows), np.uint64), np.zeros((len(frame_rows), encoder.width), np.float16)

    def fill(rows: slice) -> int:
        used = np.unique(frame_rows[rows][frame_rows[rows] >= 0])
        pixels = images_at(images, used)
        hashes = [int.from_bytes(hashlib.sha1(image.data).digest()[:8]) for image in pixels]
        new = [frame not in old_row for frame in hashes]
        encoded = zip(*encoder(pixels[new]), strict=True) if any(new) else iter(())
        patches = np.zeros((len(ids[rows]), PATCHES, encoder.width), np.float16)
        precisions.update([encoder.precision] if any(new) else [], [] if all(new) else old_precisions)
        for row, frame in zip(used, hashes, strict=True):
            seeing = np.flatnonzero(frame_rows[rows] == row)
            ids[rows][seeing] = frame
            globals_[rows][seeing], patches[seeing] = (
                (old_global.read(old_row[frame], 1), old_patches.read(old_row[frame], 1))
                if frame in old_row
                else next(encoded)
            )
        cache["patches"][rows] = patches
        bar.update(len(patches))
        return sum(new)

    # While one thread has the encoder, the others read and write.
    with (
        tqdm(desc=name, total=len(ids), leave=False, disable=None) as bar,
        ThreadPoolExecutor(2 if hardware.device.type == "cpu" else 6) as threads,
    ):
        encoded = sum(threads.map(fill, chunks(len(ids), _BLOCK)))
    cache["global"][:], cache["frame_id"][:] = globals_, ids
    counts = {"fixations": len(ids), "encoded": encoded, "width": encoder.width}
    return counts | {"encoder": encoder_id, "precisions": sorted(precisions)}
