"""Runs an unchanged function on arguments that hold quantized weights."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from jacl.core.errors import naming, require
from jacl.ops.linear.quantized_operand import MatrixOperator
from jacl.ops.linear.quantized_weight import is_quantized
from jacl.weights.calls import Call

_Result = TypeVar("_Result")


def with_quantized_weights(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Return a function that also takes trees from `quantize_weights`, in any of its arguments.

    `function` is traced with a float array in the place of each `QuantizedWeight`. Its products by those go to the int8
    and int4 kernels, and any other use reads the dequantized values. So the result is that of the dequantized weights,
    except that a kernel may round its activations. Put `jax.jit` around the returned function.

    >>> import jacl, jax, jax.numpy as jnp
    >>> layer = lambda params, x: x @ params["w"]
    >>> weights = jacl.quantize_weights(layer, {"w": jnp.ones((128, 64))}, jnp.ones((1, 128)))
    >>> jax.jit(jacl.with_quantized_weights(layer))(weights, jnp.ones((5, 128))).shape
    (5, 64)
    """
    with naming("with_quantized_weights"):
        require(callable(function), "function", f"a {type(function).__name__}", "it must be callable")

    @functools.wraps(function, updated=())
    def run(*args: Any, **kwargs: Any) -> _Result:
        call = Call.of(function, args, kwargs)
        return call.run({}) if any(map(is_quantized, call.leaves)) else function(*args, **kwargs)

    return run


MatrixOperator.interpreter = staticmethod(with_quantized_weights)


def dequantize_weights(weights: Any) -> Any:
    """Return a tree with the float array of each `QuantizedWeight` in its place."""
    return jax.tree.map(lambda leaf: leaf.dequantize() if is_quantized(leaf) else leaf, weights, is_leaf=is_quantized)
