"""The error that only the command line can meet."""

from wiretag.serdes.errors import WiretagError


class UsageError(WiretagError):
    """An argument or an input file cannot be used. Fix it, and run the command again."""
