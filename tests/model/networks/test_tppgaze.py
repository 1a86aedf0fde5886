import pytest
import torch

from scanpath3d.model.networks.tppgaze.network import Mixture, TppGaze
from scanpath3d.model.networks.tppgaze.released import TransformerHistory, load_released
from scanpath3d.model.networks.tppgaze.spec import TppGazeSpec
from scanpath3d.pipeline.errors import UserError
from tests.model.helpers import SIZES, random_batch
from tests.released_tppgaze import released_state


def test_tppgaze_never_sees_its_target_and_batch_items_do_not_mix():
    network, batch, truth = TppGaze(TppGazeSpec(), SIZES).eval(), random_batch(), torch.rand(3, 10, 4)
    changed = truth.clone()
    changed[0, 4] += 1
    moved = (network.states(batch, changed) - network.states(batch, truth)).abs().amax(dim=2) > 0
    assert moved.tolist() == [[False] * 5 + [True] * 5, [False] * 10, [False] * 10]
    alone = network({name: values[1:2] for name, values in batch.items()})["path"]
    torch.testing.assert_close(alone, network(batch)["path"][1:2], atol=1e-4, rtol=1e-4)


def test_the_mixture_agrees_with_torch_distributions():
    from torch import distributions as d

    mixture, state = Mixture(4, 3), torch.randn(1, 512)
    means, log_scales, logits = mixture(state).split([12, 12, 4], dim=1)
    parts = d.Independent(d.Normal(means.view(4, 3), log_scales.view(4, 3).exp()), 1)
    reference, value = d.MixtureSameFamily(d.Categorical(logits=logits[0]), parts), torch.rand(1, 3)
    torch.testing.assert_close(mixture.log_density(state, value), reference.log_prob(value))
    draws = mixture.draw(state.expand(20_000, -1), torch.rand(20_000, 1), torch.randn(20_000, 3))
    torch.testing.assert_close(draws.mean(0), reference.mean, atol=0.06, rtol=0)


@pytest.mark.parametrize(("history", "trainable"), [("transformer", 3_881_784), ("rnn", 330_294)])
def test_released_checkpoints_load(tmp_path, history, trainable):
    state = released_state(history)
    learned = [
        tensor
        for key, tensor in state.items()
        if "backbone" not in key and "running" not in key and "tracked" not in key
    ]
    assert sum(tensor.numel() for tensor in learned) == trainable
    torch.save(state, tmp_path / "model.pth")
    network, _ = load_released(tmp_path / "model.pth", 10, 10, torch.device("cpu"))
    assert torch.equal(network.position.weight, state["marks_dist.linear.weight"])
    assert isinstance(network.history, TransformerHistory) == (history == "transformer")
    events = torch.rand(3, 10, 3)
    torch.testing.assert_close(network.history(events)[1:2], network.history(events[1:2]), atol=1e-5, rtol=1e-4)

    del state["metadata.fc1.bias"]
    torch.save(state, tmp_path / "model.pth")
    with pytest.raises(UserError, match="not a released TPP-Gaze checkpoint"):
        load_released(tmp_path / "model.pth", 10, 10, torch.device("cpu"))
