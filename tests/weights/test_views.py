"""Random chains of slices, reshapes and gathers that end in a random product, against JAX on the dequantized leaf."""

import os

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from tests.weights.support import assert_like_dequantized, weights


def random_function(seed):
    def function(w):
        random = np.random.default_rng(seed)
        for _ in range(random.integers(5)):
            w = moved(w, random)
        roles = random.choice(["summed", "free", "batch"], w.ndim, p=[0.4, 0.45, 0.15])
        shared = [int(axis) for axis in random.permutation(w.ndim) if roles[axis] != "free"]
        x = random.standard_normal((2, *(w.shape[axis] for axis in shared)), np.float32)
        summed, batch = ([axis for axis in shared if roles[axis] == role] for role in ("summed", "batch"))
        numbers = [([shared.index(axis) + 1 for axis in axes], axes) for axes in (summed, batch)]
        if random.integers(2):
            return lax.dot_general(x, w, numbers), w + 1
        return lax.dot_general(w, x, [pair[::-1] for pair in numbers]), w + 1

    return function


def moved(w, random):
    axis = int(random.integers(w.ndim))
    length = w.shape[axis]
    part = int(random.choice([divisor for divisor in range(1, length + 1) if length % divisor == 0]))
    start, size = int(random.integers(length)), int(random.integers(length)) + 1
    moves = [
        lambda: w.transpose(random.permutation(w.ndim)),
        lambda: w.reshape(*w.shape[:axis], part, -1, *w.shape[axis + 1 :]),
        lambda: w.reshape(*w.shape[:axis], -1, *w.shape[axis + 2 :]),
        lambda: jnp.split(w, length // part, axis)[start // part],
        lambda: lax.slice_in_dim(w, start, length, int(random.integers(1, 3)), axis),
        lambda: lax.dynamic_slice_in_dim(w, jnp.asarray(start) + 0, random.choice([1, size]), axis),
        lambda: jnp.take(w, random.integers(-2, length + 1, 3), axis, fill_value=0.5),
        lambda: jnp.flip(w, axis) * 3,
        lambda: jnp.broadcast_to(w, (2, *w.shape)),
        lambda: jnp.concatenate([w, -w], axis),
    ]
    return moves[random.integers(len(moves))]()


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(int(os.environ.get("JACL_SEEDS", 10))))
def test_a_random_function_on_a_leaf_for_itself_and_on_one_for_another(seed):
    floats = weights(3, 96, 64) if seed % 2 else weights(2, 256, 32) + 0.25
    for traced in (random_function(seed), lambda w: w[0] @ np.ones(w.shape[2], np.float32)):
        leaf = jacl.quantize_weights(traced, floats, dtype=jnp.int4, min_size=0)
        assert_like_dequantized(random_function(seed), leaf, tolerance=1e-4)
