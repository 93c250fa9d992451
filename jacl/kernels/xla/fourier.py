"""Discrete Fourier transforms in plain XLA."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.kernels.problems import Problem

LARGEST_FACTOR = 1024
_USUAL_FACTOR = 32


@dataclasses.dataclass(frozen=True)
class Fourier(Problem):
    """A transform of real or complex values along some axes. It has no operand."""

    axes: tuple[int, ...]
    inverse: bool = False

    def result_for(self, x: Any, packed: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(x.shape, complex_dtype(x.dtype))


def complex_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype of the transform of values of `dtype`."""
    return np.dtype(np.complex128 if dtype in (np.float64, np.complex128) else np.complex64)


def by_xla(problem: Fourier, x: jax.Array, _: Any = None) -> jax.Array:
    """Call XLA's own transform, which gathers a sharded array."""
    return (jnp.fft.ifftn if problem.inverse else jnp.fft.fftn)(x.astype(complex_dtype(x.dtype)), axes=problem.axes)


def by_dots(problem: Fourier, x: jax.Array, _: Any = None) -> jax.Array:
    """Take Cooley and Tukey's steps as small matrix products, which XLA can shard."""
    x = x.astype(complex_dtype(x.dtype))
    for axis in problem.axes:
        rows = _along_rows(jnp.moveaxis(x, axis, -1), 1 if problem.inverse else -1)
        x = jnp.moveaxis(rows / x.shape[axis] if problem.inverse else rows, -1, axis)
    return x


def factors(length: int) -> list[int]:
    """Split a length into the sizes of its steps. What has no small factor is left whole.

    >>> factors(4096), factors(2 * 37)
    ([32, 32, 4], [2, 37])
    """
    sizes = [*range(_USUAL_FACTOR, 1, -1), *range(_USUAL_FACTOR + 1, LARGEST_FACTOR)]
    first = next((size for size in sizes if length % size == 0), length)
    return [first] if first == length else [first, *factors(length // first)]


def _along_rows(x: jax.Array, sign: int) -> jax.Array:
    *leading, length = x.shape
    size = factors(length)[0]

    def roots(rows: int, columns: int, order: int) -> np.ndarray:
        return np.exp(sign * 2j * np.pi / order * np.outer(np.arange(rows), np.arange(columns))).astype(x.dtype)

    if size == length:
        return jnp.einsum("...a,ak->...k", x, roots(size, size, size), precision="highest")
    columns = x.reshape(*leading, size, length // size)
    columns = jnp.einsum("...ab,ak->...kb", columns, roots(size, size, size), precision="highest")
    turned = columns * jnp.broadcast_to(roots(size, length // size, length), columns.shape)
    return _along_rows(turned, sign).mT.reshape(x.shape)
