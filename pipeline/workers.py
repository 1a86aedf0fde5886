"""Run functions in child processes, here or on Dask workers, so that a crash costs one unit of work."""

import errno
import importlib
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from multiprocessing.util import Finalize
from typing import Any

from pipeline.errors import UserError

# One library thread per process: torch stages raise their own count. The allocator keeps large blocks, in one
# heap of huge pages, because faulting fresh pages in for every activation costs training about a quarter of its time.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # a loaded encoder is no leak
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}
_idle: list[Any] = []  # one-process pools. The last used is reused first, since it has the libraries loaded.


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


def _call(function: str, arguments: dict[str, Any]) -> tuple[Any, str | None]:
    module, name = function.split(":")
    try:
        return getattr(importlib.import_module(module), name)(**arguments), None
    except UserError as error:
        return None, str(error)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return None, f"the disk is full ({error.strerror}). Free some space and run again."
        return None, traceback.format_exc()


def _dropped_by_dask() -> bool:
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled"


def isolated(function: str, arguments: dict[str, Any], unwanted: Callable[[], bool]) -> tuple[Any, str | None]:
    """Call "module:name" in a child process. Returns (result, None), or (None, what went wrong)."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    multiprocessing.current_process().daemon = False  # Dask's workers are daemons, which may have no children
    try:
        pool = _idle.pop()
    except IndexError:
        pool = ProcessPoolExecutor(1, initializer=_die_with, initargs=(os.getpid(),), env=_ENVIRONMENT)
        # A process that multiprocessing started, as Dagster's UI does for a run, waits for its children when it ends.
        Finalize(None, close_idle, exitpriority=100)
    try:
        future = pool.submit(_call, function, arguments)
        while not wait([future], timeout=0.2).done:
            if unwanted():
                pool.shutdown(kill_workers=True)
                return None, "the run was stopped"
        outcome: tuple[Any, str | None] = future.result()
    except BrokenProcessPool as error:
        code = str(error).partition("exit codes of the workers are ")[2].partition("\n")[0]
        return None, f"its worker process died {code}: a damaged input file, or too little memory."
    _idle.append(pool)
    return outcome


Submit = Callable[[str, dict[str, Any]], Future[tuple[Any, str | None]]]


@contextmanager
def executor(parallel: int, scheduler: str | None, prefers_gpu: bool) -> Iterator[Submit]:
    """A way to submit `isolated` calls: `parallel` at a time here, or to the Dask `scheduler`."""
    pool: Executor
    if scheduler is None:
        stop = threading.Event()
        pool = ThreadPoolExecutor(parallel)
        try:
            yield lambda function, arguments: pool.submit(isolated, function, arguments, stop.is_set)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
        return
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
        pool = client.get_executor(pure=False, resources={"GPU": 1} if on_gpu else None)
        yield lambda function, arguments: pool.submit(isolated, function, arguments, _dropped_by_dask)
