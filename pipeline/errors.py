"""The errors that users are meant to read, and the wording that messages share."""

from collections.abc import Sequence

OUT_OF_MEMORY = "there is not enough memory. Close other programs, or lower compute.workers or the model's batch."


class UserError(Exception):
    """Bad input or a missing step. The message names the file, the cause and the fix."""


EXPECTED_ERRORS = (UserError, OSError, MemoryError)  # they get a message, and any other is a bug, with a traceback


def message_of(error: Exception) -> str:
    """For one of `EXPECTED_ERRORS`."""
    return OUT_OF_MEMORY if isinstance(error, MemoryError) else str(error)


def require_utf_8(name: str, where: object, fix: str) -> None:
    """Arrow and Dagster take no other names, though a disk may hold them."""
    shown = name.encode(errors="backslashreplace").decode()
    if shown != name:
        raise UserError(f"{where}: the name {shown} is not UTF-8 text. {fix}")


def some_of(names: Sequence[object], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(str, names[:shown])) + more


def gigabytes(count: float) -> str:
    """A count of bytes, in MB if it is small."""
    return f"{count / 1e9:.1f} GB" if count >= 1e8 else f"{count / 1e6:.1f} MB"
