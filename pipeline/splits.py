"""Assign sequences to the training, validation and test splits."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pipeline.errors import UserError
from pipeline.settings import Split
from pipeline.sources.catalog import matches
from pipeline.store import Store, digest, write_json

SPLITS = ("train", "val", "test")


def seeded_split(groups: dict[str, str], options: Split) -> dict[str, str]:
    """Sequence -> split, given sequence -> group. Groups stay whole; the shares are met as nearly as that allows."""
    members = defaultdict(list)
    for name, group in groups.items():
        members[group].append(name)
    left = sorted(members, key=lambda group: digest(options.seed, group))
    assignment = dict.fromkeys(groups, "train")
    for split, share in (("test", options.test), ("val", options.val)):
        wanted, taken = round(share * len(groups)), 0
        for group in list(left):
            if len(left) > 1 and (taken == 0 or taken + len(members[group]) <= wanted):
                left.remove(group)
                taken += len(members[group])
                assignment |= dict.fromkeys(members[group], split)
    return assignment


def stable_split(store: Store, groups: dict[str, str], options: Split) -> dict[str, str]:
    """The seeded split, or the store's earlier one if sequences have only been removed since."""
    known = store.read_note("split", digest(options.model_dump()))
    if groups.items() <= known.get("groups", {}).items():
        kept = {name: known["splits"][name] for name in groups}
        if set(kept.values()) == set(SPLITS):
            return kept
    return seeded_split(groups, options)


def save_split(store: Store, groups: dict[str, str], options: Split, splits: dict[str, str]) -> None:
    """Remember a seeded split, and write it as a split file."""
    key, file = digest(options.model_dump()), store.root / "split.json"
    known = store.read_note("split", key)
    if not (splits.items() <= known.get("splits", {}).items() and groups.items() <= known["groups"].items()):
        write_json(store.note("split", key), {"splits": splits, "groups": groups})
    lists = {split: [name for name in splits if splits[name] == split] for split in SPLITS}
    if store.read_note("split", "written") != lists or not file.exists():
        write_json(file, lists)
        write_json(store.note("split", "written"), lists)


def read_split(file: Path, names: Iterable[str]) -> dict[str, str]:
    """Sequence -> split, for those of `names` that the split file lists."""
    try:
        listed = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{file} cannot be read as JSON ({error}). Mend it, or remove split.file.") from None
    if not isinstance(listed, dict) or not all(
        split in SPLITS and isinstance(patterns, list) and all(isinstance(pattern, str) for pattern in patterns)
        for split, patterns in listed.items()
    ):
        raise UserError(f'{file} must look like {{"train": ["name or pattern"], "val": [...], "test": [...]}}.')
    assignment = {}
    for name in names:
        found = [split for split, patterns in listed.items() if matches(name, patterns)]
        if len(found) > 1:
            raise UserError(f"{file} puts {name} in both {found[0]} and {found[1]}. Splits must be disjoint.")
        if found:
            assignment[name] = found[0]
    if not assignment:
        raise UserError(f"{file} names none of the source's sequences. Mend it, or remove split.file.")
    return assignment
