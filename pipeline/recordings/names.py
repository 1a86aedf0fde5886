"""Match sequences by name or glob pattern, and notice names that share a person."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

# Ways in which a name states its person. Each has the person as its one group.
_NUMBERED_PERSON = r"(?i)(?:^|[^a-z0-9])((?:p|pp|s|sub|subj|subject|participant|person|user)[-_]?\d+)"
_FIRST_WORD = r"^([A-Za-z][A-Za-z0-9]*)[-_ ]"


def matching(names: Collection[str], patterns: Iterable[str]) -> set[str]:
    """A pattern that is itself one of the names, such as `rec[1]`, stands for that name alone."""
    found = set()
    for pattern in patterns:
        found |= {pattern} if pattern in names else {name for name in names if fnmatchcase(name, pattern)}
    return found


def _people(names: Iterable[str], pattern: str) -> dict[str, str]:
    return {name: match[1] for name in names if (match := re.search(pattern, name))}


def shared_people(names: Collection[str]) -> tuple[str, dict[str, str]] | None:
    """A pattern by which some names plainly share a person, and name -> person by it; None if there is none.

    `P04_a` and `P04_b` do. A first word must repeat for two people at least, since `take_1`, `take_2` names nobody.
    """
    numbered = _people(names, _NUMBERED_PERSON)
    if numbered:
        prefix = next(iter(numbered.values())).rstrip("0123456789")
        plainer = rf"^({prefix}\d+)"
        pattern = plainer if _people(names, plainer) == numbered else _NUMBERED_PERSON
        return (pattern, numbered) if len(set(numbered.values())) < len(numbered) else None
    by_word = _people(names, _FIRST_WORD)
    repeated = [word for word, count in Counter(by_word.values()).items() if count > 1]
    return (_FIRST_WORD, by_word) if len(repeated) > 1 else None
