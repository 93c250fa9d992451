"""Conversion between dtypes."""

import functools
from typing import Annotated

import jax
import numpy as np
from jax.typing import DTypeLike

from jacl.arithmetic.steps.integers import narrow
from jacl.core import types
from jacl.core.config import Config, Overflow, config, integer, read_dtype
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan
from jacl.core.spec import Spec
from jacl.kernels.dispatch import formula_plan


@config
class CastConfig(Config):
    """Options of `cast`.

    Attributes:
        dtype: The dtype of the result.
        overflow: "saturate" or "wrap", from one integer dtype to another. Floats always saturate.
        shift: Bits by which integers move: left if `dtype` is wider, and right if it is narrower.
    """

    dtype: Annotated[DTypeLike, read_dtype]
    overflow: Overflow = "saturate"
    shift: Annotated[int, integer(0, 7)] = 0


@operator(types.ANY, returns=jax.Array)
def cast(x: Spec, *, config: CastConfig) -> Plan:
    """Convert values to another dtype. Of a `QuantizedArray` it converts the stored values, and gives a plain array.

    Floats truncate towards zero and saturate, and NaN gives 0. Whatever is not zero gives True.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.cast(jnp.array([-5, 300], jnp.int16), config=jacl.CastConfig(dtype=jnp.uint8)).tolist()
    [0, 255]
    """
    dtype = np.dtype(config.dtype)
    is_usable = dtype.name in types.ANY and jax.dtypes.canonicalize_dtype(dtype) == dtype
    require(is_usable, "dtype", dtype, "it must be a dtype of numbers that JAX holds: 64 bits need x64")
    require(x.dtype.kind != "c" or dtype.kind == "c", "dtype", dtype, f"it would lose half of {x.dtype}")
    between_integers = x.dtype.kind in "iu" and dtype.kind in "iu"
    resized = between_integers and x.dtype.itemsize != dtype.itemsize
    require(resized or not config.shift, "shift", config.shift, "it is for integers that change their width")
    if not between_integers:
        return formula_plan(Spec(x.shape, dtype), jax.lax.convert_element_type, [x], new_dtype=dtype)
    options = {"dtype": dtype, "saturate": config.overflow == "saturate", "shift": config.shift}
    return formula_plan(Spec(x.shape, dtype), _cast_integers, [x], **options)


def _cast_integers(x: jax.Array, *, dtype: np.dtype, saturate: bool, shift: int) -> jax.Array:
    convert = functools.partial(narrow, dtype=dtype, saturate=saturate)
    return convert(x) << shift if dtype.itemsize > x.dtype.itemsize else convert(x >> shift)
