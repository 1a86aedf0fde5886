"""Forecast where a person wearing eye-tracking glasses will look next, in 3D.

Each public name is imported when it is first used, so that importing the package loads neither torch nor Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scanpath3d.assets.run import run
    from scanpath3d.evaluation.dataset import WindowDataset
    from scanpath3d.evaluation.metrics import score
    from scanpath3d.model.inference.live import LiveForecaster
    from scanpath3d.model.inference.predict import predict
    from scanpath3d.model.networks.network import Network
    from scanpath3d.pipeline.camera import Camera
    from scanpath3d.pipeline.fixations.find import find_fixations

__all__ = ["Camera", "LiveForecaster", "Network", "WindowDataset", "find_fixations", "predict", "run", "score"]

_MODULES = {
    "Camera": "pipeline.camera",
    "LiveForecaster": "model.inference.live",
    "Network": "model.networks.network",
    "WindowDataset": "evaluation.dataset",
    "find_fixations": "pipeline.fixations.find",
    "predict": "model.inference.predict",
    "run": "assets.run",
    "score": "evaluation.metrics",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
