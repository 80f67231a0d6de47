"""`python -m wiretag` is the `wiretag` command."""

from wiretag.cli import main

main()
