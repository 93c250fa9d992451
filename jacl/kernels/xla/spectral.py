"""Float convolutions that take fewer multiplications, in a transformed domain."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes
from jacl.core.sharding import reshape
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Convolution
from jacl.kernels.xla import fourier
from jacl.kernels.xla.floating import finish
from jacl.kernels.xla.windows import pad_image

LONGEST_WINOGRAD_KERNEL = 7
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)


def winograd(problem: Convolution, x: jax.Array, packed: Parameters) -> jax.Array:
    """Compute tiles of up to 4x4 outputs as `A.T @ ((G @ w @ G.T) * (B.T @ x @ B)) @ A`, for stride 1."""
    wide, window = dtypes.accumulator(x.dtype), problem.window
    einsum = functools.partial(jnp.einsum, precision=problem.precision)
    (rows_in, rows_kernel, rows_out), (columns_in, columns_kernel, columns_out) = (
        [matrix.astype(wide) for matrix in _cook_toom(size)] for size in window.size
    )
    tiles = pad_image(x.astype(wide), window, 0)
    tiles = _tiles(_tiles(tiles, 2, columns_out.shape, window.output[1]), 2, rows_out.shape, window.output[0])
    spectrum = einsum("pr,qc,rcnhwk->pqnhwk", rows_in, columns_in, tiles)
    weights = einsum("pr,qc,rcko->pqko", rows_kernel, columns_kernel, packed.weights.hwio.astype(wide))
    products = einsum("pqnhwk,pqko->pqnhwo", spectrum, weights)
    sums = einsum("rp,cq,pqnhwo->nhrwco", rows_out, columns_out, products)
    batch, tile_rows, height, tile_columns, width, outputs = sums.shape
    image = reshape(sums, (batch, tile_rows * height, tile_columns * width, outputs))
    return finish(problem, image[:, : window.output[0], : window.output[1]], packed)


def _cook_toom(taps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `B.T`, `G` and `A.T`: polynomials are evaluated at a few small points and at infinity."""
    outputs = 1 if taps == 1 else 4 if taps <= 3 else 2
    count = outputs + taps - 1

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(np.array(_POINTS[: count - 1]), terms, increasing=True), np.eye(terms)[-1]])

    return np.linalg.inv(evaluation(count)).T, evaluation(taps), evaluation(outputs).T


def _tiles(x: jax.Array, axis: int, transform_shape: tuple[int, ...], length: int) -> jax.Array:
    """Cut `axis` into overlapping tiles, and put the position within a tile first."""
    step, span = transform_shape
    reach = (-(-length // step) - 1) * step + 1
    widths = [(0, reach + span - 1 - x.shape[axis] if at == axis else 0) for at in range(x.ndim)]
    padded = jnp.pad(x, widths)
    return jnp.stack([lax.slice_in_dim(padded, start, start + reach, step, axis) for start in range(span)])


def fft(problem: Convolution, x: jax.Array, packed: Parameters, *, by_dots: bool = False) -> jax.Array:
    """Multiply the image's spectrum by the conjugate of the kernel's. A stride drops outputs afterwards."""
    wide, window, groups = dtypes.accumulator(x.dtype), problem.window, problem.groups
    image = pad_image(x.astype(wide), window, 0)
    size = _smooth(image.shape[1]), _smooth(image.shape[2])
    forward, backward = (_forward_by_dots, _backward_by_dots) if by_dots else (jnp.fft.rfft2, jnp.fft.irfft2)
    gaps = [(0, 0, step - 1) for step in (*window.dilation, 1, 1)]
    kernel = forward(lax.pad(packed.weights.hwio.astype(wide), wide.type(0), gaps), size, (0, 1)).conj()
    spectrum = forward(image, size, (1, 2))
    depth, outputs = kernel.shape[2:]
    spectrum = spectrum.reshape(*spectrum.shape[:3], groups, depth)
    kernel = kernel.reshape(*kernel.shape[:3], groups, outputs // groups)
    products = jnp.einsum("nhwgk,hwkgo->nhwgo", spectrum, kernel, precision=problem.precision)
    sums = backward(products.reshape(*products.shape[:3], outputs), size, (1, 2))
    for axis in (0, 1):
        reach = (window.output[axis] - 1) * window.stride[axis] + 1
        sums = lax.slice_in_dim(sums, 0, reach, window.stride[axis], axis + 1)
    return finish(problem, sums, packed)


def _forward_by_dots(x: jax.Array, size: tuple[int, int], axes: tuple[int, int]) -> jax.Array:
    widths = [(0, size[axes.index(axis)] - x.shape[axis] if axis in axes else 0) for axis in range(x.ndim)]
    return fourier.by_dots(fourier.Fourier(axes), jnp.pad(x, widths))


def _backward_by_dots(spectrum: jax.Array, size: tuple[int, int], axes: tuple[int, int]) -> jax.Array:
    return fourier.by_dots(fourier.Fourier(axes, inverse=True), spectrum).real


def _smooth(length: int) -> int:
    """Return the next length whose only factors are 2, 3 and 5, for which transforms are fast."""
    return next(size for size in range(length, 2 * length + 1) if pow(30, size.bit_length(), size) == 0)
