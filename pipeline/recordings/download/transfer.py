"""One file on a server: resumable HTTP transfers, with retries. No message made here holds a URL."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import httpx

from scanpath3d.pipeline.engine.files import size_of
from scanpath3d.pipeline.engine.log import log, progress
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.links import Link
from scanpath3d.pipeline.settings import Download

logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every URL at INFO

NEW_LINKS = "Links last 14 days: get a new links file at projectaria.com/datasets/adt and run again"
_LONGEST_BACKOFF_S = 60
_LONGEST_RETRY_AFTER_S = 300
_WARN_AFTER_S = 10  # of tries that gain nothing


class RangesIgnored(Exception):
    """The server answers a request for part of a file with all of it."""


class _TryAgain(Exception):
    def __init__(self, cause: str, after_s: float = 0.0) -> None:
        super().__init__(cause)
        self.after_s = after_s


class _WrongRange(_TryAgain):
    def __init__(self) -> None:
        super().__init__("another range than was asked for")


class RemoteFile:
    """Its connections stay open until it is closed. Several threads may call `read` at once."""

    def __init__(self, link: Link, options: Download, label: str) -> None:
        self.size = link.file_size_bytes  # 0 if the links file states none
        self.label = label
        self.honours_ranges = True  # until it is seen not to
        self._url = link.download_url
        self._retries = options.retries
        self._client = httpx.Client(
            timeout=options.timeout_s, follow_redirects=True, headers={"Accept-Encoding": "identity"}
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def read(self, start: int, stop: int) -> bytes:
        """Raises `RangesIgnored` if the server will not send these bytes alone."""
        received = bytearray()

        def attempt() -> None:
            with self._get(start + len(received), stop) as response:
                if not self.honours_ranges:
                    raise RangesIgnored
                for chunk in response.iter_bytes():
                    received.extend(chunk)
                    if len(received) > stop - start:
                        received.clear()
                        raise _WrongRange
            if len(received) < stop - start:
                raise _TryAgain("a connection that closed early")

        self._retry(attempt, lambda: len(received))
        return bytes(received)

    def save(self, file: Path, stop: int | None = None) -> None:
        """Extend `file` to the first `stop` bytes, or to all. It starts again if the server ignores ranges."""
        size = self.size if stop is None else min(stop, self.size)
        if size and size_of(file) >= size:
            return
        file.parent.mkdir(parents=True, exist_ok=True)

        def attempt() -> None:
            try:
                self._save_once(file, size)
            except _WrongRange:
                file.unlink(missing_ok=True)
                raise

        self._retry(attempt, lambda: size_of(file))

    def _save_once(self, file: Path, size: int) -> None:
        start = size_of(file)
        with self._get(start, size) as response:
            done = start if response.status_code == httpx.codes.PARTIAL_CONTENT else 0
            with file.open("ab" if done else "wb") as out, progress(self.label, size or None, "B", done) as advance:
                for chunk in response.iter_bytes():
                    written = out.write(chunk[: size - done] if size else chunk)
                    done += written
                    advance(written)
                    if written < len(chunk):  # the rest of the file is coming too
                        break
        if done < size:
            raise _TryAgain("a connection that closed early")

    @contextmanager
    def _get(self, start: int, stop: int) -> Iterator[httpx.Response]:
        """The answer to a request for bytes `start` to `stop` (0: to the end). It holds those, or the whole file."""
        wants_part = start > 0 or stop != self.size
        headers = {"Range": f"bytes={start}-{stop - 1 if stop else ''}"} if wants_part else {}
        with self._client.stream("GET", self._url.get_secret_value(), headers=headers) as response:
            self._check_status(response)
            if response.status_code == httpx.codes.PARTIAL_CONTENT:
                content_range = response.headers.get("Content-Range", "")
                if not content_range.startswith(f"bytes {start}-"):
                    raise _WrongRange
                self._check_size(content_range.rpartition("/")[2])
            elif wants_part:
                self.honours_ranges = False
                self._check_size(response.headers.get("Content-Length", ""))
            yield response

    def _check_status(self, response: httpx.Response) -> None:
        status = response.status_code
        if status in (408, 429) or status >= 500:
            after = response.headers.get("Retry-After", "")
            raise _TryAgain(f"HTTP {status}", min(int(after), _LONGEST_RETRY_AFTER_S) if after.isdigit() else 0)
        if status == 416:
            raise _WrongRange
        if status not in (200, 206):
            cause = "the link has expired or was refused" if status in (401, 403, 410) else "the server refused"
            raise UserError(f"{self.label}: {cause} (HTTP {status}). {NEW_LINKS}; finished work is kept.")

    def _check_size(self, stated: str) -> None:
        if self.size and stated.isdigit() and int(stated) != self.size:
            raise UserError(
                f"{self.label}: the server's file has {int(stated):,} bytes, and the links file says {self.size:,}. "
                "Check the network, or get a new links file."
            )

    def _retry(self, attempt: Callable[[], None], bytes_received: Callable[[], int]) -> None:
        """Only tries that gain nothing count against `download.retries`."""
        failures = 0
        furthest = bytes_received()
        gained_at = time.monotonic()
        while True:
            try:
                return attempt()
            except (httpx.InvalidURL, httpx.UnsupportedProtocol):
                raise UserError(f"{self.label}: its link is not a web address. {NEW_LINKS}.") from None
            except _TryAgain as error:
                cause, wait_s = str(error), error.after_s
            except httpx.HTTPError as error:
                cause, wait_s = type(error).__name__, 0.0

            failures += 1
            if bytes_received() > furthest:
                failures = 0
                furthest = bytes_received()
                gained_at = time.monotonic()
            problem = f"{self.label}: {failures} tries failed, the last with {cause}."
            if failures > self._retries:
                raise UserError(f"{problem} Run again to resume.")
            if time.monotonic() - gained_at > _WARN_AFTER_S:
                log.warning(f"{problem} Trying again.")
            time.sleep(max(wait_s, min(0.1 * 2**failures, _LONGEST_BACKOFF_S)))
