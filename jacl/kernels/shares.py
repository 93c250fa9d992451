"""Splitting work into equal parts."""

from collections.abc import Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


def even_share(length: int, most: int) -> int:
    """Return the size of the fewest equal parts, of at most `most`, that cover `length`."""
    return -(-length // -(-length // most))


def split(items: Sequence[_Item], parts: int) -> list[list[_Item]]:
    """Cut a list into equal parts."""
    size = len(items) // parts
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
