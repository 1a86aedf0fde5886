"""The stages together: what is redone, what is refused, and what survives."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import zarr

from scanpath3d.assets import materialize
from scanpath3d.assets.cli import main
from scanpath3d.assets.run import run
from scanpath3d.evaluation.chain import STAGES
from scanpath3d.model.batches import CachedFeatures
from scanpath3d.model.saved import load_model
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features import hardware
from scanpath3d.pipeline.features.cache import Rows
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.simulator.vrs import write_vrs
from scanpath3d.pipeline.settings import Compute, load_settings
from scanpath3d.pipeline.windows.load import load_split
from scanpath3d.pipeline.windows.stage import windows_summary
from tests.helpers import (
    ASSETS,
    NAMES,
    ROOT,
    SMALL_PAPER,
    TO_WINDOWS,
    build,
    gaze_table,
    plan_of,
    stamps,
    write_settings,
    write_tables,
)


@pytest.fixture
def copied(paper_run, tmp_path):
    """The finished run, moved elsewhere, to change."""
    return Path(shutil.copytree(paper_run.parent, tmp_path / "copy")) / paper_run.name


def test_a_second_run_recomputes_nothing(copied, capsys):
    before = stamps(copied.parent)
    run(copied)
    assert stamps(copied.parent) == before
    assert "Simulated data. These are not ADT results" in capsys.readouterr().out


def test_a_new_threshold_redoes_only_what_follows_and_reuses_images(copied):
    changes = {"fixations": {"mean_duration_s": 0.1}, "train": {"models": ["lookahead"]}}
    weights = {path: path.read_bytes() for path in copied.parent.glob("store/models/lookahead/runs/*/*.safetensors")}
    assert list(build(copied, **changes).values()) == [0, 0, 4, 1, 4, 4, 1, 6, 1]
    plan = plan_of(copied, **changes)
    for step, work, kept in (("frames", "decoded", "frames"), ("features", "encoded", "fixations")):
        infos = pd.DataFrame(map(dict, plan.summaries(STAGES[step].step).values())).sum(numeric_only=True)
        assert infos[work] < 0.2 * infos[kept]
    assert all(path.read_bytes() == content for path, content in weights.items()) and weights
    assert set(pd.read_parquet(plan.store.report() / "metrics.parquet")["method"]) == set(plan.methods)
    training_sets = [pd.read_parquet(plan.store.fixations(n)) for n in NAMES if plan.selection.splits[n] == "train"]
    assert pd.concat(training_sets)["duration_s"].mean() == pytest.approx(0.1, rel=0.02)

    reused = zarr.open(plan.store.features(NAMES[0]), mode="r")["patches"][:]
    shutil.rmtree(plan.store.features(NAMES[0]))
    build(copied, ["features"], **changes)
    np.testing.assert_allclose(zarr.open(plan.store.features(NAMES[0]), mode="r")["patches"][:], reused, atol=2e-3)


@pytest.mark.slow
def test_a_recording_added_during_a_run_waits_for_the_next(tmp_path, monkeypatch):
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables", 3, seconds=8), train={"models": []})
    late = tmp_path / "tables/late.csv"
    monkeypatch.setattr(materialize, "listed", lambda _: str(late.exists() or gaze_table(8, seed=9).to_csv(late)))
    for count in (3, 4):
        run(file)
        assert sum(map(len, json.loads((tmp_path / "store/report/record.json").read_text())["split"].values())) == count


@pytest.mark.slow
def test_the_encoder_s_precision_is_recorded_and_forecasts_follow_it(copied, monkeypatch):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: False)
    for precision in ("float32", "int8"):
        build(copied, compute={"precision": precision}, train={"models": ["lookahead"]})
        assert json.loads((copied.parent / "store/report/record.json").read_text())["feature_precisions"] == [precision]
        metadata = load_model(copied.parent / "store/models/lookahead").metadata
        assert metadata.hardware(Compute(device="cpu")).int8 == (precision == "int8")
        assert metadata.hardware(Compute(device="cpu", precision="int8")).int8
    pending = plan_of(copied, compute={"precision": "int8"}, train={"models": ["lookahead_gaze"]}).pending(
        STAGES["models"].step
    )
    assert not pending  # it reads no features, so int8 is nothing to it


def test_adding_a_variant_trains_it_alone(copied):
    train = {
        "models": ["paper", "mine"],
        "variants": {"mine": SMALL_PAPER | {"base": "paper_trajectory", "context": 2}},
    }
    computed = build(copied, ASSETS[:-1], train=train)
    assert {asset: count for asset, count in computed.items() if count} == {"models": 1, "predictions": 1}


@pytest.mark.parametrize("pattern", ["gaze_points/*", "frames/*/images/c/0/0/0/0", "features/*/patches/c.1.0.0"])
def test_a_cut_output_is_noticed_and_rebuilt(copied, pattern, capsys):
    file = min((copied.parent / "store").glob(pattern))
    content = file.read_bytes()
    file.write_bytes(content[:100])
    reader = "models" if "frames" not in pattern else "features"
    with pytest.raises(UserError, match=rf"{file} is damaged\. Run: scanpath3d run .*toml --select '\*{reader}'"):
        build(copied, [reader])
    assert main(["status", str(copied)]) == 0 and "a run rebuilds it" in capsys.readouterr().out
    assert sum(build(copied).values()) == 1
    assert file.read_bytes() == content


def test_a_missing_chunk_is_never_zeros(copied):
    cache = copied.parent / f"store/features/{NAMES[0]}.zarr"
    np.testing.assert_array_equal(Rows(cache / "patches").read(5, 13), zarr.open(cache, mode="r")["patches"][5:18])
    (cache / "patches/c.1.0.0").unlink()
    assert np.isnan(zarr.open(cache, mode="r")["patches"][9]).all()
    with pytest.raises(UserError, match="missing or cut short"):
        Rows(cache / "patches").read(5, 13)


def test_features_held_in_memory_are_those_on_disk(paper_run):
    plan = plan_of(paper_run)
    windows = load_split(plan, "test")
    lazy, held = (CachedFeatures(plan.store, windows.names, windows.tracks) for _ in range(2))
    held.hold(torch.device("cpu"))
    past = windows.last[:, None] - np.arange(3)[::-1]
    assert torch.equal(lazy.patches(windows.last), held.patches(windows.last))
    assert torch.equal(lazy.globals(past), held.globals(past))


def test_windows_that_observe_a_video_gap_are_left_out_and_counted(sequence, tmp_path):
    file = write_settings(tmp_path, source={"path": sequence.parent})
    build(file, TO_WINDOWS)
    before, video = pd.read_parquet(tmp_path / "store/windows.parquet"), Video(sequence / "video.vrs")
    frames = [
        (int(time), bytes(video._raw[i].image_blocks[0])) for i, time in enumerate(video.times_ns) if not 15 < i < 20
    ]
    write_vrs(sequence / "video.vrs", 704, 5, frames)
    build(file, TO_WINDOWS)
    after, plan = pd.read_parquet(tmp_path / "store/windows.parquet"), plan_of(file)
    assert windows_summary(plan).without_frames == len(before) - len(after) >= 10
    last_ns = pd.read_parquet(plan.store.fixations(sequence.name))["last_ns"].to_numpy()
    observed = last_ns[after["first_fixation"].to_numpy()[:, None] + np.arange(10)]
    assert not ((observed > frames[15][0] + 0.25e9) & (observed < frames[16][0] - 3e6)).any()


def test_one_bad_sequence_fails_the_step_after_the_others_finish(tmp_path, capsys):
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables", 6), train={"models": []})
    (tmp_path / "tables/person1.csv").write_text("nonsense")
    assert main(["run", str(file)]) == 1
    assert "person1: " in capsys.readouterr().err
    plan = plan_of(file)
    assert sorted(map(plan.state, plan.jobs(STAGES["recordings"].step).values())) == ["done"] * 5 + ["failed"]
    assert main(["status", str(file)]) == 0 and "found no header row" in capsys.readouterr().out

    assert build(file, TO_WINDOWS, source={"exclude": ["person1"]})["recordings"] == 0
    expected = {name: split for name, split in plan.selection.splits.items() if name != "person1"}
    assert dict(pd.read_parquet(plan.store.windows())[["sequence", "split"]].to_numpy()) == expected
    spare = next(name for name, split in expected.items() if split == "train")
    (tmp_path / f"tables/{spare}.csv").unlink()
    assert plan_of(file).selection.splits.items() < plan.selection.splits.items()


def test_adt_names_split_as_the_paper_does_and_without_leaks(real_data, tmp_path):
    for seed in range(5):
        plan = plan_of(
            None, store=tmp_path, source={"links": real_data / "adt-links-no-urls.json"}, split={"seed": seed}
        )
        splits = pd.Series(plan.selection.splits)
        assert dict(splits.value_counts()) == {"train": 147, "val": 18, "test": 19}
        events = splits.index.str.replace("_10s_sample", "").str[:-6]
        assert events.nunique() == 184 - 18 - 1 and splits.groupby(events).nunique().max() == 1


def test_the_written_split_can_be_reused(paper_run):
    file = paper_run.parent / "store/split.json"
    assert plan_of(paper_run, split={"file": file}).selection.splits == plan_of(paper_run).selection.splits
    assert sum(map(len, json.loads(file.read_text()).values())) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[fixations]\nthreshold = 1", r"fixations\.threshold: unknown key"),
        ("[source]\nkind = 'cafe'\npath = '.'\nlinks = 'x'", r"source\.links: unknown key"),
        ("[fixations]\nthreshold_m = -1", "greater than 0"),
        ("[train]\nmodels = ['papre']", "no model papre"),
        ("[train.variants.paper]\nwidht = 3", "widht: unknown key"),
        ("[source]\npath = 'nowhere'", "nowhere is not a folder"),
        ("[train.variants.lookahaed]", "no model lookahaed"),
        ("[source]\nlinks = 'https://example.org/a?key=secret'", "^(?!.*secret).*not a web address"),
        ("store = ", "TOML"),
        ("store = '.'", "is not a store, yet holds `report`"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, message):
    (tmp_path / "report").mkdir()
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        run(tmp_path / "bad.toml")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.toml", "report"]


def test_the_examples_are_valid_settings():
    assert {load_settings(file).source.kind for file in ROOT.glob("examples/*.toml")} >= {"adt", "cafe"}


@pytest.mark.slow
def test_dagster_s_own_command(copied, tmp_path):
    def materialize(settings):
        environment = os.environ | {
            "DAGSTER_MODULE_NAME": "scanpath3d.assets.definitions",
            "SCANPATH3D_SETTINGS": str(settings),
        }
        command = [Path(sys.executable).with_name("dagster"), "asset", "materialize", "--select", "eval_report"]
        shutil.copy(ROOT / "dagster.yaml", tmp_path)
        return subprocess.run(
            command, env=environment | {"DAGSTER_HOME": str(tmp_path)}, capture_output=True, text=True
        )

    before = stamps(copied.parent)
    assert materialize(copied).returncode == 0
    changed = {path for path, stamp in stamps(copied.parent).items() if before.get(path) != stamp}
    assert changed and all("report" in str(path.relative_to(copied.parent)) for path in changed)
    empty = materialize(write_settings(tmp_path / "empty"))
    assert empty.returncode == 1 and "--select '*eval_report'" in empty.stderr


def test_excluding_a_test_sequence_retrains_nothing(paper_run):
    tested = next(name for name, split in plan_of(paper_run).selection.splits.items() if split == "test")
    assert plan_of(paper_run, source={"exclude": [tested]}).pending(STAGES["models"].step) == []
    assert len(plan_of(paper_run, compute={"precision": "float32"}).pending(STAGES["features"].step)) == 4


def test_entries_of_a_split_file_that_match_nothing_are_listed(tmp_path):
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables", 5, seconds=1))
    build(file, ["recordings"])
    (tmp_path / "tables/person3.csv").unlink()
    assert "not in the source" in plan_of(file, split={"file": "store/split.json"}).left_out["person3"]


def test_bfloat16_gives_nearly_the_same_features_and_forecasts(copied):
    """A CPU without bfloat16 instructions emulates it in training, and runs the encoder in float32."""
    store, features, forecasts = plan_of(copied).store, [], []
    for precision in ("float32", "bfloat16"):
        build(copied, ASSETS[:-1], compute={"precision": precision}, train={"models": ["paper", "lookahead"]})
        features.append(torch.tensor(zarr.open(store.features(NAMES[0]), mode="r")["patches"][:]).float())
        forecasts.append(pd.read_parquet(store.predictions("paper"))[["x", "y", "z"]])
    assert torch.equal(*features) != hardware.has_bfloat16(torch.device("cpu"))
    assert torch.cosine_similarity(*features, dim=2).mean() > 0.999
    assert not forecasts[0].equals(forecasts[1])
    np.testing.assert_allclose(*forecasts, atol=0.02)
