import pytest
import torch

from scanpath3d.model.networks.dropout import Dropout, dropout_generator
from scanpath3d.model.networks.network import Trainable
from scanpath3d.model.specs import NAMED
from scanpath3d.model.training.gradients import Gradients
from scanpath3d.pipeline.features.hardware import Hardware
from tests.helpers import SMALL_PAPER
from tests.model.helpers import SIZES, random_batch

FLOAT32 = Hardware(torch.device("cpu"), bfloat16=False)


def backward(network, batch, truth, step=0):
    with Gradients(network, FLOAT32, len(truth)) as gradients:
        return gradients.backward(batch, truth, [0, step])


@pytest.mark.parametrize("name", ["paper", "paper_image", "paper_context_0", "paper_causal", "lookahead"])
def test_pieces_give_the_gradient_of_the_whole_batch(name):
    options = {"history": 10} if name == "lookahead" else SMALL_PAPER | {"dropout": 0}
    network = NAMED[name].model_copy(update=options).build(SIZES)
    batch, truth = random_batch(21, network), torch.rand(21, 10, 4)
    results = []
    for piece in (8, None):
        network.piece = piece
        network.zero_grad()
        results.append([backward(network, batch, truth), *(parameter.grad for parameter in network.parameters())])
    torch.testing.assert_close(*results)


def test_each_piece_and_step_draws_its_own_dropout_and_a_step_repeats():
    class Probe(Trainable):
        piece = 1

        def __init__(self):
            super().__init__()
            self.weight, self.dropout = torch.nn.Parameter(torch.ones(4, 200)), Dropout(0.5)

        def loss(self, batch, truth):
            return self.dropout(self.weight[truth]).sum()

    def masks(step):
        backward(probe := Probe(), {}, torch.arange(4), step)
        return probe.weight.grad

    assert torch.equal(masks(0), masks(0)) and len(torch.cat([masks(0), masks(1)]).unique(dim=0)) == 8
    assert dropout_generator.get() is None
