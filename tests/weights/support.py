"""References for functions of quantized weights, and a view of what their programs do."""

import jax
import numpy as np

import jacl
from jacl.formats.jaxpr.jaxprs import equations_of


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def weights(*shape, seed=0):
    return normal(*shape, seed=seed + 100) / np.float32(8)


def quantized_leaves(tree):
    leaves = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, jacl.QuantizedWeight))
    return [leaf for leaf in leaves if isinstance(leaf, jacl.QuantizedWeight)]


def assert_close(actual, expected, tolerance=1e-5):
    """Compare trees, relative to the largest value of each array."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.nanmax(np.abs(theirs), initial=0))


def assert_like_dequantized(function, tree, *arguments, tolerance=1e-5):
    """The portable kernel does not round activations, so it must give JAX's own result on the dequantized leaves."""
    with jacl.use_backend("xla"):
        actual = jax.jit(jacl.with_quantized_weights(function))(tree, *arguments)
    assert_close(actual, jax.jit(function)(jacl.dequantize_weights(tree), *arguments), tolerance)


def readers(function, tree, *arguments):
    """Return the names of the primitives that read packed values, but for a gather of a few rows.

    A reshape only renames the bytes, and column scales are far smaller than a matrix.
    """
    jaxpr = jax.make_jaxpr(jacl.with_quantized_weights(function))(tree, *arguments)
    least = min(np.prod(leaf.values.shape[-2:]) for leaf in quantized_leaves(tree)) // 4
    names = set()

    def is_packed(aval):
        return aval.dtype == np.uint8 and aval.size > least

    for equation in equations_of(jaxpr):
        name, operands = equation.primitive.name, [variable.aval for variable in equation.invars]
        if name == "scan":
            pairs = zip(operands, equation.params["jaxpr"].in_avals, strict=True)
            names |= {"scanned" for outer, inner in pairs if is_packed(inner) and outer.ndim > inner.ndim}
        if name == "jacl_dispatch_at_lowering" and any(map(is_packed, operands)):
            names.add("kernel")
        elif not any(hasattr(value, "eqns") for value in jax.tree.leaves(equation.params)):
            names |= {name for variable in equation.outvars if is_packed(variable.aval)}
    return names - {"reshape", "stop_gradient", "optimization_barrier", "pvary"}
