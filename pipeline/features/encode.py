"""Fill one sequence's feature cache. A frame that the store has encoded before is copied."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import zarr

from scanpath3d.pipeline.engine.log import progress
from scanpath3d.pipeline.features.cache import PATCHES, Rows, create_cache
from scanpath3d.pipeline.features.encoder import load_encoder
from scanpath3d.pipeline.features.hardware import take_hardware
from scanpath3d.pipeline.features.stage import FEATURES, FeaturesSummary
from scanpath3d.pipeline.frames.images import images_at, open_frames
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.streams import chunks

_BLOCK = 128  # fixations read, encoded and written at a time; whole chunks of the cache


class _EarlierCache:
    """The sequence's features in the store, by frame id. Empty unless they are intact and from this encoder."""

    def __init__(self, store: Store, name: str, encoder_identity: str) -> None:
        self.rows: dict[int, int] = {}
        self.precisions: list[str] = []
        receipt = store.intact(FEATURES.name, name)
        if receipt is None:
            return
        summary = FeaturesSummary.model_validate(receipt.info)
        if summary.encoder == encoder_identity and not store.damaged_path(receipt):
            folder = store.features(name)
            ids: Any = zarr.open_array(folder / "frame_id", mode="r")[:]
            self.rows = {frame_id: row for row, frame_id in enumerate(ids.tolist()) if frame_id}
            self.precisions = summary.precisions
            self._global = Rows(folder / "global")
            self._patches = Rows(folder / "patches")

    def read(self, frame_id: int) -> tuple[Array, Array]:
        row = self.rows[frame_id]
        return self._global.read(row, 1), self._patches.read(row, 1)


def _frame_id(image: Array) -> int:
    return int.from_bytes(hashlib.sha1(image.data).digest()[:8])


def store_features(settings: Settings, scratch: Store, name: str, encoder_identity: str) -> FeaturesSummary:
    store = Store(settings.store)
    hardware = take_hardware(settings.compute)
    encoder = load_encoder(settings.features.encoder, hardware, encoder_identity)
    earlier = _EarlierCache(store, name, encoder_identity)
    frames = open_frames(store, name)
    images = frames["images"]
    frame_of_fixation = frames["fixation_frame"][:]
    count = len(frame_of_fixation)

    # A fixation with no frame keeps zeros; no window reads it.
    cache = create_cache(scratch.features(name), count, encoder.width)
    all_ids = np.zeros(count, np.uint64)
    all_globals = np.zeros((count, encoder.width), np.float16)
    precisions: set[str] = set()

    def fill(fixations: slice) -> int:
        """Returns how many frames had to be encoded."""
        wanted = frame_of_fixation[fixations]
        frame_rows = np.unique(wanted[wanted >= 0])
        pixels = images_at(images, frame_rows)
        ids = [_frame_id(image) for image in pixels]
        is_new = [frame_id not in earlier.rows for frame_id in ids]
        encoded = zip(*encoder(pixels[is_new]), strict=True) if any(is_new) else iter(())
        patches = np.zeros((len(wanted), PATCHES, encoder.width), np.float16)
        for frame_row, frame_id, new in zip(frame_rows, ids, is_new, strict=True):
            seeing = wanted == frame_row
            all_ids[fixations][seeing] = frame_id
            all_globals[fixations][seeing], patches[seeing] = next(encoded) if new else earlier.read(frame_id)
            precisions.update([encoder.precision] if new else earlier.precisions)
        cache["patches"][fixations] = patches
        advance(len(wanted))
        return sum(is_new)

    # While one thread has the encoder, the others read and write.
    threads = ThreadPoolExecutor(2 if hardware.device.type == "cpu" else 6)
    with progress(f"features of {name}", count, "fixations") as advance, threads:
        encoded_count = sum(threads.map(fill, chunks(count, _BLOCK)))
    cache["global"][:] = all_globals
    cache["frame_id"][:] = all_ids
    return FeaturesSummary(
        fixations=count,
        encoded=encoded_count,
        width=encoder.width,
        encoder=encoder_identity,
        precisions=sorted(precisions),
    )
