"""Many small arrays as one. Each argument of a jitted call costs about as much as a small kernel."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jacl.core.pytree import pytree, static


@dataclasses.dataclass(frozen=True, eq=False)
class Slice:
    """An array of 4-byte values that lies in an int32 `buffer`, from the word `start` on. Kernels read it in place."""

    buffer: Any
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def whole(tree: Any) -> Any:
    """Return a pytree with an array of its own in place of each `Slice`."""

    def cut(leaf: Any) -> Any:
        if not isinstance(leaf, Slice):
            return leaf
        return leaf.buffer[leaf.start : leaf.start + leaf.size].view(leaf.dtype).reshape(leaf.shape)

    return jax.tree.map(cut, tree)


# Each array starts at a multiple of this many words, so that a GPU can load it in wide pieces.
_ALIGNMENT = 4
_Place = tuple[int, tuple[int, ...], np.dtype]


@pytree
class Bundle:
    """A pytree whose small arrays are `joined`. `places` has an entry for each leaf, which is None for the `others`."""

    joined: Any
    others: tuple[Any, ...]
    structure: Any = static()
    places: tuple[_Place | None, ...] = static()

    @classmethod
    def of(cls, tree: Any, stays_apart: Callable[[Any], bool] = lambda leaf: False) -> "Bundle":
        """Join the NumPy arrays of 4-byte values."""
        leaves, structure = jax.tree.flatten(tree)
        words, others, places = list[np.ndarray](), [], list[_Place | None]()
        for leaf in leaves:
            if isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.itemsize == 4 and not stays_apart(leaf):
                places.append((sum(map(len, words)), leaf.shape, leaf.dtype))
                words.append(np.pad(np.ravel(leaf).view(np.int32), (0, -leaf.size % _ALIGNMENT)))
            else:
                places.append(None)
                others.append(leaf)
        return cls(np.concatenate(words) if words else None, tuple(others), structure, tuple(places))

    def open(self) -> Any:
        """Return the pytree. What was joined is a `Slice`, or a view if the bundle is in NumPy."""
        others = iter(self.others)
        tree = self.structure.unflatten(Slice(self.joined, *place) if place else next(others) for place in self.places)
        return whole(tree) if isinstance(self.joined, np.ndarray) else tree


def opened(packed: Any) -> Any:
    """Return the pytree of a bundle, or of what holds one. Any other pytree stays as it is."""
    return packed.open() if hasattr(packed, "open") else packed
