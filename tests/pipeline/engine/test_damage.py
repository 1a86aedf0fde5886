"""Damage is found and named, and the user's own files in a store are neither counted nor lost."""

import shutil

import pytest

from scanpath3d.assets.cli import main
from scanpath3d.pipeline.engine import workers
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.settings import load_settings
from tests.helpers import TINY_MODEL, WITHOUT_REPORT, build, overwrite, plan_of, table_study


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    file = table_study(tmp_path_factory.mktemp("trained"), train=TINY_MODEL, source={"path": "tables"})
    build(file)
    return file


@pytest.fixture
def file(trained, tmp_path):
    return shutil.copytree(trained.parent, tmp_path / "copy") / trained.name


def only(file, pattern):
    return min((file.parent / "store").glob(pattern))


def test_the_user_s_files_are_not_counted_and_survive_a_rebuild(file):
    folders = [only(file, pattern) for pattern in ("models/tiny/runs/*", "report", "report/tables", "recordings/*")]
    notes = [path for folder in folders for path in (folder / "notes.txt", folder / "mine/.plot.csv")]
    for note in notes:
        note.parent.mkdir(exist_ok=True)
        note.write_text("mine")
    assert not any(build(file).values())
    assert main(["run", str(file), "--redo", "tiny", "--redo", "person0", "--select", "*predictions"]) == 0
    assert main(["run", str(file), "--select", "eval_report"]) == 0
    assert [note.read_text() for note in notes] == ["mine"] * len(notes)
    assert not (file.parent / "store/models/tiny/notes.txt").exists()


def test_overwritten_weights_are_trained_again_and_never_copied_over_the_good_ones(file, capsys):
    weights, copy = only(file, "models/tiny/runs/*/weights.safetensors"), only(file, "models/tiny/weights.safetensors")
    good = copy.read_bytes()
    weights.write_bytes(good[:-4096] + b"\xff" * 4096)
    assert main(["status", str(file)]) == 0 and f"{weights} is damaged" in capsys.readouterr().out
    assert {asset: count for asset, count in build(file).items() if count} == {"models": 1}
    assert weights.read_bytes() == copy.read_bytes() == good


def test_weights_that_rot_unseen_are_not_copied_out_and_can_be_restored(file, trained):
    weights, copy = only(file, "models/tiny/runs/*/weights.safetensors"), only(file, "models/tiny/weights.safetensors")
    overwrite(weights, -4096, b"\xff" * 4096)
    copy.unlink()
    with pytest.raises(UserError, match=f"{weights} is damaged"):
        build(file)
    assert not copy.exists()
    weights.write_bytes(only(trained, "models/tiny/weights.safetensors").read_bytes())  # from a backup
    assert not any(build(file).values())


@pytest.mark.parametrize("offset", [2000, -6], ids=["a value", "the footer"])
def test_a_table_is_verified_when_it_is_read_and_then_rebuilt(file, offset):
    table = only(file, "fixations/*")
    good = table.read_bytes()
    overwrite(table, offset, bytes([good[offset] ^ 1]))
    with pytest.raises(UserError, match=f"{table} is damaged"):
        build(file, report={"split": "val"})
    assert build(file, WITHOUT_REPORT) == dict.fromkeys(WITHOUT_REPORT, 0) | {"fixations": 1}
    assert table.read_bytes() == good


def test_verify_reads_frames_and_features_too_and_a_run_rebuilds_only_those(paper_run, tmp_path, capsys):
    file = shutil.copytree(paper_run.parent, tmp_path / "copy") / paper_run.name
    assert main(["status", str(file), "--verify"]) == 0 and "0 damaged" in capsys.readouterr().out
    chunks = [only(file, pattern) for pattern in ("frames/*/images/c/0/0/0/0", "features/*/patches/c.1.0.0")]
    good = [chunk.read_bytes() for chunk in chunks]
    for chunk, content in zip(chunks, good, strict=True):
        overwrite(chunk, 100, bytes([content[100] ^ 1]))
    assert main(["status", str(file), "--verify"]) == 1
    shown = capsys.readouterr().out
    assert all(f"{chunk} is damaged" in shown for chunk in chunks)
    assert {asset: count for asset, count in build(file).items() if count} == {"frames": 1, "features": 1}
    assert [chunk.read_bytes() for chunk in chunks] == good
    assert not plan_of(file).pending(plan_of(file).runs("paper")[0].step)


def too_much_for_numpy():
    import numpy as np

    return np.ones(2**60, np.uint8)


def too_much_for_torch():
    import torch

    return torch.ones(2**60, dtype=torch.uint8)


@pytest.mark.parametrize("work", [too_much_for_numpy, too_much_for_torch])
def test_running_out_of_memory_gives_a_message(work):
    assert workers.isolated(work).cause.startswith("there is not enough memory")


@pytest.mark.parametrize(
    ("device", "has_gpu", "at_once"), [("auto", True, 1), ("cuda:1", True, 1), ("auto", False, 8), ("cpu", True, 8)]
)
def test_one_gpu_gets_one_process_whatever_the_threads(monkeypatch, device, has_gpu, at_once):
    monkeypatch.setattr(workers, "cores", lambda: 8)
    monkeypatch.setattr(workers, "isolated", lambda function: has_gpu)
    settings = load_settings(None, {"compute": {"threads": 1, "device": device}})
    assert workers.jobs_at_once(settings, "torch", jobs=20) == at_once
