"""Dropout for CPUs, where drawing the random numbers is most of its cost."""

from contextvars import ContextVar
from functools import lru_cache

import torch
from torch import Tensor, nn

dropout_generator = ContextVar[torch.Generator | None]("dropout_generator", default=None)  # a thread's own, if any

_OFFSETS = 2**22  # places in the table of masks at which one can start


def _mask(count: int, share: float, dtype: torch.dtype, generator: torch.Generator | None) -> Tensor:
    """`[count]`: 0 for a `share` of the elements, and 1 / (1 - share) for the rest. Each random number gives four."""
    words = torch.empty((count + 3) // 4, dtype=torch.int64)
    words.random_(-(2**63), None, generator=generator)
    kept = words.view(torch.int16)[:count] >= round(share * 2**16) - 2**15
    return kept.to(dtype).mul_(1 / (1 - share))


@lru_cache(maxsize=2)
def _table_of_masks(share: float) -> Tensor:
    return _mask(2 * _OFFSETS, share, torch.bfloat16, torch.Generator().manual_seed(0))


class Dropout(nn.Dropout):
    """In bfloat16, a mask is a stretch of one long table from a random start, and so takes a single draw."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0 or input.device.type != "cpu":
            return super().forward(input)
        count, generator = input.numel(), dropout_generator.get()
        if input.dtype == torch.bfloat16 and count <= _OFFSETS:
            start = int(torch.randint(_OFFSETS, (), generator=generator))
            mask = _table_of_masks(self.p)[start : start + count]
        else:
            mask = _mask(count, self.p, input.dtype, generator)
        return input * mask.view(input.shape)
