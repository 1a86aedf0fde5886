"""Fetch ADT's files into the store, each verified by its checksum."""

import hashlib
import shutil
import zipfile
from pathlib import Path, PureWindowsPath

from pipeline.errors import UserError
from pipeline.links import GROUNDTRUTH, HEAD_BYTES, VIDEO, Link, model_links, sequence_links
from pipeline.settings import AdtSource, Settings
from pipeline.sources.catalog import ADT_FILES, MODEL_FILE
from pipeline.store import Info, Store, write_json
from pipeline.transfer import transfer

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
    transfer(link, out.video_head(name), min(HEAD_BYTES, link.file_size_bytes), settings.download, "calibration")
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
