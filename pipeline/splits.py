"""Assign sequences to the training, validation and test splits."""

import json
from collections import defaultdict
from collections.abc import Collection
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


def stable_split(store: Store, groups: dict[str, str], options: Split, grows: bool) -> dict[str, str]:
    """The seeded split, but groups stay where the store has them if sequences have only been removed since.

    For a source that `grows` they stay after additions too, so that what was tuned on never becomes test data. A fixed
    data set is split afresh then, so that a trial on a few sequences does not decide the split of all.
    """
    known, fresh = store.read_note("split", digest(options.model_dump())), seeded_split(groups, options)
    placed = {group: known["splits"][name] for name, group in known.get("groups", {}).items()}
    kept = {name: placed.get(group, fresh[name]) for name, group in groups.items()}
    return kept if set(kept.values()) == set(SPLITS) and (grows or set(groups.values()) <= placed.keys()) else fresh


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


def _patterns(file: Path) -> dict[str, list[str]]:
    try:
        listed = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{file} cannot be read as JSON ({error}). Mend it, or remove split.file.") from None
    if not isinstance(listed, dict) or not all(
        split in SPLITS and isinstance(patterns, list) and all(isinstance(pattern, str) for pattern in patterns)
        for split, patterns in listed.items()
    ):
        raise UserError(f'{file} must look like {{"train": ["name or pattern"], "val": [...], "test": [...]}}.')
    return listed


def unmatched(file: Path, names: Collection[str]) -> list[str]:
    """The split file's entries that name no sequence."""
    patterns = [pattern for listed in _patterns(file).values() for pattern in listed if pattern not in names]
    return [pattern for pattern in patterns if not any(matches(name, [pattern]) for name in names)]


def read_split(file: Path, names: Collection[str]) -> dict[str, str]:
    """Sequence -> split, for those of `names` that the split file lists."""
    listed, assignment = _patterns(file), {}
    for name in names:
        found = [split for split, patterns in listed.items() if matches(name, patterns)]
        if len(found) > 1:
            raise UserError(f"{file} puts {name} in both {found[0]} and {found[1]}. Splits must be disjoint.")
        if found:
            assignment[name] = found[0]
    if not assignment:
        raise UserError(f"{file} names none of the source's sequences. Mend it, or remove split.file.")
    return assignment
