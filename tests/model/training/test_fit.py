"""The training loop: each network learns, resumes, and shows its epochs."""

import numpy as np
import pandas as pd
import pytest
import torch

from scanpath3d.model.networks.spec import Sizes, WindowSpec
from scanpath3d.model.saved import load_model
from scanpath3d.model.specs import NAMED
from scanpath3d.model.training import checkpoint
from scanpath3d.model.training.gradients import Gradients
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import Hardware
from tests.helpers import SMALL_PAPER, TO_WINDOWS, build, gaze_table, overwrite, plan_of, write_settings
from tests.model.helpers import random_batch, train_here

CORNERS = np.array([[-0.6, -1.4, 2], [0.6, -1.4, 2], [0, -2, 2.5]])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """People who look at three things in turn. Only a forecaster that has learned the order can beat standing still."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "tables").mkdir()
    for seed in range(3):
        table = gaze_table(30, seed=seed)
        noise = np.random.default_rng(seed).normal(0, 0.003, (len(table), 3))
        table[["gaze_x", "gaze_y", "gaze_z"]] = CORNERS[np.arange(len(table)) // 4 % 3] + noise
        table.to_csv(folder / f"tables/person{seed}.csv", index=False)
    file = write_settings(folder, source={"kind": "table", "path": "tables"}, windows={"observed": 3, "future": 3})
    build(file, TO_WINDOWS)
    return file


def plan_for(study, name, **options):
    small = SMALL_PAPER if "paper_t" in name else {"history": 10, "more_thresholds": []}
    return plan_of(study, train={"models": [name], "variants": {name: small | options}})


@pytest.mark.parametrize(
    ("name", "options"),
    [("paper_trajectory_pose", {"epochs": 8, "batch": 16, "learning_rate": 1e-2}), ("lookahead", {"epochs": 2})],
)
def test_a_model_learns_the_order_in_which_things_are_looked_at(study, tmp_path, name, options):
    """The best constant forecast is 0.64 m off on average."""
    _, summary = train_here(plan_for(study, name, **options), name, tmp_path)
    assert summary.val_euc < 0.3


WINDOW_MODELS = [name for name, spec in NAMED.items() if isinstance(spec, WindowSpec)]
QUICK = ["paper", "tppgaze_3d", "lookahead"]


@pytest.mark.parametrize("name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in WINDOW_MODELS])
def test_each_network_learns_a_rule_that_holds_for_new_windows(name):
    """Gaze goes up or down. The frame tells which, or with no frame the past fixations do."""
    spec = NAMED[name]
    changes = {"paper": SMALL_PAPER | {"learning_rate": 5e-3}, "lookahead": {"history": 2}}
    spec = spec.model_copy(update=changes.get(spec.network))
    network = spec.build(Sizes(2, 2, 4))

    def examples(count):
        batch = random_batch(count, network)
        batch["normal"] *= 0  # a drawn forecast is then its component's mean
        batch["samples"] *= 0.1
        side = torch.rand(count, 1) < 0.5
        if spec.vision == "none":
            batch["fixations"][..., 1] = 4.0 * side - 2
        else:
            batch["patches"][..., 0] = 8.0 * side - 4
        truth = torch.full((count, 2, 4), 0.2) + 0.02 * torch.randn(count, 2, 4)
        truth[..., 1] += 0.6 * side
        if spec.space == "2d":
            batch["fixations"], truth = batch["fixations"][..., :3], truth[..., :3]
        return {key: batch[key] for key in network.inputs}, truth

    network.prepare([examples(64)[1]])
    optimizer = torch.optim.Adam(network.parameters())
    with Gradients(network, Hardware(torch.device("cpu"), bfloat16=False), 8) as gradients:
        for step in range(80):
            optimizer.param_groups[0]["lr"] = spec.learning_rate * min(step / 10, 1 - step / 80)
            gradients.backward(*examples(8), [step])
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()
    batch, truth = examples(64)
    miss = network.eval()(batch)["path"] - truth
    assert miss[..., 1].abs().mean() < 0.2  # without the rule, at least 0.3


def stopped_at(step, monkeypatch):
    """Interrupts training at that step. Returns the list of the steps that are taken."""
    taken = []

    def backward(self, batch, truth, key, real=Gradients.backward):
        if len(taken) == step:
            taken.append(None)
            raise KeyboardInterrupt
        taken.append(key)
        return real(self, batch, truth, key)

    monkeypatch.setattr(Gradients, "backward", backward)
    return taken


@pytest.mark.parametrize(("name", "damaged"), [("lookahead", False), *(("paper_trajectory", d) for d in (False, True))])
def test_a_stopped_training_ends_with_the_weights_of_an_unbroken_one(study, tmp_path, monkeypatch, name, damaged):
    plan = plan_for(study, name, epochs=2)
    monkeypatch.setattr("scanpath3d.model.networks.lookahead.network.Lookahead.batch_size", lambda *_: 64)
    unbroken = load_model(train_here(plan, name, tmp_path / "a")[0]).network.state_dict()

    monkeypatch.setattr(checkpoint, "CHECKPOINT_EVERY_S", 0)
    taken = stopped_at(6, monkeypatch)  # of 2 epochs with 4 steps
    with pytest.raises(KeyboardInterrupt):
        train_here(plan, name, tmp_path / "b")
    (file,) = plan.store.checkpoint("any").parent.iterdir()
    if damaged:
        overwrite(file, file.stat().st_size // 2, bytes(range(256)))
    resumed = load_model(train_here(plan, name, tmp_path / "b")[0]).network.state_dict()
    assert len(taken[7:]) == (8 if damaged else 2)
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)
    assert not file.exists()


def test_each_epoch_is_logged_and_plotted(study, tmp_path, caplog):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    plan = plan_for(study, "paper_trajectory", epochs=3)
    folder, _ = train_here(plan, "paper_trajectory", tmp_path)
    curve = pd.read_csv(folder / "curve.csv")
    for epoch, loss, error in curve.itertuples(index=False):
        assert f"seed 0: epoch {epoch} of 3, train_loss {loss:.3f}, val_euc {error:.3f}" in caplog.text
    events = EventAccumulator(str(plan.store.root / "tensorboard/paper_trajectory" / folder.name)).Reload()
    assert [event.value for event in events.Scalars("val_euc")] == pytest.approx(curve["val_euc"].tolist())


def test_a_training_that_diverges_says_what_to_lower(study, tmp_path):
    with pytest.raises(UserError, match=r"diverged in epoch 1\. Lower learning_rate"):
        train_here(plan_for(study, "paper_trajectory", learning_rate=1e30), "paper_trajectory", tmp_path)
