"""Swap left and right in a window, to train on both. Patches keep their features, and their rays change."""

from torch import Tensor

from scanpath3d.model.networks.network import Batch

_POINT = [0]  # the channels that change sign: x
_POSE = [0, 4, 5]  # x, qy and qz
_SIGNED = {
    "fixations": _POINT,
    "samples": _POINT,
    "up": _POINT,
    "patch_rays": _POINT,
    "poses": _POSE,
    "sample_poses": _POSE,
}


def _mirrored(values: Tensor, channels: list[int], flip: Tensor) -> Tensor:
    signs = values.new_ones(len(values), values.shape[-1])
    signs[:, channels] = 1 - 2 * flip[:, None].to(values.dtype)
    return values * (signs[:, None] if values.ndim == 3 else signs)


def mirror(batch: Batch, truth: Tensor, flip: Tensor) -> tuple[Batch, Tensor]:
    """Those windows where `flip` `[B]` is set."""
    changed = {name: _mirrored(batch[name], _SIGNED[name], flip) for name in batch.keys() & _SIGNED.keys()}
    return batch | changed, _mirrored(truth, _POINT, flip)
