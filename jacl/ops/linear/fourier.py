"""Discrete Fourier transforms."""

from collections.abc import Sequence
from typing import Annotated

import jax

from jacl.core import types
from jacl.core.config import Config, Flag, Int32, config, integer, pair
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, axes_of
from jacl.kernels.dispatch import dispatch
from jacl.kernels.xla.fourier import Fourier, complex_dtype

_KINDS = (*types.FLOATS, "complex64", "complex128")


@config
class FftConfig(Config):
    """Options of `fft`.

    Attributes:
        axis: The axis to transform.
        inverse: Whether to compute the inverse transform.
    """

    axis: Int32 = -1
    inverse: Flag = False


@config
class Fft2dConfig(Config):
    """Options of `fft2d`.

    Attributes:
        axes: The two axes to transform.
        inverse: Whether to compute the inverse transform.
    """

    axes: Annotated[Sequence[int], pair(integer())] = (-2, -1)
    inverse: Flag = False


@operator(_KINDS)
def fft(x: Spec, *, config: FftConfig = FftConfig()) -> Plan:
    """Return `y[k] = sum(x[n] * exp(-2j * pi * k * n / N))` along an axis of any length.

    The inverse flips the exponent's sign, and divides by `N`. The result is complex64, or complex128 for doubles.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.fft(jnp.array([3.0, 1.0])).real.tolist()
    [4.0, 2.0]
    """
    return _plan(x, axes_of("axis", [config.axis], x), config.inverse)


@operator(_KINDS)
def fft2d(x: Spec, *, config: Fft2dConfig = Fft2dConfig()) -> Plan:
    """Return the discrete Fourier transform along two axes of any length, as complex64 or complex128.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.fft2d(jnp.ones((2, 2))).real.tolist()
    [[4.0, 0.0], [0.0, 0.0]]
    """
    return _plan(x, axes_of("axes", config.axes, x), config.inverse)


def _plan(x: Spec, axes: tuple[int, ...], inverse: bool) -> Plan:
    require(all(x.shape[axis] != 0 for axis in axes), "x", x, f"axes {axes} must not be empty")
    return Plan(Spec(x.shape, complex_dtype(x.dtype)), compiled(_transform, problem=Fourier(axes, inverse)))


def _transform(x: jax.Array, *, problem: Fourier) -> jax.Array:
    return dispatch(problem, [x], None)
