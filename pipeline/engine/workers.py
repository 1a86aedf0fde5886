"""Run functions in child processes, here or on Dask workers, so that a crash costs one unit of work."""

import errno
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.util import Finalize
from typing import Any

from scanpath3d.pipeline.errors import OUT_OF_MEMORY, UserError
from scanpath3d.pipeline.settings import Settings

# One library thread per process: torch stages raise their own count.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # a loaded encoder is no leak
}
_idle: list[Any] = []  # one-process pools. The last used is reused first, since it has the libraries loaded.


@dataclass(frozen=True)
class Failed:
    cause: str


type Outcome[T] = T | Failed


def cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


def _die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.05)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what an interrupt ends
    threading.Thread(target=watch, daemon=True).start()


def close_idle() -> None:
    while _idle:
        _idle.pop().shutdown()


def is_out_of_memory(error: Exception) -> bool:
    torch = sys.modules.get("torch")
    if torch and isinstance(error, RuntimeError):  # on a CPU, torch has no type for it, and quotes the system's error
        return isinstance(error, torch.OutOfMemoryError) or os.strerror(errno.ENOMEM) in str(error)
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM)


def _call[T](function: Callable[[], T]) -> Outcome[T]:
    try:
        return function()
    except UserError as error:
        return Failed(str(error))
    except Exception as error:
        if is_out_of_memory(error):
            return Failed(OUT_OF_MEMORY)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return Failed(f"the disk is full ({error.strerror}). Free some space and run again.")
        return Failed(traceback.format_exc())
    finally:
        if arrow := sys.modules.get("pyarrow"):  # it would keep this job's memory while the next one takes its own
            arrow.default_memory_pool().release_unused()


def _dropped_by_dask() -> bool:
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled"


def isolated[T](function: Callable[[], T], unwanted: Callable[[], bool] = lambda: False) -> Outcome[T]:
    """Call `function` in a child process, which is killed once `unwanted` says so."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    multiprocessing.current_process().daemon = False  # Dask's workers are daemons, which may have no children
    try:
        pool = _idle.pop()
    except IndexError:
        pool = ProcessPoolExecutor(1, initializer=_die_with, initargs=(os.getpid(),), env=_ENVIRONMENT)
        # A process that multiprocessing started, as Dagster's UI does for a run, waits for its children when it ends.
        Finalize(None, close_idle, exitpriority=100)
    try:
        future = pool.submit(_call, function)
        while not wait([future], timeout=0.2).done:
            if unwanted():
                pool.shutdown(kill_workers=True)
                return Failed("the run was stopped")
        outcome: Outcome[T] = future.result()
    except BrokenProcessPool:
        return Failed("its worker process died: too little memory, or a damaged input file.")
    _idle.append(pool)
    return outcome


def finds_gpu() -> bool:
    import torch

    return torch.cuda.is_available() or torch.backends.mps.is_available()


def jobs_at_once(settings: Settings, load: str, jobs: int) -> int:
    """How many of `jobs` this machine should run side by side."""
    compute = settings.compute
    if load == "network":
        return settings.download.connections
    if load == "cpu":
        return compute.workers or cores()
    on_cpu = min(max(cores() // (compute.threads or cores()), 1), jobs)
    if on_cpu == 1 or compute.device == "cpu":
        return on_cpu
    has_gpu = compute.device != "auto" or isolated(finds_gpu) is True  # this process never loads torch
    return 1 if has_gpu else on_cpu  # processes on one GPU would only divide its memory


Submit = Callable[[Callable[[], Any]], Future[Any]]


@contextmanager
def _local_executor(at_once: int) -> Iterator[Submit]:
    stop = threading.Event()
    pool = ThreadPoolExecutor(at_once)
    try:
        yield partial(pool.submit, isolated, unwanted=stop.is_set)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _dask_executor(scheduler: str, prefers_gpu: bool) -> Iterator[Submit]:
    try:
        from distributed import Client

        client = Client(scheduler, set_as_default=False)
    except ImportError:
        raise UserError('compute.scheduler needs Dask. In a clone, run: pip install ".[dask]"') from None
    except OSError:
        raise UserError(f"No Dask scheduler answers at {scheduler}. Start one, or remove compute.scheduler.") from None
    with client:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        on_gpu = prefers_gpu and any(worker["resources"].get("GPU") for worker in workers)
        pool: Executor = client.get_executor(pure=False, resources={"GPU": 1} if on_gpu else None)
        yield partial(pool.submit, isolated, unwanted=_dropped_by_dask)


@contextmanager
def executor(settings: Settings, load: str, jobs: int) -> Iterator[tuple[Submit, int]]:
    """A way to submit `isolated` calls, here or on the Dask cluster, and how many to keep submitted."""
    compute = settings.compute
    if compute.scheduler is None:
        at_once = jobs_at_once(settings, load, jobs)
        with _local_executor(at_once) as submit:
            yield submit, at_once
    else:
        with _dask_executor(compute.scheduler, load == "torch" and compute.device != "cpu") as submit:
            yield submit, settings.download.connections if load == "network" else jobs
