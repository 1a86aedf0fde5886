"""Spread whole pieces of torch work over the cores, in place of splitting every operation among them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

_here = threading.local()


@contextmanager
def one_thread() -> Iterator[None]:
    """Within the block, this thread runs torch's operations alone.

    On a busy machine, threads that wait for each other after every small operation take a hundred times as long.
    """
    count = torch.get_num_threads()
    torch.set_num_threads(1)  # for this thread, and as the default that a thread takes on its first use of torch
    try:
        yield
    finally:
        torch.set_num_threads(count)


@contextmanager
def one_core_each() -> Iterator[None]:
    """Within the block, torch's threads serve `spread`, and each operation runs on one.

    No thread then waits for the others after every operation, and an operation's result is the same on any number.
    """
    count = torch.get_num_threads()
    all_started = threading.Barrier(count)

    def start(_: int) -> None:
        torch.get_num_threads()  # a first use of torch
        all_started.wait()  # so that each call has a thread of its own

    try:
        with one_thread(), ThreadPoolExecutor(count) as pool:
            list(pool.map(start, range(count)))
            with ThreadPoolExecutor(1) as spare:  # the caller's other threads get their default back
                spare.submit(torch.set_num_threads, count)
            _here.pool = pool
            _here.count = count
            yield
    finally:
        _here.count = 1


def thread_count() -> int:
    """How many items `spread` would work on at once: 1 outside `one_core_each`, and inside another item."""
    return getattr(_here, "count", 1)


def spread[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`. A lone item stays in this thread, where it may spread work of its own."""
    items = list(items)
    return _here.pool.map(function, items) if thread_count() > 1 and len(items) > 1 else map(function, items)
