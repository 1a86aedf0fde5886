"""Assign sequences to the training, validation and test splits."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pipeline.errors import UserError
from pipeline.settings import Split
from pipeline.sources.catalog import matches
from pipeline.store import digest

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
