import numpy as np
import pytest
import torch

from scanpath3d.model.networks.lookahead.loss import mirror
from scanpath3d.model.networks.lookahead.network import Lookahead
from scanpath3d.model.networks.lookahead.spec import LookaheadSpec
from scanpath3d.model.networks.network import Dropout, Sizes, Trainable, dropout_generator
from scanpath3d.model.networks.paper.network import PaperNetwork
from scanpath3d.model.networks.paper.spec import PaperSpec
from scanpath3d.model.networks.tppgaze.network import Mixture, TppGaze
from scanpath3d.model.networks.tppgaze.spec import TppGazeSpec
from scanpath3d.model.networks.tppgaze_released import TransformerHistory, load_released
from scanpath3d.model.specs import NAMED
from scanpath3d.model.training.gradients import backward
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.geometry import pose_of, rotation
from tests.helpers import SMALL_PAPER
from tests.released_tppgaze import released_state

SIZES = Sizes(10, 10, 8)
SHAPES = {
    "fixations": (10, 4),
    "poses": (10, 7),
    "globals": (9, 8),
    "patches": (256, 8),
    "uniform": (10, 2),
    "normal": (10, 4),
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random_batch(count=3):
    return {name: torch.rand(count, *shape) for name, shape in SHAPES.items()}


def differs(a, b):
    return not torch.allclose(a, b, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "used"),
    [
        ("paper", {"poses", "globals", "patches"}),
        ("paper_trajectory", set()),
        ("paper_trajectory_pose", {"poses"}),
        ("paper_image", {"patches"}),
        ("paper_image_pose", {"patches", "poses"}),
        ("paper_video", {"patches", "globals"}),
    ],
)
def test_each_ablation_reads_its_inputs_and_no_others(name, used):
    network, batch, other = PaperNetwork(NAMED[name], SIZES).eval(), random_batch(), random_batch()
    path = network(batch)["path"]
    assert path.shape == (3, 10, 4)
    assert {key for key in batch if differs(network(batch | {key: other[key]})["path"], path)} == {"fixations", *used}


@pytest.mark.parametrize("count", [0, 1, 3, 5])
def test_a_short_context_reads_only_the_last_fixations(count):
    network, batch = PaperNetwork(NAMED[f"paper_context_{count}"], SIZES).eval(), random_batch(1)
    batch["fixations"].requires_grad_()
    network(batch)["path"].sum().backward()
    assert batch["fixations"].grad[0].any(dim=1).tolist() == [False] * (10 - count) + [True] * count


@pytest.mark.parametrize("vision", ["none", "image"])
@pytest.mark.parametrize("attention", ["causal", "partial_causal", "bidirectional"])
def test_attention_masks(attention, vision):
    spec = PaperSpec(attention=attention, vision=vision, pose=False, width=16, heads=2)
    network, memory = PaperNetwork(spec, Sizes(3, 2, 8)).eval(), torch.rand(1, 4, 16) if vision == "image" else None
    past = torch.rand(1, 3, 16, requires_grad=True)
    tokens, reads = network.decode(past, memory)[0], []
    for token in tokens:
        to_past, to_queries = torch.autograd.grad(token.square().sum(), [past, network.queries], retain_graph=True)
        reads.append("".join("x" if row.any() else "." for row in [*to_past[0], *to_queries]))
    expected = {
        "causal": ["x....", "xx...", "xxx..", "xxxx.", "xxxxx"],
        "partial_causal": ["xxx..", "xxx..", "xxx..", "xxxx.", "xxxxx"],
        "bidirectional": ["xxxxx"] * 5,
    }
    assert reads == expected[attention]
    with torch.no_grad():  # torch takes another code path when no gradient is wanted
        assert not differs(network.decode(past, memory)[0], tokens)


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-5), (True, 0.03)])
def test_a_layer_and_its_gradient_agree_with_the_stock_layer(bfloat16, tolerance):
    network = PaperNetwork(PaperSpec(attention="partial_causal", width=16, heads=2, dropout=0), Sizes(3, 2, 8))
    ours, stock = (
        network.decoder[0],
        torch.nn.TransformerDecoderLayer(16, 2, 1024, 0, batch_first=True, norm_first=True),
    )
    torch.nn.init.normal_(ours.multihead_attn.in_proj_bias)
    stock.load_state_dict(ours.state_dict())
    tokens, memory = torch.randn(2, 5, 16), torch.randn(2, 7, 16, requires_grad=True)
    with Hardware(torch.device("cpu"), bfloat16).autocast():
        found = ours(tokens, memory, network.mask)
    results = [(y, *torch.autograd.grad(y.mean(1).sum(), memory)) for y in (found, stock(tokens, memory, network.mask))]
    torch.testing.assert_close(*results, atol=tolerance, rtol=0)


