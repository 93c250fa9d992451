"""Gathers, scatters, slices and rankings follow JAX for any index, in the model and in LiteRT."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from tests.formats.jaxpr.support import EXTREMES, check, layers
from tests.support.networks import samples, weights
from tests.support.tiers import tiered

pytestmark = pytest.mark.usefixtures("standard_promotion")

LIMITS = np.iinfo(np.int32)
INDICES = np.int32([[0, 3, 1], [2, 2, 2], [-1, -4, -5], [4, 5, 9], [LIMITS.min, LIMITS.max, -6], [1, 7, -2]])
VALUES, TABLE = samples(len(INDICES), 5, 4), weights(5, 4)

READS = {
    "table": lambda x, i: jnp.asarray(TABLE)[i],
    "columns of a table": lambda x, i: jnp.take(TABLE, i, axis=1),
    **{mode: lambda x, i, mode=mode: jnp.take(x, i[0], axis=1, mode=mode) for mode in ("clip", "fill", "wrap")},
    "fill value": lambda x, i: x.at[:, :, i[0]].get(mode="fill", fill_value=7),
    "integers": lambda x, i: (jnp.take(np.arange(5), i), jnp.take(x[0, 0] > 0, i)),
    "no wrapping": lambda x, i: x.at[:, i[0]].get(mode="fill", wrap_negative_indices=False),
    "narrow indices": lambda x, i: (x[:, i[0].astype(np.int8)], x[:, i[0].astype(np.uint8)]),
    "two axes": lambda x, i: (x[0, i, i[:, ::-1]], x.at[0, i[0], i[0]].get(mode="fill")),
    "index and slice": lambda x, i: x[:, 1:4, i[0]],
    "one index": lambda x, i: (x[:, i[0, 0]], x[0, i[0, 1], i[0, 2]]),
    "along an axis": lambda x, i: jnp.take_along_axis(x[:, :3], i[:, :, None], 2),
    "along a first axis": lambda x, i: jnp.take_along_axis(x[0, :, :3], i, 0),
    "dynamic slice": lambda x, i: lax.dynamic_slice(x, (0, i[0, 0], i[0, 1]), (1, 2, 3)),
    "mapped slices": lambda x, i: jax.vmap(lambda at: lax.dynamic_slice(x[0], (at, 1), (2, 2)))(i[0]),
    "mapped rows": lambda x, i: jax.vmap(lambda row, at: lax.dynamic_slice(row, (at,), (2,)))(x[0, :3], i[0]),
    "constant outside": lambda x, i: jnp.take(x, np.array([7, -1, 0]), axis=1),
    "roll": lambda x, i: jnp.roll(x, i[0, 2], 1),
    "one hot": lambda x, i: jax.nn.one_hot(i, 4),
}
WRITES = {
    "dynamic update": lambda x, i: lax.dynamic_update_slice(x, -x[:, :2, :3], (0, i[0, 0], i[0, 1])),
    "constant update": lambda x, i: lax.dynamic_update_slice(x, -x[:, :2, :2], (0, 9, 1)),
    "constant slice": lambda x, i: (x.at[:, 1:3].add(2.0), x.at[:, -1, 0].set(5.0), x.at[:, ::2].multiply(3.0)),
    "one row": lambda x, i: (x.at[:, i[0, 0]].set(x[:, 0] * 2), x.at[:, i[0, 1]].add(1.0, mode="clip")),
    **{
        kind: lambda x, i, kind=kind: getattr(x.at[:, i[0]], kind)(x[:, :3] * 2)
        for kind in ("set", "add", "subtract", "multiply", "min", "max")
    },
    "clipped": lambda x, i: x.at[:, :, i[0]].add(1.0, mode="clip"),
    "cells": lambda x, i: x.at[0, i[0], i[0, ::-1]].set(x[0, 0, :3]),
    "index and window": lambda x, i: x.at[:, i[0], 1:3].add(x[:, :3, :2]),
    "mapped": lambda x, i: jax.vmap(lambda row, at: lax.dynamic_update_slice(row, row[:2], (at,)))(x[0, :3], i[0]),
    "segments": lambda x, i: (jax.ops.segment_sum(x[0, :3], i[0], 4), jnp.bincount(i[0], length=4)),
}
ORDERS = {
    "cumsum": lambda x, i: (jnp.cumsum(x, 1), lax.cumsum(x, 2, reverse=True), jnp.cumsum(i % 9), jnp.cumsum(x > 0, 2)),
    "running": lambda x, i: (jnp.cumprod(x, 1), lax.cummax(x, 2, reverse=True), lax.cumlogsumexp(x, 1)),
    "top_k": lambda x, i: (*lax.top_k(x, 2), *lax.top_k(x, 3, axis=1), *lax.top_k(i, 2)),
    "sort": lambda x, i: (jnp.sort(x, 1), jnp.argsort(x, descending=True), jnp.argsort(i), jnp.median(x, 2)),
    "two keys": lambda x, i: jnp.lexsort((x[0, 0, :3], i[0] // 3)),
    "search": lambda x, i: jnp.searchsorted(np.float32([-1, 0, 0.5]), x),
    "division": lambda x, i: (i // 3, i % 3, lax.div(i, i[:, ::-1] - 2), lax.rem(i, i[:, ::-1] - 1), i // -1),
    "unsigned": lambda x, i: [
        f(i.astype(np.uint32)) for f in (jnp.sum, lambda u: (u * 3 - 7, u > 2, u % 8, u.clip(3)))
    ],
    "empty": lambda x, i: (x[:, :0].sum(1), jnp.concatenate([x[:, :0], x], 1), x.at[:, i[0, :0]].set(1.0)),
    "bits": lambda x, i: (i >> i[:, ::-1], i << 2, i ^ 5, ~i, (i > 0) ^ (i > 2)),
}
CASES = READS | WRITES | ORDERS


@pytest.mark.parametrize("name", tiered(CASES, 8))
def test_any_index_gives_what_jax_gives(name):
    check(CASES[name], VALUES, INDICES)


def test_rankings_order_nan_and_zeros_as_jax_does():
    x = np.concatenate([EXTREMES, EXTREMES], 1)
    check(lambda x: (*lax.top_k(x, x.size), jnp.argsort(x)), x, atol=0)


def test_constant_indices_need_no_arithmetic():
    model = check(lambda x: (x[:, np.array([4, -1, 0])], lax.dynamic_slice(x, (0, 9, 0), (1, 2, 4))), VALUES[:1])
    assert layers(model) == ["gather", "strided_slice"]


def test_an_update_by_a_function_is_refused():
    with pytest.raises(jacl.ModelError, match="apply` is not supported"):
        jacl.trace(lambda x: x.at[:, 1].apply(jnp.sin), VALUES[:1])
