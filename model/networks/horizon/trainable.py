"""The network with its recipe for the training loop."""

import torch
from torch import Tensor

from scanpath3d.model.networks.horizon.loss import loss
from scanpath3d.model.networks.horizon.muon import Muon
from scanpath3d.model.networks.horizon.network import HorizonNetwork
from scanpath3d.model.networks.network import Batch, Trainable
from scanpath3d.model.networks.spec import Spec
from scanpath3d.pipeline.features.hardware import Hardware

_WARM_UP = 0.01  # of the steps
_MUON_RATE = 3.5  # times the learning rate


class TrainableHorizon(HorizonNetwork, Trainable):
    max_gradient_norm = 1.0
    takes_bfloat16 = True
    validates_first_weights = True  # so training on from a good model cannot make it worse on validation

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        return loss(self, batch["history"], truth, batch["known"])

    def rate(self, progress: float) -> float:
        return min(0.02 + progress / _WARM_UP, 1 - progress)

    def optimizers(self, spec: Spec, hardware: Hardware) -> list[torch.optim.Optimizer]:
        """Muon for the matrices of the MLP's body, and AdamW for the rest."""
        matrices: list[torch.nn.Parameter] = []
        others: list[torch.nn.Parameter] = []
        for name, weight in self.layers.named_parameters():
            if name.startswith(("motion", "block")) and weight.ndim == 2:
                matrices.append(weight)
            else:
                others.append(weight)
        dtype = torch.bfloat16 if hardware.bfloat16 else torch.float32
        return [
            torch.optim.AdamW(others, spec.learning_rate, weight_decay=spec.weight_decay, fused=True),
            Muon(matrices, _MUON_RATE * spec.learning_rate, spec.weight_decay, dtype),
        ]
