"""Checks a row's results before it is timed."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from bench.sweep import tensors
from bench.sweep.call import Call
from jacl.core import dtypes

_MOST_COMPARED = 2**21
_QUANTIZED_STEPS = 1.5


def matches_reference(call: Call, kind: str, results: Any, outputs: Sequence[np.ndarray]) -> bool:
    """Compare the outputs with the reference's real values. `results` are their specs, with their quantizations."""
    specs = jax.tree.leaves(results, is_leaf=lambda node: isinstance(node, jacl.QuantizedArray))
    expected = tensors.expected(call, is_wide=kind.endswith(("64", "128")))
    return all(_matches(call, *result) for result in zip(specs, outputs, expected, strict=False))


def _matches(call: Call, spec: Any, output: np.ndarray, reference: Any) -> bool:
    step = reference.numel() // _MOST_COMPARED | 1
    expected = reference.detach().flatten()[::step].cpu().numpy()
    actual = output.ravel()[: reference.numel() : step]
    if actual.shape != expected.shape or not expected.size:
        return False
    if isinstance(spec, jacl.QuantizedArray):
        expected = expected / np.float32(spec.quantization.scale) + spec.quantization.zero_point
        tolerance: Any = 0.5 if call.selects else call.steps or _QUANTIZED_STEPS
    elif jnp.issubdtype(actual.dtype, jnp.inexact):
        precision = max(2 * float(jnp.finfo(actual.dtype).eps), 1e-4) * call.slack
        tolerance = 0 if call.selects else precision * (np.abs(expected) + np.abs(expected).mean())
    else:
        tolerance = call.steps or 0
    wide = np.complex128 if actual.dtype.kind == "c" else np.float64
    expected = expected.astype(wide)
    if jnp.issubdtype(actual.dtype, jnp.integer):
        expected = expected.clip(*dtypes.limits(actual.dtype))
    return bool(np.mean(~(np.abs(actual.astype(wide) - expected) <= tolerance)) <= call.misses)


def matches_portable(function: Callable[..., Any], arguments: Sequence[Any], outputs: Sequence[np.ndarray]) -> bool:
    """Tell whether integer outputs have exactly the bytes that the portable kernels give."""
    if any(jnp.issubdtype(output.dtype, jnp.inexact) for output in outputs):
        return True
    with jacl.use_backend("xla"):
        portable = jax.tree.leaves(jax.jit(function)(*arguments))
    return all(np.array_equal(*pair) for pair in zip(outputs, portable, strict=True))
