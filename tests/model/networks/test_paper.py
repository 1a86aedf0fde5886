import pytest
import torch

from scanpath3d.model.networks.paper.network import PaperNetwork
from scanpath3d.model.networks.paper.spec import PaperSpec
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.model.specs import NAMED
from scanpath3d.pipeline.features.hardware import Hardware
from tests.model.helpers import SIZES, differs, random_batch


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
