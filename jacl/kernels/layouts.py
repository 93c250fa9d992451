"""Weights as a buffer and a layout tag. A kernel that meets a tag that it does not read unpacks the buffer first.

Packing and unpacking use only what NumPy and JAX share, so they run on the host if they can, and under jit too.
"""

import abc
import dataclasses
import math
from typing import Any

import jax
import numpy as np

from jacl.core.pytree import pytree, static
from jacl.kernels.bundle import whole


@dataclasses.dataclass(frozen=True)
class Layout(abc.ABC):
    """How a buffer holds weights whose OHWI shape is `shape`. A matrix has a height and a width of 1."""

    shape: tuple[int, ...]

    @property
    def platform(self) -> str | None:
        """The platform whose kernels alone read this layout, if it is not portable."""
        return None

    @property
    def depth(self) -> int:
        """The number of terms in each sum."""
        return math.prod(self.shape[1:])

    @abc.abstractmethod
    def unpack(self, buffer: Any) -> Any:
        """Return the weights as OHWI."""


@dataclasses.dataclass(frozen=True)
class Plain(Layout):
    """An ordinary array. `order` names its axes with letters from OHWI, and one that it lacks has length 1."""

    order: str

    @classmethod
    def of(cls, shape: tuple[int, ...], order: str) -> "Plain":
        """Return the layout of an array of this shape."""
        return cls(tuple(shape[order.index(axis)] if axis in order else 1 for axis in "OHWI"), order)

    @property
    def strides(self) -> tuple[int, ...]:
        """The distance between neighbours along each of OHWI, in values. It is 0 for an axis of length 1."""
        lengths = dict(zip("OHWI", self.shape, strict=True))
        later = (self.order.partition(axis)[2] for axis in "OHWI")
        return tuple(
            math.prod(map(lengths.__getitem__, axes)) * (n > 1) for axes, n in zip(later, self.shape, strict=True)
        )

    def unpack(self, buffer: Any) -> Any:
        return buffer.transpose([self.order.index(axis) for axis in "OHWI" if axis in self.order]).reshape(self.shape)


@dataclasses.dataclass(frozen=True)
class CentredTaps(Layout):
    """8-bit depthwise weights less their zero point, as int32 HWO. `fit_int8` tells that they are known to."""

    fit_int8: bool

    def unpack(self, buffer: Any) -> Any:
        return buffer.transpose(2, 0, 1)[..., None]


@pytree
class Weights:
    """A buffer, and the tag that says how to read it."""

    buffer: Any
    layout: Layout = static()

    @classmethod
    def in_order(cls, ohwi: Any, order: str = "OHWI") -> "Weights":
        """Return OHWI weights as a plain array with its four axes in this order."""
        return cls(ohwi.transpose(["OHWI".index(axis) for axis in order]), Plain(ohwi.shape, order))

    @property
    def ohwi(self) -> Any:
        return self.layout.unpack(whole(self.buffer))

    @property
    def hwio(self) -> Any:
        return self.ohwi.transpose(1, 2, 3, 0)


def is_known(*arrays: Any) -> bool:
    """Tell whether every leaf of these pytrees is on the host, so that its values can be read."""
    return all(isinstance(leaf, np.ndarray | np.generic) for leaf in jax.tree.leaves(arrays))


def on_host(leaf: Any) -> Any:
    """Return a constant in NumPy, unless it is an argument of the program."""
    return leaf if isinstance(leaf, jax.core.Tracer) else np.asarray(leaf)


def module_of(*arrays: Any) -> Any:
    """Return `numpy` if it can compute with all these pytrees, and otherwise `jax.numpy`."""
    return np if is_known(*arrays) else jax.numpy
