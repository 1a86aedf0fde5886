"""A store that a release made opens with nothing redone. The release's own code, from git, makes it."""

import io
import os
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pandas as pd
import pytest

import scanpath3d
from scanpath3d.assets.cli import main
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.frames.stage import FRAMES
from tests.adt_server import AdtServer
from tests.gaze import GAZE
from tests.helpers import (
    ROOT,
    SMALL_PAPER,
    TO_WINDOWS,
    WITHOUT_REPORT,
    build,
    gaze_table,
    overwrite,
    plan_of,
    stamps,
    write_settings,
    write_tables,
)

pytestmark = pytest.mark.slow

FORMAT_1 = "f836431"
AS_RELEASED = {"fixations": {"max_blink_s": 0}}
FLOAT32 = {"threads": 1, "precision": "float32"}
MODELS = ["paper", "lookahead", "lookahead_gaze", "tppgaze_3d"]
SEQUENCE = "store/simulated/Simulated_room_seq000_M0000"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Runs the released command in a folder."""
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history")
    code = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(code, filter="data")
    environment = os.environ | {"PYTHONPATH": str(code)}
    return lambda folder, *words: subprocess.run(
        [sys.executable, "-m", "assets", *words], cwd=folder, env=environment, check=True
    )


@pytest.fixture(scope="module")
def made(released, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    train = {"models": MODELS, "epochs": 1, "variants": {"paper": SMALL_PAPER}}
    source = {"count": 4, "seconds": 10}
    write_settings(folder, source=source, features={"encoder": encoder}, train=train, compute=FLOAT32)
    released(folder, "run", "settings.toml")
    (folder / "float32.toml").write_text('compute.precision = "float32"')
    for name in MODELS:
        options = ["--out", f"{name}.parquet", "--settings", "float32.toml"]
        released(folder, "predict", f"store/models/{name}", SEQUENCE, *options)
    return folder


@pytest.fixture
def file(made, tmp_path):
    return shutil.copytree(made, tmp_path / "copy") / "settings.toml"


def test_nothing_is_redone_and_notes_are_kept(file):
    store = file.parent / "store"
    notes = [folder / "notes.txt" for folder in (store / "report", *store.glob("models/*/runs/*"))]
    for note in notes:
        note.write_text("mine")
    before = stamps(store)
    assert not any(build(file, WITHOUT_REPORT, **AS_RELEASED).values())
    changed = {path for path, stamp in before.items() if path.stat().st_mtime_ns != stamp}
    assert {path.relative_to(store).parts[0] for path in changed} <= {"store.json", ".state"}
    build(file, **AS_RELEASED)
    assert all(note.read_text() == "mine" for note in notes)


def test_a_fresh_store_has_the_released_tables(file):
    build(file, store="fresh", **AS_RELEASED)
    old, new = (file.parent / store for store in ("store", "fresh"))
    for table in [*old.glob("fixations/*"), old / "windows.parquet", *old.glob("predictions/*")]:
        expected = pd.read_parquet(table)
        found = pd.read_parquet(new / table.relative_to(old))[list(expected)]
        pd.testing.assert_frame_equal(found, expected, atol=1e-4, rtol=0, obj=table.name)


@pytest.mark.parametrize("name", MODELS)
def test_its_models_forecast_as_they_did(made, name):
    expected = pd.read_parquet(made / f"{name}.parquet").filter(regex="^(time_ns|world_.|duration_s)$")
    found = scanpath3d.predict(made / f"store/models/{name}", made / SEQUENCE, made / "float32.toml").forecasts
    np.testing.assert_allclose(found[list(expected)], expected, atol=1e-5, rtol=0)


def test_today_s_defaults_reuse_its_frames_and_features(file):
    build(file, WITHOUT_REPORT[:6])
    plan = plan_of(file)
    frames, features = (plan.summaries(stage.step).values() for stage in (FRAMES, FEATURES))
    assert sum(summary.decoded for summary in frames) < 0.05 * sum(summary.frames for summary in frames)
    assert sum(summary.encoded for summary in features) < 0.05 * sum(summary.fixations for summary in features)


def test_damage_is_found_without_checksums(file, capsys):
    weights, table = (
        min(file.parent.glob("store/models/paper/runs/*/*.safetensors")),
        min(file.parent.glob("store/gaze_points/*")),
    )
    overwrite(weights, -4096, b"\xff" * 4096)
    overwrite(table, -6, b"\xff\xff\xff")
    file.write_text(file.read_text() + "fixations.max_blink_s = 0\n")
    assert main(["status", str(file), "--verify"]) == 1
    shown = capsys.readouterr().out
    assert f"{weights} is damaged" in shown and f"{table} is damaged" in shown


def test_a_store_of_the_user_s_tables_keeps_its_split_and_survives_a_touch(released, tmp_path):
    source = write_tables(tmp_path / "tables", 12) | {"person": r"(\d)$"}
    file = write_settings(tmp_path, source=source, train={"models": []})
    released(tmp_path, "run", "settings.toml", "--select", "*predictions")
    before = stamps(tmp_path / "store/recordings")
    assert not any(build(file, WITHOUT_REPORT, **AS_RELEASED).values())
    assert stamps(tmp_path / "store/recordings") == before
    os.utime(tmp_path / "tables/person3.csv")
    assert not any(build(file, WITHOUT_REPORT, **AS_RELEASED).values())


def test_a_store_of_dirty_tables_redoes_only_its_dirty_recordings(released, tmp_path):
    source = write_tables(tmp_path / "tables", 3, seconds=8)
    spoilt = range(100, 104)
    dirt = {"sentinel": (GAZE, -1.0), "miss": ("gaze_z", 1000.0), "behind": ("gaze_z", -2.0), "flag": ("valid", 0)}
    for seed, (name, (columns, value)) in enumerate(dirt.items(), start=3):
        table = gaze_table(8, seed=seed).assign(valid=1)
        table.loc[spoilt, columns] = value
        table.to_csv(tmp_path / f"tables/{name}.csv", index=False)
    file = write_settings(tmp_path, source=source)
    released(tmp_path, "run", "settings.toml", "--select", "*windows")

    folders = [tmp_path / "store/gaze_points", tmp_path / "store/fixations"]
    before = [stamps(folder) for folder in folders]
    build(file, TO_WINDOWS, **AS_RELEASED)
    for folder, earlier in zip(folders, before, strict=True):
        assert {path.stem for path, stamp in stamps(folder).items() if stamp != earlier[path]} == dirt.keys()
    for name in dirt:
        valid = pd.read_parquet(tmp_path / f"store/gaze_points/{name}.parquet")["valid"]
        assert np.flatnonzero(~valid).tolist() == list(spoilt)


@pytest.mark.parametrize("keep_video", [True, False])
def test_a_store_from_a_links_file_downloads_nothing_again(released, made, encoder, tmp_path, keep_video):
    with AdtServer(sorted(made.glob("store/simulated/*"))) as server:
        sections = {
            "source": {"links": server.write_links(tmp_path / "links.json")},
            "features": {"encoder": encoder},
            "train": {"models": ["lookahead"], "epochs": 1},
        }
        file = write_settings(tmp_path, download={"keep_video": keep_video}, **sections)
        released(tmp_path, "run", "settings.toml", "--select", "*models")
        write_settings(tmp_path, **sections)
        server.tries.clear()
        assert not any(build(file, WITHOUT_REPORT[:7], **AS_RELEASED).values())
        assert not server.tries
    assert len(list(tmp_path.glob("store/downloads/*/video.vrs"))) == 4 * keep_video
