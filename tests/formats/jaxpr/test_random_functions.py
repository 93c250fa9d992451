"""Random compositions of what `trace` takes, against JAX, on tiny, huge, infinite and NaN values and on any index."""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import special

import jacl
from jacl.saving import tflite_bytes
from tests.formats.jaxpr.support import EXTREMES
from tests.support import networks
from tests.support.tiers import tiered
from tools.litert import LiteRT

SHAPE = (1, 4, 4)
SCALARS = [1e-8, 1e-6, 1e-3, 0.5, 1.0, 3.0, 6.0, 1e4, -1e-7, -1.0, -20.0]
ACTIVATIONS = [
    *(getattr(jax.nn, name) for name in ("relu", "relu6", "sigmoid", "silu", "softplus", "elu", "selu", "log_sigmoid")),
    *(jax.nn.leaky_relu, jax.nn.hard_swish, jax.nn.hard_tanh, jax.nn.gelu, lambda x: jax.nn.gelu(x, False)),
    *(jnp.tanh, jnp.exp, jnp.expm1, jnp.log, jnp.log1p, jnp.sqrt, lax.rsqrt, jnp.square, lax.erf, jnp.reciprocal),
]


def pick(random, choices):
    return choices[random.integers(len(choices))]


def axis(random):
    return int(random.integers(1, 3))


def mode(random):
    return pick(random, ["clip", "fill", None])


# Each takes two arrays of SHAPE, four indices and a random generator, and returns an array of SHAPE.
EXACT = [
    lambda x, y, i, r: jnp.clip(x, *sorted([pick(r, SCALARS), pick(r, SCALARS)])),
    lambda x, y, i, r: pick(r, [jnp.maximum, jnp.minimum])(x, pick(r, [y, 0.0, *SCALARS])),
    lambda x, y, i, r: jnp.where(pick(r, [jnp.less, jnp.greater_equal])(x, (c := pick(r, [0.0, *SCALARS]))), x, c),
    lambda x, y, i, r: jnp.where(pick(r, [x > 0, x <= y, jnp.isnan(x), jnp.isfinite(y)]), pick(r, [0.0, y]), x),
    lambda x, y, i, r: pick(r, [jnp.nan_to_num, jnp.abs, jnp.negative, jnp.sign, jnp.floor, jnp.round])(x),
    lambda x, y, i, r: x.astype(pick(r, [jnp.float16, jnp.bfloat16, jnp.float8_e5m2, np.int32])).astype(np.float32),
    lambda x, y, i, r: pick(r, [x.mT, x[:, ::-1], jnp.roll(x, 1, 2), jnp.concatenate([x[:, :1], y[:, 1:]], 1)]),
    lambda x, y, i, r: x.reshape(2, 2, 2, 2).transpose(r.permutation(4)).reshape(8, 2).T.reshape(SHAPE),
    lambda x, y, i, r: jnp.take(x, i, axis(r), mode=mode(r)),
    lambda x, y, i, r: jnp.take_along_axis(x, (i[:, None] + i)[None], axis(r), mode=mode(r)),
    lambda x, y, i, r: x.at[:, i].set(y, mode=mode(r)),
    lambda x, y, i, r: x.at[:, :, i].max(y, mode=mode(r)),
    lambda x, y, i, r: lax.dynamic_update_slice(x, lax.dynamic_slice(y, (0, i[0], i[1]), (1, 2, 3)), (0, i[2], i[3])),
    lambda x, y, i, r: pick(r, [jnp.sort, jnp.argsort, lax.cummax])(x, axis=axis(r)).astype(np.float32),
    lambda x, y, i, r: y + pick(r, [jnp.max, jnp.min, jnp.argmax, jnp.argmin])(x, axis(r), keepdims=True),
    lambda x, y, i, r: lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 1), (1, 1, 1), "SAME"),
    lambda x, y, i, r: lax.cond(i[0] > 0, lambda: -x, lambda: y),
]
ROUNDED = [
    *[lambda x, y, i, r: pick(r, ACTIVATIONS)(x)] * 4,
    *[lambda x, y, i, r: pick(r, [jnp.add, jnp.subtract, jnp.multiply, jnp.divide])(x, pick(r, SCALARS))] * 3,
    lambda x, y, i, r: pick(r, [jnp.add, jnp.subtract, jnp.multiply, jnp.divide])(x, y),
    lambda x, y, i, r: pick(r, [jax.nn.softmax, jax.nn.log_softmax, jnp.cumsum])(x, axis(r)),
    lambda x, y, i, r: y * pick(r, [jnp.sum, jnp.mean, jnp.var, special.logsumexp])(x, axis(r), keepdims=True),
    lambda x, y, i, r: jax.nn.softmax(x, where=y > 0),
    lambda x, y, i, r: networks.layer_norm(x),
    lambda x, y, i, r: networks.dense(x, 4, seed=r.integers(9)),
    lambda x, y, i, r: networks.conv(x[..., None], 1)[..., 0],
    lambda x, y, i, r: x @ y,
    lambda x, y, i, r: x.at[:, i].add(y, mode=mode(r)),
]


