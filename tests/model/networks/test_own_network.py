"""The user's own network, as docs/your-network.md shows it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scanpath3d
from scanpath3d.assets.cli import main
from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.networks.class_spec import ClassSpec
from scanpath3d.model.saved import load_model
from scanpath3d.model.specs import NAMED, chosen_specs
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.settings import load_settings
from tests.helpers import NAMES, plan_of, table_study, write_tables
from tests.model.helpers import SIZES, train_here, untrained
from tests.test_docs import blocks

PAGE = blocks("docs/your-network.md")
DRIFT = PAGE[0][1]


def spec_of(folder, code=DRIFT, **options):
    (folder / "drift.py").write_text(code)
    train = {"models": ["mine"], "variants": {"mine": {"network": f"{folder}/drift.py:Drift"} | options}}
    return chosen_specs(load_settings(None, {"train": train}), has_video=True)["mine"]


@pytest.mark.slow
def test_the_page_trains_reports_forecasts_and_exports(tmp_path, monkeypatch):
    """On short tables in place of the café data, and without `lookahead`."""
    import onnxruntime

    monkeypatch.chdir(tmp_path)
    write_tables(tmp_path / "cafe", 3, seconds=12)
    names = {}
    for language, code in PAGE:
        if named := re.match(r"# (\w+\.\w+)\n", code):
            code = code.replace('kind = "cafe"', 'kind = "table"').replace(', "lookahead"', "")
            Path(named[1]).write_text(re.sub("split = .*", "compute = { workers = 1, threads = 1 }", code))
        elif language == "sh":
            assert main(code.split()[1:]) == 0
        else:
            exec(code, names)

    assert set(pd.read_parquet("data/cafe/predictions/drift.parquet")["seed"]) == {0, 1, 2}
    assert "drift_wide" in Path("data/cafe/report/index.html").read_text()
    assert load_model("data/cafe/models/drift_wide", "drift.py").network.layers[0].out_features == 512

    expected = scanpath3d.predict("data/cafe/models/drift", "cafe/person0.csv", network="drift.py").forecasts
    rows = pd.read_csv("cafe/person0.csv").to_numpy()
    pushed = [names["live"].push(round(row[0] * 1e9), row[1:8], row[8:]) for row in rows]
    paths = np.concatenate([forecast.path[:, :3] for forecast in pushed if forecast])
    np.testing.assert_allclose(paths, expected[WORLD], atol=1e-3)

    network = load_model("data/cafe/models/drift", "drift.py").network
    batch = network.example_batch(1)
    (path,) = onnxruntime.InferenceSession("drift.onnx").run(None, {key: value.numpy() for key, value in batch.items()})
    np.testing.assert_allclose(path, network(batch)["path"].detach(), atol=1e-5)


def test_an_edit_trains_again_and_a_touch_does_not(tmp_path):
    file = table_study(tmp_path, train={"models": ["mine"], "variants": {"mine": {"network": "drift.py:Drift"}}})

    def run_with(code):
        (tmp_path / "drift.py").write_text(code)
        return plan_of(file).runs("mine")[0].name

    assert run_with(DRIFT) == run_with(DRIFT) != run_with(DRIFT.replace("GELU", "ReLU"))


def test_a_model_folder_runs_no_code_until_the_file_is_named(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    untrained(tmp_path, spec_of(tmp_path))
    assert str(tmp_path).encode() not in (tmp_path / "weights.safetensors").read_bytes()
    Path("drift.py").write_text(DRIFT + "open('ran', 'w').close()")
    with pytest.raises(UserError, match=r"drift\.py:Drift.*--network"):
        scanpath3d.LiveForecaster(tmp_path)
    assert not Path("ran").exists()
    load_model(tmp_path, "drift.py")
    assert Path("ran").exists() and "not the code that this model was trained with" in caplog.text

    Path("drift.py").write_text(DRIFT.replace("width=128", "width=8"))
    with pytest.raises(UserError, match="do not fit"):
        load_model(tmp_path, "drift.py:Drift")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import torch\n", "import torch as\n", r"drift\.py, line 2: invalid syntax"),
        ("import torch\n", "import absent\n", r"drift\.py, line 2: ModuleNotFoundError"),
        ("class Drift", "class Other", "defines no Drift"),
        ("scanpath3d.Network", "nn.Module", "not a subclass of scanpath3d.Network"),
        ("width=128", "depth=2", "unexpected keyword argument 'width'"),
        ('"poses")', '"pose")', "must be a tuple of names"),
        ('"poses")', '"poses", "samples")', "samples = 6"),
        ('"poses")', '"poses", "patches")', 'vision = "image"'),
        ('{"path": torch.cat([points, durations], dim=2)}', "points", "must return a dictionary"),
        ("torch.cat([points, durations], dim=2)", "points", r"must return \{'path': \[2, 10, 4\]\}"),
    ],
)
def test_a_mistake_is_named_before_any_training(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        spec_of(tmp_path, DRIFT.replace(old, new), width=8).build(SIZES)


def test_a_missing_file_is_named_at_the_start(tmp_path):
    file = table_study(tmp_path, train={"models": ["mine"], "variants": {"mine": {"network": "gone.py:Drift"}}})
    with pytest.raises(UserError, match=r"gone\.py cannot be read"):
        plan_of(file).check()


def test_a_new_network_of_the_package_is_one_module_and_one_line(tmp_path, monkeypatch):
    (tmp_path / "drift.py").write_text(DRIFT)
    monkeypatch.setattr("scanpath3d.model.networks.__path__", [*scanpath3d.model.networks.__path__, str(tmp_path)])
    monkeypatch.setitem(NAMED, "drift", ClassSpec(network="drift:Drift"))
    train = {"models": ["drift"], "variants": {"drift": {"width": 8}}}
    untrained(tmp_path, chosen_specs(load_settings(None, {"train": train}), has_video=False)["drift"])
    assert load_model(tmp_path).network.layers[0].out_features == 8


EVERY_INPUT = """
import scanpath3d, torch

class Everything(scanpath3d.Network):
    past_fixations, samples = 20, 3

    def __init__(self, sizes):
        super().__init__(sizes)
        self.inputs = tuple(self.input_shapes())
        self.layer = torch.nn.Linear(len(self.inputs), sizes.future * 4)

    def forward(self, batch):
        assert {name: batch[name].shape[1:] for name in self.inputs} == self.input_shapes()
        means = torch.stack([batch[name].float().flatten(1).mean(1) for name in self.inputs], 1)
        path = self.layer(means).unflatten(1, (-1, 4))
        return {"path": path, "radii": path[..., :3].exp()}
"""


def test_every_input_arrives_in_its_stated_shape(paper_run, adt, tmp_path):
    (tmp_path / "all.py").write_text(EVERY_INPUT)
    variant = {"network": f"{tmp_path}/all.py:Everything", "vision": "image"}
    folder, _ = train_here(plan_of(paper_run, train={"models": ["all"], "variants": {"all": variant}}), "all", tmp_path)
    forecasts = scanpath3d.predict(folder, adt / NAMES[0], network=tmp_path / "all.py").forecasts
    assert (forecasts["radius_x"] > 0).all()
