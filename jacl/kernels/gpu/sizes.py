"""How much work fills a GPU."""

MULTIPROCESSORS = 132  # Those of an H100.
_SMALL_PRODUCT = 2**18


def is_small(pixels: int, channels: int) -> bool:
    """Return whether a product leaves much of a large GPU idle. The smallest tiles then finish it soonest."""
    return pixels * channels <= _SMALL_PRODUCT
