"""Reading an array's bytes as another dtype."""

from typing import Annotated

import jax
import numpy as np
from jax.typing import DTypeLike

from jacl.core import types
from jacl.core.config import Config, config, read_dtype
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec
from jacl.kernels import operations as problems
from jacl.kernels.dispatch import dispatch_plan

_KINDS = (*types.FLOATS, *types.INTEGERS)


@config
class BitcastConfig(Config):
    """Options of `bitcast`.

    Attributes:
        dtype: The dtype of the result.
    """

    dtype: Annotated[DTypeLike, read_dtype]


@operator(_KINDS)
def bitcast(x: Spec, *, config: BitcastConfig) -> Plan:
    """Read the bytes of `x` as another dtype, in little-endian order.

    A narrower dtype adds a last axis for the parts of each value, and a wider one takes that axis away.

    >>> import jacl, jax.numpy as jnp
    >>> jacl.bitcast(jnp.int16([258]), config=jacl.BitcastConfig(dtype=jnp.uint8)).tolist()
    [[2, 1]]
    """
    dtype = np.dtype(config.dtype)
    is_usable = dtype.name in _KINDS and jax.dtypes.canonicalize_dtype(dtype) == dtype
    require(is_usable, "dtype", dtype, "it must be a dtype of real numbers that JAX holds: 64 bits need x64")
    shape = x.shape
    if dtype.itemsize < x.dtype.itemsize:
        shape = (*shape, x.dtype.itemsize // dtype.itemsize)
    elif dtype.itemsize > x.dtype.itemsize:
        parts = dtype.itemsize // x.dtype.itemsize
        require(shape[-1:] == (parts,), "x", x, f"its last axis must hold the {parts} parts of each {dtype}")
        shape = shape[:-1]
    plan = Plan(Spec(shape, dtype), compiled(jax.lax.bitcast_convert_type, new_dtype=dtype))
    return dispatch_plan(plan, problems.Move, [x], views=())
