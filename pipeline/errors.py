"""The one error that users are meant to read."""

OUT_OF_MEMORY = "there is not enough memory. Close other programs, or lower compute.workers or the model's batch."


class UserError(Exception):
    """Bad input or a missing step. The message names the file, the cause and the fix."""
