"""The one error that users are meant to read."""


class UserError(Exception):
    """Bad input or a missing step. The message names the file, the cause and the mend."""
