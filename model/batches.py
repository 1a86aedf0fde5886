"""Turn windows into a network's inputs. Training, batch forecasts and live forecasts all come through here."""

import gc
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np
import torch
import zarr
from torch import Tensor

from scanpath3d.model.networks.network import Batch
from scanpath3d.model.saved import Model
from scanpath3d.pipeline.camera import GRID, Camera
from scanpath3d.pipeline.features.cache import PATCHES, Rows
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.tracks import Tracks

_GPU_SHARE = 0.7  # of the free memory that features may take; training needs the rest


class ImageFeatures(Protocol):
    """float16 features of fixations, by their index in a `Tracks`."""

    def globals(self, index: Array) -> Tensor:
        """`[batch, n]` -> `[batch, n, width]`"""

    def patches(self, index: Array) -> Tensor:
        """`[batch]` -> `[batch, 256, width]`"""


def _free_gpu_bytes(device: torch.device) -> int:
    """The driver counts what torch has cached as used, so that is handed back first. A reused worker has much of it."""
    gc.collect()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


class CachedFeatures:
    """Reads the store's Zarr cache as it is asked, or once into a GPU's memory where it fits."""

    def __init__(self, store: Store, names: Sequence[str], tracks: Tracks, device: torch.device | None = None) -> None:
        self._tracks = tracks
        self._folders = [store.features(name) for name in names]
        self._globals = [Rows(folder / "global") for folder in self._folders]
        self._patches = [Rows(folder / "patches") for folder in self._folders]
        self.width = self._globals[0].shape[1]
        self._held_globals: Tensor | None = None
        self._held_patches: Tensor | None = None
        size = len(tracks.track) * (PATCHES + 1) * self.width * torch.half.itemsize
        if device and device.type == "cuda" and size < _GPU_SHARE * _free_gpu_bytes(device):
            self.hold(device)

    def _read_all(self, arrays: list[Rows], device: torch.device) -> Tensor:
        held = torch.empty((len(self._tracks.track), *arrays[0].shape[1:]), dtype=torch.half, device=device)
        for start, rows in zip(self._tracks.starts[:, 0], arrays, strict=True):
            count = rows.shape[0]
            held[start : start + count] = torch.from_numpy(rows.read(0, count))
        return held

    def hold(self, device: torch.device) -> None:
        self._held_globals = self._read_all(self._globals, device)
        self._held_patches = self._read_all(self._patches, device)

    def have_frame(self) -> Array:
        """`[fixations]` bool."""
        ids = [np.asarray(zarr.open_array(folder / "frame_id", mode="r")[:]) for folder in self._folders]
        return np.concatenate(ids).astype(bool)

    def _read(self, arrays: list[Rows], first: Array, count: int) -> Tensor:
        """`[batch, count, ...]`: the rows from each of `first` `[batch]` on."""
        out = np.empty((len(first), count, *arrays[0].shape[1:]), np.float16)
        for row, (index, track) in enumerate(zip(first, self._tracks.track[first], strict=True)):
            arrays[track].read_into(out[row], index - self._tracks.starts[track, 0])
        return torch.from_numpy(out)

    def globals(self, index: Array) -> Tensor:
        if self._held_globals is not None:
            return self._held_globals[torch.from_numpy(index)]
        return self._read(self._globals, index[:, 0], index.shape[1])  # each row is a run of fixations

    def patches(self, index: Array) -> Tensor:
        if self._held_patches is not None:
            return self._held_patches[torch.from_numpy(index)]
        return self._read(self._patches, index, 1)[:, 0]


@lru_cache(maxsize=1024)
def _patch_rays(camera: Camera) -> Array:
    return camera.grid_rays(GRID)


def _tensor(values: Array) -> Tensor:
    return torch.from_numpy(values if values.dtype == bool else values.astype(np.float32))


def _noise(seed: int, times_ns: Array, future: int) -> dict[str, Array]:
    """Seeded by each window's time, so that its forecast is the same in any batch."""
    randoms = [np.random.default_rng([seed, abs(time_ns)]) for time_ns in times_ns.tolist()]
    uniform = np.stack([random.random((future, 2)) for random in randoms])
    normal = np.stack([random.normal(size=(future, 4)) for random in randoms])
    return {"uniform": uniform, "normal": normal}


def make_batch(
    model: Model, tracks: Tracks, last: Array, features: ImageFeatures | None, lags: Array | None = None
) -> Batch:
    """The inputs for windows whose last observed fixations are `last` `[batch]`. Image features stay float16."""
    network, sizes = model.network, model.metadata.sizes
    arrays = tracks.observe(last, network.lags if lags is None else lags, network.samples)
    if model.metadata.spec.space == "2d":
        in_image, _ = tracks.to_image(last, arrays["fixations"])
        arrays["fixations"] = in_image.clip([0, 0, 0], [1, 1, np.inf])
    if "patch_rays" in network.inputs:
        arrays["patch_rays"] = np.stack([_patch_rays(tracks.cameras[track]) for track in tracks.track[last]])
    if "uniform" in network.inputs or "normal" in network.inputs:
        arrays |= _noise(model.metadata.seed, tracks.last_ns[last], sizes.future)
    batch = {name: _tensor(arrays[name]) for name in network.inputs if name in arrays}
    if features and "globals" in network.inputs:
        batch["globals"] = features.globals(last[:, None] - np.arange(1, sizes.observed)[::-1])
    if features and "patches" in network.inputs:
        batch["patches"] = features.patches(last)
    return batch


def make_truth(model: Model, tracks: Tracks, last: Array) -> Tensor:
    """What the network should give as `path`."""
    truth = tracks.future(last, model.metadata.sizes.future)
    if model.metadata.spec.space == "2d":
        truth, _ = tracks.to_image(last, truth)
    return _tensor(truth)


def _converted(features: Tensor, dtype: torch.dtype) -> Tensor:
    if features.is_cpu and dtype == torch.bfloat16:
        features = features.float()  # by way of float32, both steps are vectorised
    return features.to(dtype)


def to_device(batch: Batch, device: torch.device, features: torch.dtype = torch.float32) -> Batch:
    """Image features, which come as float16, take the type `features`."""
    moved = {name: values.to(device) for name, values in batch.items()}
    return {
        name: _converted(values, features) if values.dtype == torch.half else values for name, values in moved.items()
    }
