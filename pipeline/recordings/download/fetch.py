"""Fetch ADT's files into the store, each verified by its checksum."""

import hashlib
import shutil
import zipfile
from pathlib import Path, PureWindowsPath

from scanpath3d.pipeline.engine.files import write_json
from scanpath3d.pipeline.engine.receipts import Receipt
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.links import (
    GROUNDTRUTH,
    GROUNDTRUTH_FILES,
    HEAD_BYTES,
    VIDEO,
    Link,
    model_links,
    sequence_links,
)
from scanpath3d.pipeline.recordings.download.transfer import transfer
from scanpath3d.pipeline.recordings.sources.adt import AdtSource
from scanpath3d.pipeline.recordings.sources.source import MODEL_FILE
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store

MAX_UNPACKED_BYTES = 8 * 2**30


def fetch(settings: Settings, name: str, link: Link, label: str) -> Path:
    """Download to the store's partial folder, resuming what is there. Returns the verified file."""
    file, options = Store(settings.store).partial(name, link.sha1sum), settings.download
    for _ in range(2 if file.exists() else 1):  # bytes left by an earlier run may be the bad ones
        transfer(link, file, link.file_size_bytes, options, label)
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
                if entry.filename in GROUNDTRUTH_FILES:
                    if entry.file_size > MAX_UNPACKED_BYTES:
                        raise UserError(f"the zip entry {entry.filename} unpacks to over 8 GiB. Get a new links file.")
                    entries.extract(entry, folder)
    except zipfile.BadZipFile as error:
        raise UserError(f"its ground truth is not a sound zip file ({error}). Get a new links file.") from None


def build_groundtruth(settings: Settings, out: Store, name: str) -> None:
    archive = fetch(settings, name, _link(settings, name, GROUNDTRUTH), GROUNDTRUTH)
    unpack(archive, out.groundtruth(name))
    archive.unlink()


def build_video_head(settings: Settings, out: Store, name: str) -> None:
    link = _link(settings, name, VIDEO)
    transfer(link, out.video_head(name), min(HEAD_BYTES, link.file_size_bytes), settings.download, "calibration")
    with out.video_head(name).open("rb") as head:
        if head.read(8) != b"VisionRe":
            raise UserError(f"{VIDEO}: the server did not send a VRS file. Check the network, and run again.")


def build_object_model(settings: Settings, out: Store, name: str) -> None:
    assert isinstance(settings.source, AdtSource) and settings.source.model_links
    file = fetch(settings, name, model_links(settings.source.model_links)[name], "model")
    (out.object_models() / name).mkdir(parents=True)
    file.rename(out.object_models() / name / MODEL_FILE)


def fetch_video(settings: Settings, name: str) -> None:
    """Make sure that the store holds the whole video of a downloaded sequence."""
    store, link = Store(settings.store), _link(settings, name, VIDEO)
    receipt = store.intact("video", name)
    if receipt and receipt.fingerprint == link.sha1sum:
        return
    file = fetch(settings, name, link, VIDEO)
    with file.open("rb") as stream:
        if stream.read(HEAD_BYTES) != store.video_head(name).read_bytes():
            # The verified file stays where the next run finds it. The attempt number redoes all that used the head.
            attempt = store.read_note("calibration", name, "attempt").get("number", 0) + 1
            write_json(store.note("calibration", name, "attempt"), {"number": attempt})
            raise UserError("the calibration fetched earlier differs from the verified video. Run the chain again.")
    scratch, outputs = store.new_scratch(), [store.relative(store.video(name))]
    scratch.video(name).parent.mkdir(parents=True)
    shutil.move(file, scratch.video(name))
    store.publish(scratch, "video", name, outputs, Receipt(link.sha1sum, scratch.records(outputs), {}))
