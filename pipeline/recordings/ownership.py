"""A store belongs to one source, and the two lie apart."""

from collections.abc import Collection
from typing import Any

from scanpath3d.pipeline.engine.files import write_json
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


def check_apart(settings: Settings) -> None:
    folder, store = settings.source.folder, settings.store
    if folder and store.is_relative_to(folder):
        raise UserError(f"The store {store} lies inside source.path, {folder}. Set `store` to a folder outside it.")
    if folder and folder.is_relative_to(store):
        raise UserError(f"source.path, {folder}, lies inside the store {store}. Set `store` to another folder.")


def _mostly_shared(known: Collection[str], found: Collection[str]) -> bool:
    return not known or 2 * len(set(known) & set(found)) > min(len(set(known)), len(set(found)))


def _describe(owner: dict[str, Any]) -> str:
    has_location = owner["location"] != str(None)  # the simulator has none
    return f"{owner['kind']}, {owner['location']}" if has_location else str(owner["kind"])


def check_owner(settings: Settings, store: Store, names: Collection[str], contents: dict[str, str]) -> None:
    """A source in another place is the same if most of its recordings are.

    `names` are all of its sequences, and `contents` is sequence -> content id for those that the run splits.
    """
    source, owner = settings.source, store.read_note("source", "owner")
    notes = store.note("recordings", "").parent.glob("*.done.json")
    names_read = {note.name.removesuffix(".done.json") for note in notes}
    if not names_read:  # nothing has come of any source yet, as after a mistyped path
        return
    if owner:
        in_place = owner["location"] == str(source.location)
        moved = _mostly_shared(owner["contents"].values(), contents.values())
        same = owner["kind"] == source.kind and (in_place or moved)
    else:  # format 1 kept only the names
        same = not names_read.isdisjoint(names)
    if not same:
        theirs = f" ({_describe(owner)})" if owner else ""
        raise UserError(
            f"The store {store.root} holds the work of another source{theirs}. "
            "Set `store` to a new folder, at the top of the settings file."
        )


def record_owner(settings: Settings, store: Store, contents: dict[str, str]) -> None:
    known = store.read_note("source", "owner").get("contents", {})
    owner = {"kind": settings.source.kind, "location": str(settings.source.location), "contents": known | contents}
    write_json(store.note("source", "owner"), owner)
