"""The bins of regions in plain XLA. Each step gathers one tap of every bin."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.arithmetic.array_values import ArrayValue, load
from jacl.arithmetic.rules.regions import BinRule, Taps
from jacl.core import dtypes

_REGIONS_AT_ONCE = 16


def bins(x: jax.Array, images: jax.Array, rows: Taps, columns: Taps, rule: BinRule) -> jax.Array:
    """Compute a `Regions` problem."""
    x, own = jnp.asarray(x), load(rule)
    with jax.enable_x64(True):
        if rows.weights is None:
            largest = _largest(x, images, rows, columns, own)
            is_empty = _down(rows.counts == 0) | _across(columns.counts == 0)
            if rule.source is None:
                return jnp.where(is_empty, 0, largest)
            stored = own.of_key(ArrayValue.of(largest), ArrayValue(is_empty))
        elif rule.source is None:
            weighted = _weighted if rows.counts is None else _weighted_in_loops
            return weighted(rule, x, images, rows, columns).astype(rule.dtype)
        else:
            stored = own.of_sum(ArrayValue(_weighted(own, x, images, rows, columns)))
        return stored.clip(*dtypes.limits(rule.dtype)).array.astype(rule.dtype)


def _down(array: jax.Array) -> jax.Array:
    return array[:, :, None, None]


def _across(array: jax.Array) -> jax.Array:
    return array[:, None, :, None]


def _pixels(x: jax.Array, images: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
    """Return the position of each bin's cell among all the pixels, with a last axis of length 1."""
    return (images[:, None, None, None] * x.shape[1] + _down(rows)) * x.shape[2] + _across(columns)


def _read(x: jax.Array, pixels: jax.Array) -> jax.Array:
    return x.reshape(-1, x.shape[3]).at[pixels[..., 0]].get(mode="clip", wrap_negative_indices=False)


def _over_taps(taps: Taps, body: Callable[[Any, Any], Any], carry: Any) -> Any:
    if taps.counts is None:
        return functools.reduce(lambda carry, tap: body(tap, carry), range(taps.cells.shape[2]), carry)
    return lax.fori_loop(np.int32(0), taps.counts.max(initial=0), body, carry)


def _weighted(rule: BinRule, x: jax.Array, images: jax.Array, rows: Taps, columns: Taps) -> jax.Array:
    zeros = jnp.full((*rows.cells.shape[:2], columns.cells.shape[1], x.shape[3]), -0.0, rule.sums)

    def add_row(down: Any, total: jax.Array) -> jax.Array:
        def add_cell(across: Any, line: jax.Array) -> jax.Array:
            row, column = rows.cells[..., down], columns.cells[..., across]
            cells = _read(x, _pixels(x, images, row, column))
            terms = rule.term(ArrayValue(cells)).array if rule.source else rule.term(cells)
            terms = jnp.where(_down(row >= 0) & _across(column >= 0), terms, rule.beyond)
            return line + terms * _across(columns.weights[..., across].astype(rule.sums))

        return total + _over_taps(columns, add_cell, zeros) * _down(rows.weights[..., down].astype(rule.sums))

    return _over_taps(rows, add_row, zeros)


_weighted_in_loops = jax.custom_jvp(_weighted)


@_weighted_in_loops.defjvp
def _weighted_tangent(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[jax.Array, jax.Array]:
    """A loop whose length depends on the regions cannot run backwards, so this multiplies by dense weights."""
    (rule, x, images, rows, columns), tangent = primals, tangents[1]

    def of_region(region: tuple[jax.Array, Taps, Taps]) -> jax.Array:
        result = tangent[region[0]].astype(rule.sums)
        for taps, length in zip(region[1:], x.shape[1:3], strict=True):
            dense = jax.vmap(lambda cells, weights, length=length: jnp.zeros(length, rule.sums).at[cells].add(weights))
            weights = dense(taps.cells, taps.weights.astype(rule.sums))
            result = lax.dot_general(result, weights, (([0], [1]), ([], [])), "highest")
        return result.transpose(1, 2, 0)

    regions = images, rows, columns
    return _weighted_in_loops(*primals), lax.map(of_region, regions, batch_size=_REGIONS_AT_ONCE)


def _largest(x: jax.Array, images: jax.Array, rows: Taps, columns: Taps, rule: BinRule) -> jax.Array:
    """Find where the largest cells are, and read them once more, which gives them their derivatives."""

    def cell(down: Any, across: Any) -> tuple[jax.Array, jax.Array]:
        own = (taps.cells[..., 0] + jnp.clip(taps.counts - 1, 0, at) for taps, at in ((rows, down), (columns, across)))
        pixels = _pixels(x, images, *own)
        keys = rule.key(ArrayValue(_read(lax.stop_gradient(x), pixels))).array
        return keys, jnp.broadcast_to(pixels, keys.shape)

    def compare(down: Any, across: Any, best: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        keys, pixels = cell(down, across)
        return jnp.maximum(keys, best[0]), jnp.where(keys > best[0], pixels, best[1])

    def of_row(down: Any, best: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        return _over_taps(columns, functools.partial(compare, down), best)

    _, pixels = _over_taps(rows, of_row, cell(0, 0))
    values = jnp.take_along_axis(x.reshape(-1, x.shape[3]), pixels.reshape(-1, x.shape[3]), 0, mode="clip")
    return values.reshape(pixels.shape)