def random_function(seed):
    """It returns each step's result. Its `noise` changes the last digits before and after each step that rounds."""

    def function(x, y, indices, noise=None):
        def moved(values):
            return values if noise is None else values * (1 + noise.uniform(-2e-6, 2e-6, SHAPE).astype(np.float32))

        random, arrays = np.random.default_rng(seed), [y, x]
        for _ in range(random.integers(3, 7)):
            operands = arrays[-1], pick(random, arrays[:-1])
            if random.random() < 0.5:
                arrays.append(pick(random, EXACT)(*operands, indices[0], random))
            else:
                arrays.append(moved(pick(random, ROUNDED)(*map(moved, operands), indices[0], random)))
        return arrays

    return function


def random_inputs(random, share_of_extremes):
    ordinary = 3 * random.standard_normal((2, *SHAPE), np.float32)
    arrays = np.where(random.random(ordinary.shape) < share_of_extremes, random.choice(EXTREMES[0], SHAPE), ordinary)
    return *map(jnp.asarray, arrays), jnp.asarray(random.integers(-7, 8, (1, 4), np.int32))


@pytest.mark.usefixtures("standard_promotion")
@pytest.mark.parametrize("seed", tiered(range(int(os.environ.get("JACL_EXAMPLES", 20))), 8))
def test_a_random_function_keeps_its_values(seed):
    function, random, compared = random_function(seed), np.random.default_rng(seed), 0
    model = jacl.trace(lambda *inputs: function(*inputs)[-1], *random_inputs(random, 0))
    runtime = LiteRT(tflite_bytes(model))
    for share in (0, 0, 0.1, 0.1, 0.3, 0.3, 1, 1):
        inputs = random_inputs(random, share)
        steps = np.array(function(*inputs))
        # Where the last digits of a step decide the result, as before a floor, JAX has no one answer either.
        nearby = [function(*inputs, noise=random)[-1] for _ in range(8)]
        is_stable = np.isclose(nearby, steps[-1], rtol=3e-4, atol=0, equal_nan=True).all(0)
        # LiteRT's kernels have their own ways with NaN, infinities and values near them or near zero.
        saved = runtime(*map(np.asarray, inputs))
        is_ordinary = ((steps == 0) | ((abs(steps) > 1e-15) & (abs(steps) < 1e15))).all()
        for actual, least in [(model(*inputs), 1e-37), *([(saved[0], 1e-15)] if is_ordinary else [])]:
            np.testing.assert_allclose(np.asarray(actual)[is_stable], steps[-1][is_stable], rtol=2e-3, atol=least)
        compared += is_stable.sum()
    assert compared >= is_stable.size
