"""Connected components, for things that must be decided together."""

import collections
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item", bound=Hashable)


def connected_groups(links: Iterable[Sequence[_Item]]) -> list[list[_Item]]:
    """Return the sets that arise if the items of each link are joined, by union and find.

    >>> connected_groups(["ab", "c", "db"])
    [['a', 'b', 'd'], ['c']]
    """
    parents: dict[_Item, _Item] = {}

    def root(item: _Item) -> _Item:
        while parents.setdefault(item, item) != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    for link in links:
        for item in link:
            parents[root(item)] = root(link[0])
    groups = collections.defaultdict(list)
    for item in parents:
        groups[root(item)].append(item)
    return list(groups.values())
