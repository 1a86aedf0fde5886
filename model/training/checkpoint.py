"""The state of a training that is under way, kept so that it can be resumed."""

import pickle
import time
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from scanpath3d.pipeline.engine.files import replacing

CHECKPOINT_EVERY_S = 30.0


@dataclass
class Progress:
    step: int = 0
    loss_sum: float = 0.0  # over the steps of this epoch
    curve: list[dict[str, float]] = field(default_factory=list)  # a row per finished epoch
    best: dict[str, Tensor] = field(default_factory=dict)  # the state after the best of them

    @property
    def epochs_done(self) -> int:
        return int(self.curve[-1]["epoch"]) if self.curve else 0


class Checkpoint:
    def __init__(self, file: Path, network: torch.nn.Module, optimizers: list[torch.optim.Optimizer]) -> None:
        self._file = file
        self._network = network
        self._optimizers = optimizers
        self._saved_at = time.monotonic()

    def resume(self, device: torch.device) -> Progress:
        """Restore the network and the optimizers. With no checkpoint, or a damaged one, training starts anew."""
        try:
            with zipfile.ZipFile(self._file) as archive:
                if archive.testzip():  # torch writes checksums, but does not verify them
                    return Progress()
            saved = torch.load(self._file, map_location=device)
            optimizer_states = saved["optimizers"]
        except (OSError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile, pickle.UnpicklingError):
            return Progress()
        self._network.load_state_dict(saved["network"])
        for optimizer, state in zip(self._optimizers, optimizer_states, strict=True):
            optimizer.load_state_dict(state)
        return Progress(**saved["progress"])

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= CHECKPOINT_EVERY_S

    def save(self, progress: Progress) -> None:
        state = {
            "network": self._network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
            "progress": vars(progress),
        }
        with replacing(self._file) as scratch:
            torch.save(state, scratch)
        self._saved_at = time.monotonic()
