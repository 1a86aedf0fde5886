"""A model's outputs, as arrays by name. Nothing here loads torch."""

import numpy as np

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array


class NotFiniteError(UserError):
    """A forecast holds a NaN or an infinity."""


def require_finite(outputs: dict[str, Array]) -> None:
    """No command may return or write a forecast that is not finite."""
    for name, values in outputs.items():
        if not np.isfinite(values).all():
            raise NotFiniteError(
                f"The model gives a forecast whose `{name}` is not finite. Check that the input is in metres and "
                "seconds, or train the model again with a lower learning_rate."
            )


def joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