def test_dropout_drops_its_share_and_keeps_the_mean():
    kept = Dropout(0.1)(torch.ones(1001, 999))
    assert (kept == 0).float().mean() == pytest.approx(0.1, abs=0.002)
    assert kept.mean() == pytest.approx(1, abs=0.003)
    assert (kept.flatten()[:-3].view(-1, 4) == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.004)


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


def test_mirroring_a_pose_mirrors_what_it_sees():
    from scipy.spatial.transform import Rotation

    poses = pose_of(np.ones((5, 3)), Rotation.random(5, rng=0))
    flipped = mirror({"poses": torch.tensor(poses)[None]}, torch.tensor([True]))["poses"][0].numpy()
    flip = np.diag([-1, 1, 1])
    np.testing.assert_allclose(rotation(flipped).as_matrix(), flip @ rotation(poses).as_matrix() @ flip, atol=1e-12)
    assert flipped[0, :3].tolist() == [-1, 1, 1]


def test_regions_cover_their_share_of_new_windows():
    network, random = Lookahead(LookaheadSpec(vision="none", coverage=0.8), Sizes(10, 3)), np.random.default_rng(0)
    misses = random.standard_t(3, (2, 4000, 3, 4)) * np.array([1, 2, 5])[:, None]
    network.calibrate({"path": np.zeros((4000, 3, 4)), "radii": np.ones((4000, 3, 3))}, misses[0])
    inside = np.linalg.norm(misses[1, ..., :3] / network.region_scale.numpy(), axis=2) <= 1
    assert inside.mean(axis=0) == pytest.approx([0.8] * 3, abs=0.03)


@pytest.mark.parametrize("name", ["paper", "paper_image", "paper_context_0", "paper_causal"])
def test_pieces_on_several_cores_give_the_gradient_of_the_whole_batch(name):
    spec, batch, truth = (
        NAMED[name].model_copy(update=SMALL_PAPER | {"dropout": 0}),
        random_batch(21),
        torch.rand(21, 10, 4),
    )
    network = PaperNetwork(spec, SIZES)
    loss = backward(network, batch, truth, Hardware(torch.device("cpu"), False), [0])
    whole = network.loss(batch, truth)
    torch.testing.assert_close(loss, whole.detach())
    expected = torch.autograd.grad(whole, list(network.parameters()))
    torch.testing.assert_close([parameter.grad for parameter in network.parameters()], list(expected))


def test_each_piece_and_step_draws_its_own_dropout_and_a_step_repeats():
    class Probe(Trainable):
        piece = 1

        def __init__(self):
            super().__init__()
            self.weight, self.dropout = torch.nn.Parameter(torch.ones(4, 200)), Dropout(0.5)

        def loss(self, batch, truth):
            return self.dropout(self.weight[truth]).sum()

    def masks(step):
        backward(probe := Probe(), {}, torch.arange(4), Hardware(torch.device("cpu"), False), [0, step])
        return probe.weight.grad

    assert torch.equal(masks(0), masks(0)) and len(torch.cat([masks(0), masks(1)]).unique(dim=0)) == 8
    assert dropout_generator.get() is None
