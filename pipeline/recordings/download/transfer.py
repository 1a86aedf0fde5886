"""One resumable HTTP transfer, with retries. No message made here holds a URL."""

import logging
import time
from pathlib import Path

import httpx
from tqdm import tqdm

from scanpath3d.pipeline.engine.files import size_of
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.links import Link
from scanpath3d.pipeline.settings import Download

logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every URL at INFO

NEW_LINKS = "Links last 14 days: get a new links file at projectaria.com/datasets/adt and run again"


class _TryAgain(Exception):
    def __init__(self, cause: str, after_s: float = 0.0) -> None:
        super().__init__(cause)
        self.after_s = after_s


def _attempt(client: httpx.Client, link: Link, file: Path, size: int, label: str) -> None:
    """Extend `file` towards `size` bytes (0: to the end), or start it again if the server ignores ranges."""
    start = size_of(file)
    headers = {"Accept-Encoding": "identity"}
    if start or size != link.file_size_bytes:
        headers["Range"] = f"bytes={start}-{size - 1 if size else ''}"
    with client.stream("GET", link.download_url.get_secret_value(), headers=headers) as response:
        status = response.status_code
        if status in (408, 429) or status >= 500:
            after = response.headers.get("Retry-After", "")
            raise _TryAgain(f"HTTP {status}", min(int(after), 300) if after.isdigit() else 0)
        if status == 416 or (
            status == 206 and not response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        ):
            file.unlink(missing_ok=True)
            raise _TryAgain("the server sent another range than was asked for")
        if status not in (200, 206):
            cause = "the link has expired or was refused" if status in (401, 403, 410) else "the server refused"
            raise UserError(f"{label}: {cause} (HTTP {status}). {NEW_LINKS}; finished work is kept.")
        done = start if status == 206 else 0
        bar = tqdm(desc=label, initial=done, total=size or None, unit="B", unit_scale=True, leave=False, disable=None)
        with file.open("ab" if done else "wb") as out, bar:
            for chunk in response.iter_bytes():
                written = out.write(chunk[: size - done] if size else chunk)
                done += written
                bar.update(written)
                if size and done >= size:
                    return
    if size:
        raise _TryAgain("the connection closed early")


def transfer(link: Link, file: Path, size: int, options: Download, label: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    failures, furthest = 0, size_of(file)
    with httpx.Client(timeout=options.timeout_s, follow_redirects=True) as client:
        while not size or size_of(file) < size:
            try:
                return _attempt(client, link, file, size, label)
            except (httpx.InvalidURL, httpx.UnsupportedProtocol):
                raise UserError(f"{label}: its link is not a web address. {NEW_LINKS}.") from None
            except _TryAgain as error:
                cause, wait_s = str(error), error.after_s
            except httpx.HTTPError as error:
                cause, wait_s = type(error).__name__, 0.0
            failures = 0 if size_of(file) > furthest else failures + 1  # only tries that gain nothing count
            furthest = max(furthest, size_of(file))
            if failures > options.retries:
                raise UserError(f"{label}: {failures} tries failed, the last with {cause}. Run again to resume.")
            time.sleep(max(wait_s, min(0.1 * 2**failures, 60)))
