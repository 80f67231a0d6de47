"""The error for a command's unusable arguments or input."""

from wiretag.serdes.errors import WiretagError


class UsageError(WiretagError):
    """An argument or an input file cannot be used. Fix it, and run the command again."""
