"""One colour for each method. Black and white are kept for the true and the observed fixations."""

import colorsys
from collections.abc import Iterator, Sequence
from itertools import count

from matplotlib.colors import to_hex

_STRONG = ["#0072b2", "#e69f00", "#d6247c", "#009e73", "#7b3fe4", "#d55e00", "#56b4e9", "#8fbf00"]
_MUTED = ["#8c6d46", "#a3a35c", "#6fa3a8", "#808080", "#c49c94", "#545f73", "#b08fb8", "#8fa88a"]
_GOLDEN_TURN = 0.381966  # each next hue falls in the widest gap between the earlier ones


def _strong_colours() -> Iterator[str]:
    yield from _STRONG
    for number in count():
        lightness = 0.62 if number % 2 else 0.3
        yield to_hex(colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, lightness, 0.85))


def method_colours(models: Sequence[str], baselines: Sequence[str]) -> dict[str, str]:
    """Models are strong, and baselines are muted."""
    return dict(zip(baselines, _MUTED, strict=True)) | dict(zip(models, _strong_colours(), strict=False))
