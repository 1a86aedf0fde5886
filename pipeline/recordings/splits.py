"""Assign sequences to the training, validation and test splits."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.names import matching
from scanpath3d.pipeline.settings import Split

SPLITS = ("train", "val", "test")


def seeded_split(groups: Mapping[str, str], options: Split, placed: Mapping[str, str]) -> dict[str, str]:
    """Sequence -> split, given sequence -> group. Sequences in `placed` keep their split.

    The other groups stay whole, and bring each split as near to its share as that allows.
    """
    members = defaultdict(list)
    for name, group in groups.items():
        if name not in placed:
            members[group].append(name)
    waiting = sorted(members, key=lambda group: digest(options.seed, group))
    assignment = {name: placed.get(name, "train") for name in groups}
    counts = Counter(placed[name] for name in groups if name in placed)
    kept_for_training = 0 if counts["train"] else 1
    for split, share in (("test", options.test), ("val", options.val)):
        wanted = round(share * len(groups))
        for group in list(waiting):
            fits = counts[split] == 0 or counts[split] + len(members[group]) <= wanted
            if fits and len(waiting) > kept_for_training:
                waiting.remove(group)
                counts[split] += len(members[group])
                assignment |= dict.fromkeys(members[group], split)
    return assignment


def fold_name(fold: int) -> str:
    return f"fold{fold + 1}"


def seeded_folds(groups: Mapping[str, str], options: Split, placed: Mapping[str, str]) -> dict[str, str]:
    """Sequence -> the name of the fold that tests it. Each new group joins the fold with the fewest groups."""
    assert options.folds
    fold_of = {groups[name]: placed[name] for name in groups if name in placed}
    sizes = Counter(fold_of.values())
    for group in sorted(set(groups.values()) - fold_of.keys(), key=lambda group: digest(options.seed, group)):
        fold_of[group] = min(map(fold_name, range(options.folds)), key=sizes.__getitem__)
        sizes[fold_of[group]] += 1
    return {name: placed.get(name, fold_of[group]) for name, group in groups.items()}


def split_of_fold(fold: int, folds: Mapping[str, str], groups: Mapping[str, str], options: Split) -> dict[str, str]:
    """Sequence -> split in one fold, given sequence -> fold name. Groups of the other folds are drawn to validate."""
    others = {groups[name] for name in folds if folds[name] != fold_name(fold)}
    wanted = round(options.val * len({groups[name] for name in folds}))
    drawn = sorted(others, key=lambda group: digest(options.seed, fold, group))
    validating = set(drawn[: min(max(wanted, 1), len(drawn) - 1)])
    splits = {name: "val" if groups[name] in validating else "train" for name in folds}
    return splits | {name: "test" for name in folds if folds[name] == fold_name(fold)}


def merge_copies(groups: Mapping[str, str], contents: Mapping[str, str]) -> dict[str, str]:
    """Sequence -> group, where groups that hold recordings with the same content have become one."""
    merged_into: dict[str, str] = {}

    def root(group: str) -> str:
        while group in merged_into:
            group = merged_into[group]
        return group

    first_with: dict[str, str] = {}
    for name, group in groups.items():
        kept, merged = sorted([root(first_with.setdefault(contents[name], group)), root(group)])
        if kept != merged:
            merged_into[merged] = kept
    return {name: root(group) for name, group in groups.items()}


def parted(labels: Mapping[str, str], splits: Mapping[str, str]) -> list[tuple[str, str]]:
    """Pairs of sequences that share a label, such as their person, and lie in different splits."""
    first_with: dict[str, str] = {}
    pairs = [(first_with.setdefault(labels[name], name), name) for name in splits if name in labels]
    return [(first, name) for first, name in pairs if splits[first] != splits[name]]


def as_lists(assignment: Mapping[str, str]) -> dict[str, list[str]]:
    """The form of a split file."""
    return {split: [name for name in assignment if assignment[name] == split] for split in SPLITS}


def read_patterns(file: Path) -> dict[str, list[str]]:
    """Split -> names or patterns."""
    try:
        listed = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{file} cannot be read as JSON ({error}). Fix it, or remove it.") from None
    if not isinstance(listed, dict) or not all(
        split in SPLITS and isinstance(patterns, list) and all(isinstance(pattern, str) for pattern in patterns)
        for split, patterns in listed.items()
    ):
        raise UserError(f'{file} must look like {{"train": ["name or pattern"], "val": [...], "test": [...]}}.')
    return listed


def unmatched(file: Path, names: Collection[str]) -> list[str]:
    """The split file's entries that name no sequence."""
    return [pattern for listed in read_patterns(file).values() for pattern in listed if not matching(names, [pattern])]


def read_split(file: Path, names: Collection[str]) -> dict[str, str]:
    """Sequence -> split, for those of `names` that the split file lists."""
    assignment: dict[str, str] = {}
    for split, patterns in read_patterns(file).items():
        for name in sorted(matching(names, patterns)):
            if assignment.setdefault(name, split) != split:
                raise UserError(f"{file} puts {name} in both {assignment[name]} and {split}. Splits must be disjoint.")
    return {name: assignment[name] for name in names if name in assignment}
