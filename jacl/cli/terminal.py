"""Talking to the person at the terminal. Results go to stdout, and everything else to stderr."""

import sys


class UsageError(Exception):
    """A problem with the command's arguments or files, told in one line."""


def plain(text: object) -> str:
    """Escape control characters, so that names from files cannot steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def note(message: str) -> None:
    """Tell the user what the command decided or did."""
    print(plain(message), file=sys.stderr)
