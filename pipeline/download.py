"""Resumable, checksummed downloads. No message made here holds a URL."""

import hashlib
import logging
import shutil
import time
import zipfile
from pathlib import Path, PureWindowsPath

import httpx
from tqdm import tqdm

from pipeline.errors import UserError
from pipeline.links import GROUNDTRUTH, HEAD_BYTES, VIDEO, Link, model_links, sequence_links
from pipeline.settings import AdtSource, Download, Settings
from pipeline.sources.catalog import ADT_FILES, MODEL_FILE
from pipeline.store import Info, Store, size_of, write_json

logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs every URL at INFO

MAX_UNPACKED_BYTES = 8 * 2**30
_NEW_LINKS = "Links last 14 days: get a new links file at projectaria.com/datasets/adt and run again"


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
            raise UserError(f"{label}: {cause} (HTTP {status}). {_NEW_LINKS}; finished work is kept.")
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


def _transfer(link: Link, file: Path, size: int, options: Download, label: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    failures, furthest = 0, size_of(file)
    with httpx.Client(timeout=options.timeout_s, follow_redirects=True) as client:
        while not size or size_of(file) < size:
            try:
                return _attempt(client, link, file, size, label)
            except (httpx.InvalidURL, httpx.UnsupportedProtocol):
                raise UserError(f"{label}: its link is not a web address. {_NEW_LINKS}.") from None
            except _TryAgain as error:
                cause, wait_s = str(error), error.after_s
            except httpx.HTTPError as error:
                cause, wait_s = type(error).__name__, 0.0
            failures = 0 if size_of(file) > furthest else failures + 1  # only tries that gain nothing count
            furthest = max(furthest, size_of(file))
            if failures > options.retries:
                raise UserError(f"{label}: {failures} tries failed, the last with {cause}. Run again to resume.")
            time.sleep(max(wait_s, min(0.1 * 2**failures, 60)))


def fetch(settings: Settings, name: str, link: Link, label: str) -> Path:
    """Download to the store's partial folder, resuming what is there. Returns the verified file."""
    file, options = Store(settings.store).partial(name, link.sha1sum), settings.download
    for _ in range(2 if file.exists() else 1):  # bytes left by an earlier run may be the bad ones
        _transfer(link, file, link.file_size_bytes, options, label)
        with file.open("rb") as stream:
            if hashlib.file_digest(stream, "sha1").hexdigest() == link.sha1sum.lower():
                return file
        file.unlink()
    raise UserError(f"{label}: the download does not match its SHA-1 checksum. Run again, or get a new links file.")


def _link(settings: Settings, name: str, group: str) -> Link:
    assert isinstance(settings.source, AdtSource) and settings.source.links
    link = sequence_links(settings.source.links)[name].get(group)
    if link is None:
        raise UserError(f"{settings.source.links} has no `{group}` for it. Get a links file with that group.")
    return link


def unpack(archive: Path, folder: Path) -> None:
    """Extract the ground-truth files that the pipeline reads."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with zipfile.ZipFile(archive) as entries:
            for entry in entries.infolist():
                path = PureWindowsPath(entry.filename)  # takes both kinds of slash as separators
                if path.anchor or ".." in path.parts:
                    raise UserError(f"the zip entry {entry.filename!r} would escape its folder. Get a new links file.")
                if entry.filename in ADT_FILES:
                    if entry.file_size > MAX_UNPACKED_BYTES:
                        raise UserError(f"the zip entry {entry.filename} unpacks to over 8 GiB. Get a new links file.")
                    entries.extract(entry, folder)
    except zipfile.BadZipFile as error:
        raise UserError(f"its ground truth is not a sound zip file ({error}). Get a new links file.") from None


def build_groundtruth(settings: Settings, out: Store, name: str) -> Info:
    archive = fetch(settings, name, _link(settings, name, GROUNDTRUTH), GROUNDTRUTH)
    unpack(archive, out.groundtruth(name))
    archive.unlink()
    return {}


def build_video_head(settings: Settings, out: Store, name: str) -> Info:
    link = _link(settings, name, VIDEO)
    _transfer(link, out.video_head(name), min(HEAD_BYTES, link.file_size_bytes), settings.download, "calibration")
    with out.video_head(name).open("rb") as head:
        if head.read(8) != b"VisionRe":
            raise UserError(f"{VIDEO}: the server did not send a VRS file. Check the network, and run again.")
    return {}


def build_object_model(settings: Settings, out: Store, name: str) -> Info:
    assert isinstance(settings.source, AdtSource) and settings.source.model_links
    file = fetch(settings, name, model_links(settings.source.model_links)[name], "model")
    (out.object_models() / name).mkdir(parents=True)
    file.rename(out.object_models() / name / MODEL_FILE)
    return {}


def fetch_video(settings: Settings, name: str) -> None:
    """Make sure that the store holds the whole video of a downloaded sequence."""
    store, link = Store(settings.store), _link(settings, name, VIDEO)
    receipt = store.whole("video", name)
    if receipt and receipt.fingerprint == link.sha1sum:
        return
    file = fetch(settings, name, link, VIDEO)
    with file.open("rb") as stream:
        if stream.read(HEAD_BYTES) != store.video_head(name).read_bytes():
            # The verified file stays where the next run finds it. The attempt number redoes all that used the head.
            attempt = store.read_note("calibration", name, "attempt").get("number", 0) + 1
            write_json(store.note("calibration", name, "attempt"), {"number": attempt})
            raise UserError("the calibration fetched earlier differs from the verified video. Run the chain again.")
    stage = store.new_stage()
    stage.video(name).parent.mkdir(parents=True)
    shutil.move(file, stage.video(name))
    store.publish(stage, "video", name, link.sha1sum, [store.video(name)], {})
