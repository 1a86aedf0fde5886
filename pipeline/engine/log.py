"""The run's log. What a worker logs goes through a file in its scratch folder, so it arrives from a cluster too."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

log = logging.getLogger("scanpath3d")  # INFO is progress; WARNING is what the user must not miss
log.setLevel(logging.INFO)

PROGRESS_EVERY_S = 10.0


class _Forward(logging.Handler):
    def __init__(self, receive: Callable[[int, str], object]) -> None:
        super().__init__()
        self.receive = receive

    def emit(self, record: logging.LogRecord) -> None:
        self.receive(record.levelno, record.getMessage())


@contextmanager
def logging_to(receive: Callable[[int, str], object]) -> Iterator[None]:
    """Within the block, `receive` is given the level and text of each message."""
    handler = _Forward(receive)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _show(level: int, message: str) -> None:
    """A terminal has progress bars, so it gets the warnings alone."""
    from tqdm import tqdm

    if level >= logging.WARNING or not sys.stderr.isatty():
        tqdm.write(message, sys.stderr)


def logging_to_terminal() -> AbstractContextManager[None]:
    """Blocks may nest; each message is shown once."""
    already = any(isinstance(handler, _Forward) and handler.receive is _show for handler in log.handlers)
    return nullcontext() if already else logging_to(_show)


@contextmanager
def logging_to_file(file: Path) -> Iterator[None]:
    with file.open("a", buffering=1) as lines, logging_to(lambda *message: lines.write(json.dumps(message) + "\n")):
        yield


class LogRelay:
    """Logs here what a worker has written with `logging_to_file`."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._relayed = 0

    def relay(self) -> None:
        lines = self._file.read_text().split("\n")[:-1] if self._file.exists() else []  # the last may be half written
        for line in lines[self._relayed :]:
            log.log(*json.loads(line))
        self._relayed = len(lines)


@contextmanager
def progress(label: str, total: int | None, unit: str, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Gives a function that counts finished units: on a bar in a terminal, and now and then in the log."""
    from tqdm import tqdm

    logged_at = time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, logged_at
        done += count
        bar.update(count)
        if bar.disable and time.monotonic() - logged_at >= PROGRESS_EVERY_S:
            logged_at = time.monotonic()
            share = f" of {total:,}" if total else ""
            log.info(f"{label}: {done:,}{share} {unit}")

    with tqdm(
        desc=label, total=total, initial=done, unit=unit, unit_scale=unit == "B", leave=False, disable=None
    ) as bar:
        yield advance
