"""Crashes, kills, rival runs and clusters."""

import contextlib
import ctypes
import multiprocessing
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.engine.receipts import Receipt
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings import stage
from scanpath3d.pipeline.store import Store
from tests.adt_server import AdtServer
from tests.helpers import ASSETS, NAMES, ROOT, SMALL_PAPER, build, plan_of, wait_for, write_settings, write_tables


def start(file):
    return subprocess.Popen([sys.executable, "-m", "scanpath3d", "run", file], cwd=ROOT, stdout=subprocess.DEVNULL)


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def kill(run):
    """SIGKILL the parent alone. Its workers must follow by themselves."""
    workers = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    run.wait()
    wait_for(lambda: all(map(is_gone, workers)), 20)
    return workers


def assert_same_results(a, b):
    outputs = [path.relative_to(a) for path in a.rglob("*.parquet")]
    assert Path("report/metrics.parquet") in outputs
    for output in outputs:
        pd.testing.assert_frame_equal(pd.read_parquet(a / output), pd.read_parquet(b / output), check_exact=True)


def crashing_reader(source, entry, scratch):
    if entry.name == "person2":
        ctypes.string_at(0)
    return stage.read_sequence(source, entry, scratch)


def test_a_segmentation_fault_costs_one_sequence(tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "read_sequence", crashing_reader)
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables", 6))
    with pytest.raises(UserError, match=r"failed:\n  person2: its worker process died.*\nThe others"):
        build(file, ["recordings"])
    assert [job.name for job in plan_of(file).pending(stage.RECORDINGS.step)] == ["person2"]


def test_a_run_in_a_child_process_ends(tmp_path):
    file = write_settings(tmp_path, source=write_tables(tmp_path / "tables", 2))
    child = multiprocessing.get_context("spawn").Process(target=build, args=(file, ["recordings"]))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_an_old_folder_survives_a_replacement_cut_short(tmp_path, monkeypatch):
    store, replace = Store(tmp_path), Path.replace

    def publish(text):
        scratch = store.new_scratch()
        scratch.report().mkdir(parents=True)
        (scratch.report() / "index.html").write_text(text)
        store.publish(scratch, "report", "report", ["report"], Receipt(text, scratch.records(["report"]), {}))

    with store.locked():
        publish("old")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda old, new: 1 / 0 if new == store.report() else replace(old, new))
        publish("new")
    with store.locked():
        assert (store.report() / "index.html").read_text() == "old"
        assert store.intact("report", "report") is None


@pytest.mark.slow
def test_a_killed_run_leaves_no_worker_or_lock_and_rival_runs_take_turns(tmp_path):
    source = write_tables(tmp_path / "tables", 8)
    alone, shared = (write_settings(tmp_path / name, source=source, train={"models": []}) for name in "ab")
    run = start(shared)
    wait_for((shared.parent / "store/recordings").exists)
    assert kill(run)
    rival = start(shared)
    build(shared)
    assert rival.wait() == 0
    build(alone)
    assert_same_results(alone.parent / "store", shared.parent / "store")


@pytest.fixture
def downloaded_experiment(adt, encoder, tmp_path):
    with AdtServer([adt / name for name in NAMES]) as server:
        yield lambda name, **more: write_settings(
            tmp_path / name,
            source={"links": server.write_links(tmp_path / "links.json")},
            download={"connections": 2},
            features={"encoder": encoder},
            train={"models": ["paper", "lookahead"], "epochs": 2, "variants": {"paper": SMALL_PAPER}},
            **more,
        )


@pytest.mark.slow
def test_twenty_kills_change_no_result(downloaded_experiment):
    alone, killed = downloaded_experiment("a"), downloaded_experiment("b")
    build(alone)
    store, random = killed.parent / "store", np.random.default_rng(0)

    # Each kill comes a seeded moment after its stage has started on a unit. A receipt is taken away first, so that the
    # stage has work to do however far the last run came.
    folders = {"groundtruth": "downloads", "windows": "..", "eval_report": "report"}
    for step in np.repeat(["groundtruth", *ASSETS], 2):
        for receipt in [*sorted(store.glob(f".state/{step}/*.done.json"))[:1], *store.glob(".state/eval_report/*")]:
            receipt.unlink(missing_ok=True)
        with Store(store).locked():  # clears the last kill's scratch folders
            pass
        run, sign = start(killed), f".staging/*/{folders.get(step, step)}"
        wait_for(lambda sign=sign: any(store.glob(sign)))
        time.sleep(random.uniform(0, {"features": 6, "models": 4}.get(step, 0.6)))
        assert run.poll() is None, step
        kill(run)
    assert start(killed).wait() == 0
    assert_same_results(alone.parent / "store", store)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_local_results_though_a_worker_is_killed(downloaded_experiment):
    from distributed import LocalCluster

    local = downloaded_experiment("local")
    build(local)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        sockets = [s for p in [psutil.Process(), *psutil.Process().children(True)] for s in p.net_connections()]
        assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
        remote = downloaded_experiment("dask", compute={"threads": 1, "scheduler": cluster.scheduler_address})
        victim = psutil.Process(cluster.workers[0].pid)

        def kill_during_features():
            wait_for(lambda: any(remote.parent.glob("store/.staging/*/features")))
            time.sleep(1)
            victim.kill()

        threading.Thread(target=kill_during_features, daemon=True).start()
        build(remote, ASSETS)
        assert is_gone(victim)

        # A killed run's training stops on the cluster too.
        remote.write_text(remote.read_text().replace('"epochs" = 2', '"epochs" = 5000'))
        children = [child for nanny in cluster.workers.values() for child in psutil.Process(nanny.pid).children()]
        run = start(remote)
        wait_for(lambda: any(remote.parent.glob("store/.staging/*/models")))
        time.sleep(2)
        kill(run)
        wait_for(lambda: sum(map(is_gone, children)) == 2, 20)
    assert plan_of(remote).pending(MODELS.step)
    assert_same_results(local.parent / "store", remote.parent / "store")
