"""The error that users are meant to see."""


class PartloopError(ValueError):
    """A fault that the user can mend. The message names the cause and the remedy."""
