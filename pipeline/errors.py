"""The one error that users are meant to read."""

from collections.abc import Sequence

OUT_OF_MEMORY = "there is not enough memory. Close other programs, or lower compute.workers or the model's batch."


class UserError(Exception):
    """Bad input or a missing step. The message names the file, the cause and the fix."""


def some_of(names: Sequence[object], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + more
