"""However a function spells a product, it reaches the kernel, and gives JAX's result on the dequantized leaf."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from tests.weights.support import assert_close, assert_like_dequantized, normal, readers, weights

pytestmark = pytest.mark.usefixtures("usual_promotion")
K, N = 96, 80
IDS = np.array([[2, 0], [1, 2], [3, 3]])


def layers(step):
    return lambda w, x: lax.scan(lambda x, layer: (jnp.tanh(step(x, layer)), x), x, w)


@jax.custom_jvp
def custom_forward(x, w):
    return x @ w


@jax.custom_vjp
def custom_backward(x, w):
    return x @ w


custom_forward.defjvp(lambda primals, tangents: (custom_forward(*primals), 2 * tangents[0] @ primals[1]))
custom_backward.defvjp(lambda x, w: (x @ w, w), lambda w, slope: (3 * slope @ w.T, None))


def in_while(w, x):
    def step(state):
        at, x, w = state
        return at + 1, *jax.jit(lambda x, w: (x @ w[at], w))(x, w)

    _, x, w = lax.while_loop(lambda state: state[0] < len(w), step, (0, x, w))
    return x @ w[0]


def until_small(w, x):
    return jax.vmap(lambda row: lax.while_loop(lambda y: abs(y).max() > 0.3, lambda y: y @ w / 3, row))(x)


def convolution(order, **options):
    options = {"window_strides": (1, 1), "padding": "SAME", **options}
    return lambda w, x: lax.conv_general_dilated(x, w, dimension_numbers=order, **options)


def traced(indices):
    return jnp.asarray(indices) + 0


NHWC, NCHW = ("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")
# The function, the shapes of the leaf and of x, and the axes of the leaf that are summed.
CASES = {
    "x @ w": (lambda w, x: x @ w, (K, N), (2, 3, K), (0,)),
    "x @ w.T": (lambda w, x: x @ w.T, (N, K), (3, K), (1,)),
    "w @ x": (lambda w, x: w @ x, (N, K), (K, 3), (1,)),
    "a vector": (lambda w, x: w @ x, (N, K), (K,), (1,)),
    "odd sides": (lambda w, x: x @ w, (101, 77), (3, 101), (0,)),
    "vmap of a vector": (lambda w, x: jax.vmap(lambda row: w @ row)(x), (N, K), (3, K), (1,)),
    "into heads": (lambda w, x: jnp.einsum("btd,dhk->bhtk", x, w), (K, 4, 20), (2, 3, K), (0,)),
    "heads first": (lambda w, x: jnp.einsum("td,hdk->thk", x, w), (4, K, 20), (3, K), (1,)),
    "out of heads": (lambda w, x: jnp.einsum("kth,hkd->td", x, w), (4, 24, N), (24, 3, 4), (0, 1)),
    "summed apart": (lambda w, x: jnp.einsum("thk,hdk->td", x, w), (4, N, 24), (3, 4, 24), (0, 2)),
    "reshaped to heads": (lambda w, x: jnp.einsum("thk,hkd->td", x, w.reshape(4, 24, N)), (K, N), (3, 4, 24), (0,)),
    "reshaped to a matrix": (lambda w, x: x @ w.reshape(K, N), (4, 24, N), (3, K), (0, 1)),
    "reshaped across": (lambda w, x: x @ w.reshape(K, N), (2, K * N // 2), (3, K), (0, 1)),
    "cast": (lambda w, x: x @ w.astype(np.float16).astype(np.float32), (K, N), (3, K), (0,)),
    "scaled": (lambda w, x: x @ (-(x[0, 0] * w) / 3), (K, N), (3, K), (0,)),
    "flipped": (lambda w, x: x @ w[::-1, ::-1], (K, N), (3, K), (0,)),
    "stopped": (lambda w, x: x @ jax.device_put(lax.stop_gradient(w.copy())), (K, N), (3, K), (0,)),
    "a barrier": (lambda w, x: jnp.matmul(*lax.optimization_barrier((x, w))), (K, N), (3, K), (0,)),
    "broadcast": (lambda w, x: x @ jnp.broadcast_to(w, (2, K, N)), (K, N), (2, 3, K), (0,)),
    "split qkv": (lambda w, x: [x @ part for part in jnp.split(w, 3, 1)], (K, 3 * N), (3, K), (0,)),
    "unequal qkv": (lambda w, x: [x @ part.T for part in jnp.split(w, [64, 80])], (96, K), (3, K), (1,)),
    "stacked qkv": (lambda w, x: [x @ w[:, at] for at in range(3)], (K, 3, N), (3, K), (0,)),
    "interleaved qkv": (lambda w, x: x @ w.reshape(K, 4, 3, 8)[:, :, 1].reshape(K, -1), (K, 96), (3, K), (0,)),
    "a padded vocabulary": (lambda w, x: x @ w[:75].T, (N, K), (3, K), (1,)),
    "every other output": (lambda w, x: x @ w[:, 1::2], (K, N), (3, K), (0,)),
    "parts of the depth": (lambda w, x: x[:, :40] @ w[:40] + x[:, 40:] @ w[40:], (K, N), (3, K), (0,)),
    "halves of the depth": (lambda w, x: x @ w[:K] + x**2 @ w[K:], (2 * K, N), (3, K), (0,)),
    "concatenated": (lambda w, x: x @ jnp.concatenate([w[0], w[1]]).astype(x.dtype).T, (2, N, K), (3, K), (2,)),
    "concatenated depths": (lambda w, x: x @ jnp.concatenate([w[0], w[1]]), (2, K, N), (3, 2 * K), (1,)),
    "a merged adapter": (lambda w, x: x @ (w + x.T @ x[:, :N] / 8), (K, N), (3, K), (0,)),
    "a Python loop": (lambda w, x: functools.reduce(jnp.matmul, [w[0], w[-1], *w], x), (3, K, K), (3, K), (1,)),
    "layers last": (lambda w, x: x @ w[..., 1] @ w[..., 0], (K, K, 2), (3, K), (0,)),
    "fori_loop": (lambda w, x: lax.fori_loop(0, 3, lambda at, x: x @ w[at], x), (3, K, K), (3, K), (1,)),
    "a clamped index": (lambda w, x: x @ w[traced(7)], (3, K, N), (3, K), (1,)),
    "while_loop": (in_while, (3, K, K), (3, K), (1,)),
    "while_loop under vmap": (until_small, (K, K), (3, K), (0,)),
    "cond": (lambda w, x: lax.cond(x[0, 0] > 0, lambda: x @ w[0], lambda: x @ w[1]), (2, K, N), (3, K), (1,)),
    "by platform": (lambda w, x: lax.platform_dependent(cpu=lambda: x @ w, default=lambda: x @ w), (K, N), (K,), (0,)),
    "scan": (layers(jnp.matmul), (3, K, K), (3, K), (1,)),
    "scan backwards": (lambda w, x: lax.scan(lambda x, w: (w @ x, x), x, w, reverse=True), (3, K, K), (K,), (2,)),
    "scan of a part": (lambda w, x: layers(jnp.matmul)(w[1:].mT, x), (3, K, K), (3, K), (2,)),
    "nested scans": (lambda w, x: layers(lambda x, w: layers(jnp.matmul)(w, x)[0])(w.reshape(2, 2, K, K), x), (4, K, K), (3, K), (1,)),
    "scan over time": (lambda w, x: lax.scan(lambda h, x: (jnp.tanh(h @ w + x), h), x[0], x), (K, K), (3, K), (0,)),
    "scan over outputs": (lambda w, x: lax.map(lambda part: x @ part.T, w.reshape(5, 16, K)), (N, K), (3, K), (1,)),
    "jit in remat in scan": (layers(jax.checkpoint(jax.jit(lambda x, w: x @ w.T))), (3, K, K), (3, K), (2,)),
    "a view from jit": (lambda w, x: x @ jax.jit(lambda w: w[1].T)(w), (2, N, K), (3, K), (2,)),
    "custom_jvp": (layers(custom_forward), (2, K, K), (3, K), (1,)),
    "custom_vjp": (layers(custom_backward), (2, K, K), (3, K), (1,)),
    "all experts": (lambda w, x: jnp.einsum("td,edf->tef", x, w), (4, K, N), (3, K), (1,)),
    "summed experts": (lambda w, x: jnp.einsum("ted,edf->tf", x, w), (4, K, N), (3, 4, K), (0, 1)),
    "batched experts": (lambda w, x: jnp.einsum("ted,edf->tef", x, w), (4, K, N), (3, 4, K), (1,)),
    "gathered experts": (lambda w, x: jnp.einsum("td,tkdf->tkf", x, w[traced(IDS)]), (4, K, N), (3, K), (1,)),
    "summed gathers": (lambda w, x: jnp.einsum("tkd,tkdf->tf", x, w[traced(IDS)]), (4, K, N), (3, 2, K), (1,)),
    "experts out of range": (lambda w, x: x @ jnp.take(w, traced([1, 9, -1]), 0), (4, K, N), (3, 1, K), (1,)),
    "an expert for each row": (lambda w, x: jax.vmap(lambda x, at: x @ w[at])(x, traced(IDS[:, 0])), (4, K, N), (3, K), (1,)),
    "experts in scan": (layers(lambda x, w: jnp.einsum("td,tkdf->tkf", x, w[traced(IDS)]).sum(1)), (2, 4, K, K), (3, K), (2,)),
    "ragged_dot": (lambda w, x: lax.ragged_dot(x, w, traced([5, 0, 1, 7])), (4, K, N), (14, K), (1,)),
    "ragged_dot of few rows": (lambda w, x: lax.ragged_dot(x, w, traced([0, 2, 0, 1])), (4, K, N), (3, K), (1,)),
    "a one-hot look-up": (lambda w, x: (x + jax.nn.one_hot(traced([5, -1, 90]), N) @ w) @ w.T, (N, K), (3, K), (1,)),
    "a look-up by iota": (lambda w, x: jnp.dot(jnp.array(traced(IDS)[..., None] == lax.iota(np.int32, N), x.dtype), w) @ w.T, (N, K), (K,), (1,)),
    "one-hot experts": (lambda w, x: jnp.einsum("td,tdf->tf", x, jnp.tensordot(jax.nn.one_hot(traced([3, 9, 0]), 4), w, 1)), (4, K, N), (3, K), (1,)),
    "rows that are not one-hot": (lambda w, x: (traced(np.arange(N) % 7 * 11)[None] == jnp.arange(N)[None]).astype(x.dtype) @ w, (N, K), (K,), (0,)),
    "patches": (convolution(NHWC, window_strides=(4, 4)), (4, 4, 6, N), (2, 8, 12, 6), (0, 1, 2)),
    "pointwise": (convolution(NCHW, window_strides=(2, 1)), (N, K, 1, 1), (2, K, 5, 4), (1,)),
    "a small image": (convolution(NCHW, rhs_dilation=(2, 1)), (N, 12, 3, 2), (1, 12, 5, 4), (1, 2, 3)),
    "transposed": (lambda w, x: lax.conv_transpose(x, w, (2,), "SAME", transpose_kernel=True), (3, N, 32), (1, 5, 32), (0, 2)),
    "groups": (convolution(NHWC, feature_group_count=2), (3, 3, 12, N), (1, 3, 3, 24), (0, 1, 2)),
    "fully_connected": (lambda w, x: jacl.fully_connected(x, w, x[0, :N]), (N, K), (3, K), (1,)),
    "jacl.transpose": (lambda w, x: x @ jacl.transpose(w), (N, K), (3, K), (1,)),
    "matmul": (lambda w, x: jacl.matmul(x, w), (2, K, N), (2, 3, K), (1,)),
}  # fmt: skip
# ruff: noqa: E501
OFTEN = {"x @ w.T", "odd sides", "out of heads", "unequal qkv", "while_loop", "jit in remat in scan", "patches"}
OFTEN |= {"gathered experts", "ragged_dot", "concatenated"}


def cases(names):
    return [pytest.param(name, marks=() if name in OFTEN else pytest.mark.thorough) for name in names]


@pytest.mark.parametrize("name", cases(CASES))
def test_a_product_reaches_the_kernel(name):
    function, shape, x_shape, axes = CASES[name]
    x = normal(*x_shape)
    leaf = jacl.quantize_weights(function, weights(*shape), x, min_size=0)
    assert leaf.contracted_axes == axes
    assert readers(function, leaf, x) == {"kernel"}
    assert_like_dequantized(function, leaf, x, tolerance=1e-3 if name == "cast" else 1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["unequal qkv", "scan over outputs", "experts in scan", "a padded vocabulary"])
def test_the_generated_kernels_read_the_right_part_of_a_leaf(name):
    function, shape, x_shape, _ = CASES[name]
    x = normal(*x_shape)
    leaf = jacl.quantize_weights(function, weights(*shape), x, dtype=jnp.int4, min_size=0)
    assert_close(jax.jit(jacl.with_quantized_weights(function))(leaf, x), function(leaf.dequantize(), x), 0.05)


def test_a_training_step_is_quantized_for_its_forward_pass():
    step = jax.grad(lambda w, x: jnp.sin(x @ w).sum(), 1)
    assert jacl.quantize_weights(step, weights(K, N), normal(K)).contracted_axes == (0,)


STACK = (3, K, N)
OTHER_USES = {
    "the whole": lambda w, x: w + 1,
    "a reduction": lambda w, x: w.max(1),
    "a window": lambda w, x: lax.dynamic_slice(w, (1, traced(70), traced(5)), (2, 40, 9)),
    "strides": lambda w, x: w[::-2, 5::7, 3:9].T * 2,
    "an awkward reshape": lambda w, x: w.reshape(3, N, K)[1, 3:],
    "the other axis": lambda w, x: x[:, :N] @ w[1].T,
    "rows": lambda w, x: w[1][traced(IDS)],
    "columns": lambda w, x: w[:, :, traced(IDS)],
    "filled columns": lambda w, x: jnp.take(w, traced([1, 200]), 2, fill_value=7),
    "layers and columns": lambda w, x: w[traced(IDS), :, traced(IDS + 20)],
    "layers": lambda w, x: w[traced(IDS)][1:],
    "two gathers": lambda w, x: w[traced(IDS)][traced(IDS)],
    "take_along_axis": lambda w, x: jnp.take_along_axis(w[:, 0], traced(IDS), 1),
    "narrow indices": lambda w, x: w.reshape(-1, N).T[traced(IDS).astype(np.uint8)],
    "no indices": lambda w, x: w[traced(IDS[:0])],
    "no rows": lambda w, x: x[:0] @ w[0],
    "integers": lambda w, x: (w * 8).astype(np.int32),
    "a few outputs": lambda w, x: x @ w[0, :, :3],
    "a moving window": lambda w, x: x @ lax.dynamic_slice_in_dim(w[2], traced(59), 19, 1),
    "a moving depth": lambda w, x: x[:, :19] @ lax.dynamic_slice_in_dim(w[2], traced(59), 19),
    "all layers": lambda w, x: x @ w,
    "summed layers": lambda w, x: jnp.einsum("ld,ldn->n", x, w),
    "two leaves": lambda w, x: w[0].T @ w[1],
    "a changed carry": lambda w, x: lax.fori_loop(0, 2, lambda _, w: w * w[0, 0, 0], w),
    "a chosen layer": lambda w, x: x @ lax.cond(x[0, 0] > 0, lambda: w[0], lambda: w[1]),
    "scanned out": lambda w, x: lax.scan(lambda _, w: (None, w.T), None, w)[1],
    "a large image": lambda w, x: lax.conv(jnp.tile(x.T, (1, 1, 40)), w.T, (1,), "SAME"),
    "a custom function": lambda w, x: jax.nn.relu(w[0]),
    "a gradient": lambda w, x: jax.grad(lambda x: jnp.sin(x @ w[0]).sum())(x),
}
OFTEN |= {"a window", "layers and columns", "a moving window"}


@pytest.fixture(scope="module")
def stack():
    return jacl.quantize_weights(lambda w, x: x @ w[0], weights(*STACK), normal(3, K), dtype=jnp.int4)


@pytest.mark.parametrize("name", cases(OTHER_USES))
def test_another_function_computes_on_the_dequantized_leaf(name, stack):
    assert_like_dequantized(OTHER_USES[name], stack, normal(3, K))
