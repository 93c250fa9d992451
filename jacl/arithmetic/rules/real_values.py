"""Quantized operators that runtimes compute in floats, in no fixed order.

Here they run in float64 and are rounded to float32 once, so that the order of the steps, which differs between
devices, does not reach the stored result.
"""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from jacl.arithmetic.array_values import ArrayValue, evaluate, load
from jacl.arithmetic.rules.affine import Affine, Quantize
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.arithmetic.steps.float32 import Float32
from jacl.core import dtypes
from jacl.core.spec import Spec

Affines = tuple[Affine | None, ...]


def affines_of(*specs: Spec) -> Affines:
    """Return the `Affine` of each array, or None for a plain one. `on_real_values` takes that of its result last."""
    return tuple(None if spec.quantization is None else Affine.for_array(spec) for spec in specs)


def on_real_values(
    function: Callable[..., jax.Array], arrays: Sequence[jax.Array], affines: Affines, dtype: np.dtype
) -> jax.Array:
    """Apply a function of float arrays, and store its result as `dtype`. Quantized ties go away from zero."""
    *sources, target = affines
    reals = [
        ArrayValue.of(array) if source is None else load(source).real(ArrayValue.of(array))
        for array, source in zip(arrays, sources, strict=True)
    ]
    if target is None:
        return function(*(real.array.astype(dtypes.accumulator(dtype)) for real in reals)).astype(dtype)
    with jax.enable_x64(True):
        result = Float32.of(function(*(real.exact.wide for real in reals))).narrow()
    return evaluate(Clamped(Quantize(target, divides=True), dtype), result)
