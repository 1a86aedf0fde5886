"""Attention, in the form that is fastest on a CPU with bfloat16 instructions."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None) -> Tensor:
    """Multi-head attention: `[n, queries, width]` and twice `[n, keys, width]` -> `[n, queries, width]`.

    `mask` `[queries, keys]` is added to the scores.
    """
    query, key, value = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (query, key, value))
    if query.device.type == "cpu" and torch.is_autocast_enabled("cpu"):  # where the fused kernel is slower
        query, key, value = (x.bfloat16().contiguous() for x in (query, key, value))
        scores = (query * query.shape[3] ** -0.5) @ key.mT
        if mask is not None:
            scores = scores + mask
        mixed: Tensor = scores.softmax(dim=3) @ value
    else:
        mixed = scaled_dot_product_attention(query, key, value, mask)
    return mixed.transpose(1, 2).flatten(2)
