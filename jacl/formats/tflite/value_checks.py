"""The values on which LiteRT stops with an error while it runs. A model raises on them too."""

import math
from collections.abc import Sequence

from jacl.formats.tflite.translation import Translation
from jacl.graph.guards import Bound, Requirement
from jacl.graph.ir import Value


def guarded(node: Translation, value: Value, cause: str, low: Bound, high: Bound, tested: Value | None = None) -> Value:
    """Return `value`. Reading it raises unless it, or `tested` in its place, lies from `low` to `high`."""
    return node.builder.guard(value, tested or value, Requirement(_message(node, cause), low, high))


def input_within(node: Translation, position: int, cause: str, low: Bound = -math.inf, high: Bound = math.inf) -> Value:
    """Return an input whose stored values must lie from `low` to `high`."""
    return _checked_input(node, position, Requirement(_message(node, cause), low, high))


def indices(node: Translation, position: int, length: int) -> Value:
    """Return an input of indices into an axis."""
    return input_within(node, position, f"an index lies outside its axis, of length {length}", 0, length - 1)


def coordinates(node: Translation, position: int, shape: Sequence[int]) -> Value:
    """Return an input whose last axis holds coordinates into the first axes of `shape`."""
    depth = node.spec(position).shape[-1:]
    if not depth or not 0 < depth[0] <= len(shape):  # The operator refuses it.
        return node.input(position)
    last = tuple(length - 1 for length in shape[: depth[0]])
    return input_within(node, position, f"an index lies outside the shape {list(shape)}", 0, last)


def divisor(node: Translation, position: int, zero: int = 0) -> Value:
    """Return an input that must not hold the stored value `zero`."""
    return _checked_input(node, position, Requirement(_message(node, "it divides by zero"), zero, zero, True))


def _checked_input(node: Translation, position: int, requirement: Requirement) -> Value:
    value = node.input(position)
    is_proven = requirement.holds_between(*node.workspace.ranges[node.index(position)])
    return value if is_proven else node.builder.guard(value, value, requirement)


def _message(node: Translation, cause: str) -> str:
    origin = node.builder.origin
    assert origin is not None
    inner = "" if origin.operator == node.layer.operator else f"{node.layer.operator} in "
    return f"{inner}{origin.operator} (operator {origin.layer}): {cause}"
