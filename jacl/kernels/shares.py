"""Splitting work into equal parts."""


def even_share(length: int, most: int) -> int:
    """Return the size of the fewest equal parts, of at most `most`, that cover `length`."""
    return -(-length // -(-length // most))
