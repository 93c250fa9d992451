"""Primitives that follow the order along an axis: running reductions, rankings and sorts."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive

from jacl.core import dtypes
from jacl.formats.jaxpr.indexing import take
from jacl.formats.jaxpr.step import expands, translates
from jacl.formats.jaxpr.terms import Term
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.graph.rewrites import functions
from jacl.ops.reduction.ordered import TopKConfig, cumsum, top_k

_RUNNING = {"cumprod": jnp.multiply, "cummax": jnp.maximum, "cummin": jnp.minimum, "cumlogsumexp": jnp.logaddexp}
_IN_TOTAL_ORDER = {"lt_to": jnp.less, "le_to": jnp.less_equal, "eq_to": jnp.equal}

_sort_key_p = Primitive("sort_key")
_sort_key_p.def_impl(functions.sort_key)
_sort_key_p.def_abstract_eval(lambda x: jax.core.ShapedArray(x.shape, np.int32))


@translates("sort_key")
def _sort_key(term: Term, editor: ViewEditor, x: View) -> View:
    return View.of(editor.apply_function(functions.sort_key, editor.array(x), dtypes.INT32))


def _as_integers(x: jax.Array) -> jax.Array:
    """Return integers in the same order. Runtimes rank NaN and the two zeros in other ways than JAX."""
    if x.dtype == dtypes.FLOAT32:
        return _sort_key_p.bind(x)
    return x.astype(np.int32) if x.dtype.itemsize < 4 else x


@translates("cumsum")
def _cumsum(term: Term, editor: ViewEditor, x: View) -> View:
    axis = x.axes[term.params["axis"]]
    return x if axis is None else x.over(editor.apply(cumsum, x.value, axis=axis, reverse=term.params["reverse"]))


@expands(*_RUNNING)
def _running(term: Term, x: jax.Array) -> jax.Array:
    """A parallel prefix scan: each round combines values that lie twice as far apart as in the last."""
    axis, is_reverse, distance = term.params["axis"], term.params["reverse"], 1
    while distance < (length := x.shape[axis]):
        earlier, later = (lax.slice_in_dim(x, start, start + length - distance, axis=axis) for start in (0, distance))
        start, combined = length - distance if is_reverse else 0, _RUNNING[term.primitive](earlier, later)
        done = lax.slice_in_dim(x, start, start + distance, axis=axis)
        x, distance = lax.concatenate([combined, done] if is_reverse else [done, combined], axis), 2 * distance
    return x


@expands(*_IN_TOTAL_ORDER)
def _compare_in_total_order(term: Term, a: jax.Array, b: jax.Array) -> jax.Array:
    return _IN_TOTAL_ORDER[term.primitive](_as_integers(a), _as_integers(b))


@expands("top_k")
def _top_k(term: Term, x: jax.Array) -> list[jax.Array]:
    axis = term.params["axis"]
    rows = jnp.moveaxis(x, axis, -1)
    indices = top_k(_as_integers(rows), config=TopKConfig(k=term.params["k"]))[1]
    return [jnp.moveaxis(result, -1, axis) for result in (_along_rows(rows, indices), indices)]


@expands("sort")
def _sort(term: Term, *operands: jax.Array) -> list[jax.Array]:
    """`top_k` is stable, so it sorts by one key after another, from the last."""
    axis = term.params["dimension"]
    arrays = [jnp.moveaxis(x, axis, -1) for x in operands]
    for position in reversed(range(term.params["num_keys"])):
        key = arrays[position]
        if key.dtype == dtypes.FLOAT32:  # A sort takes all NaNs for one largest value, and the two zeros for one.
            key = jnp.where(jnp.isnan(key), np.iinfo(np.int32).max, jnp.where(key == 0, 0, _as_integers(key)))
        indices = top_k(~_as_integers(key), config=TopKConfig(k=key.shape[-1]))[1]
        arrays = [_along_rows(x, indices) for x in arrays]
    return [jnp.moveaxis(x, -1, axis) for x in arrays]


def _along_rows(x: jax.Array, indices: jax.Array) -> jax.Array:
    firsts = jnp.arange(x.size // x.shape[-1], dtype=np.int32).reshape(*x.shape[:-1], 1) * x.shape[-1]
    return take(x.ravel(), firsts + indices, 0)
