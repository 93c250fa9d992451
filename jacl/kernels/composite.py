"""Kernels that are built from other problems, which go through the selection table again."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax

from jacl.core import dtypes
from jacl.kernels.call import AnyCall, Call
from jacl.kernels.epilogue import apply_to_arrays
from jacl.kernels.formats import Integers
from jacl.kernels.layouts import Weights
from jacl.kernels.offsets import signed_zero_point
from jacl.kernels.parameters import Parameters, offset_of
from jacl.kernels.problems import Convolution
from jacl.kernels.xla import dynamic_range
from jacl.kernels.xla.windows import per_channel

Run = Callable[[AnyCall], jax.Array]


def by_bytes(run: Run, call: Call[Convolution, Parameters]) -> jax.Array:
    """Multiply 16-bit operands as `256 * high byte + low byte`: 8-bit products, which are joined in int64."""
    sums, bias = _wide_sums(run, call), call.packed.bias
    with jax.enable_x64(True):
        if bias is not None:
            sums += per_channel(bias.astype(np.int64) if bias.ndim == 1 else lax.bitcast_convert_type(bias, np.int64))
    return apply_to_arrays(call.packed.epilogue, sums, call.inputs[1:])


def _wide_sums(run: Run, call: Call[Convolution, Parameters]) -> jax.Array:
    if call.problem.w.dtype == dtypes.INT16:
        high, low = (_wide_sums(run, _with_weights(call, part)) for part in _bytes_of(call.packed.weights.ohwi))
    else:
        high, low = (run(_byte_call(call, part)) for part in _bytes_of(call.x))
    with jax.enable_x64(True):
        return (high.astype(np.int64) << 8) + low.astype(np.int64)


def _bytes_of(values: jax.Array) -> tuple[jax.Array, jax.Array]:
    return (values >> 8).astype(np.int8), values.astype(np.uint8)


def _with_weights(call: Call[Convolution, Parameters], ohwi: jax.Array) -> Call[Convolution, Parameters]:
    parameters = Parameters(Weights.in_order(ohwi), offset=offset_of(0, ohwi.dtype))
    return call.replace(problem=dataclasses.replace(call.problem, w=Integers(ohwi.dtype)), packed=parameters)


def _byte_call(call: Call[Convolution, Parameters], x: Any, **changes: Any) -> Call[Convolution, Parameters]:
    """Return the call that gives the int32 sums for 8-bit values whose zero point is 0."""
    problem = dataclasses.replace(call.problem, x=Integers(x.dtype), activation=None, **changes)
    packed, zero = call.packed, 0 if problem.depthwise else signed_zero_point(0, x.dtype)
    sums, folded = packed.sums, None if packed.sums is None else packed.sums * -zero
    parameters = Parameters(packed.weights, None, (), np.zeros((), np.int32), packed.offset, None, sums, folded)
    return call.replace(problem=problem, inputs=(x,), packed=parameters)


def low_byte_call(call: Call[Convolution, Parameters]) -> Call[Convolution, Parameters] | None:
    """Return the call for which to pack a 16-bit layer's weights. int16 weights are split on each call."""
    return (
        _byte_call(call, jax.ShapeDtypeStruct(call.x.shape, np.uint8)) if call.problem.w.dtype in dtypes.BYTES else None
    )


def with_packed_weights(parameters: Parameters, narrow: Parameters) -> Parameters:
    return parameters.replace(weights=narrow.weights, sums=narrow.sums)


def around_integers(run: Run, call: Call[Convolution, Parameters]) -> jax.Array:
    """Compute a dynamic-range layer as an 8-bit one between XLA's own conversions."""
    packed = call.packed.portable(call.problem)

    def integer_sums(x: jax.Array) -> jax.Array:
        return run(_byte_call(call.replace(packed=packed), x, window=call.problem.window.unpadded))

    y = dynamic_range.convolution(integer_sums, call.problem, call.x, packed)
    return apply_to_arrays(packed.epilogue, y, call.inputs[1:])
