"""Finds sizes that a model with free axes takes."""

import itertools
from collections.abc import Iterable, Iterator

from jacl.core.errors import ModelError, ValidationError
from jacl.graph.free_axes import pinned
from jacl.graph.source import Network

Size = tuple[int, ...]  # The length of each free axis.

# The first four leave every remainder of 4. Multiples of 32 follow, then short lengths for models that have a limit.
_LENGTHS = (67, 94, 129, 160, 224, 352, 416, 38, 29, 19, 12, 11, 7, 6, 5, 4, 3, 2)
_FACTORS = (2, 3, 5)
_WANTED_SIZES = 4
_MOST_GROUPED_AXES = 4
_LONGEST_SEQUENCE, _LONGEST_SIDE = 4096 + 32, 1024 + 32


class Sizes:
    """Translates a network at other sizes than its own."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._inputs = [network.source.tensors[index] for index in network.source.inputs]
        self._axes = [(position, axis) for position, tensor in enumerate(self._inputs) for axis in tensor.free_axes]
        self.own: Size = tuple(self._inputs[position].shape[axis] for position, axis in self._axes)

    def at(self, size: Size) -> Network | None:
        """Return the network at a size, or None if it does not take that."""
        if size == self.own:
            return self._network
        shapes = [list(tensor.shape) for tensor in self._inputs]
        for (position, axis), length in zip(self._axes, size, strict=True):
            shapes[position][axis] = length
        try:
            source = pinned(self._network.source, dict(enumerate(map(tuple, shapes))))
            network = source.translate(self._network.profile)
        except (ModelError, ValidationError):
            return None
        return None if network.problems else network

    def samples(self) -> Iterator[tuple[Size, Network]]:
        """Yield the network at its own size, at some others, and with each group of axes that can change alone."""
        yield self.own, self._network
        equal = ((length,) * len(self.own) for length in _LENGTHS)
        longer = (tuple(length + step for length in self.own) for step in (1, 2, 3))
        multiples = (tuple(length * factor for length in self.own) for factor in _FACTORS)
        found = []
        for size, network in itertools.islice(self._taken([*equal, *longer, *multiples]), _WANTED_SIZES):
            found.append(size)
            yield size, network
        changed: set[int] = set()
        for count in range(1, min(len(self.own), _MOST_GROUPED_AXES + 1) if found else 0):
            for group in itertools.combinations(range(len(self.own)), count):
                mixes = [_mixed(found[0], other, group) for other in found[1:3] if changed.isdisjoint(group)]
                for sample in self._taken(mixes):
                    changed.update(group)
                    yield sample

    def longest(self, taken: Size) -> tuple[Network, bool] | None:
        """Return the network at a length far beyond one that it takes, and whether it takes none longer."""
        count, low = len(self.own), max(taken)
        high = _LONGEST_SEQUENCE if all(len(tensor.free_axes) < 2 for tensor in self._inputs) else _LONGEST_SIDE
        if (network := self.at((high,) * count)) is not None:
            return network, False
        while high > low + 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.at((middle,) * count) is None else (middle, high)
        network = self.at((low,) * count)
        return None if network is None else (network, True)

    def _taken(self, sizes: Iterable[Size]) -> Iterator[tuple[Size, Network]]:
        for size in dict.fromkeys(sizes):
            if size != self.own and (network := self.at(size)) is not None:
                yield size, network


def _mixed(size: Size, other: Size, group: tuple[int, ...]) -> Size:
    return tuple(other[at] if at in group else length for at, length in enumerate(size))
