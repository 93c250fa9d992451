"""Traced models compute what JAX computes for the function itself, and so does LiteRT from their files."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from jacl.saving import tflite_bytes
from tests.formats.jaxpr.support import IMAGES, ROWS, check, layers
from tests.support import networks
from tests.support.networks import attention, batch_norm, conv, dense, layer_norm, pool, weights
from tests.support.tiers import tiered
from tools.litert import LiteRT


def channels_first(x):
    x = lax.conv(x.transpose(0, 3, 1, 2), weights(3, 4, 3, 3), (1, 1), "SAME") + weights(3).reshape(1, 3, 1, 1)
    x = lax.reduce_window(jax.nn.relu(x), -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return lax.conv(x, weights(2, 3, 1, 1), (1, 1), "VALID").transpose(0, 2, 3, 1)


def fast_layer_norm(x):
    mean, squares = x.mean(-1), (x * x).mean(-1)
    factor = lax.rsqrt(jnp.maximum(0, squares - mean**2)[..., None] + 1e-6) * weights(8).reshape(1, 1, 8)
    return (x - mean[..., None]) * factor


def by_covered_cells(x):
    return pool(x, "average", 3, 2, "SAME") * 9 / (pool(jnp.ones_like(x), "average", 3, 2, "SAME") * 9)


def counted_average(x):
    def total(y):
        return lax.reduce_window(y, 0.0, lax.add, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")

    return total(x) / total(jnp.ones_like(x))


ONE_FORM = {
    "folded": (lambda x: jax.nn.relu6(batch_norm(conv(x, 3, stride=2))), IMAGES, ["conv2d"]),
    "depthwise": (lambda x: conv(x, 8, groups=4, dilation=2), IMAGES, ["depthwise_conv2d"]),
    "channels first": (channels_first, IMAGES, ["conv2d", "pool2d", "conv2d"]),
    "transposed": (lambda x: lax.conv_transpose(x, weights(3, 3, 4, 2), (2, 2), "SAME"), IMAGES, ["conv_transpose2d"]),
    "average": (lambda x: pool(x, "average", 3, 1, "SAME"), IMAGES, ["pool2d"]),
    "counted average": (counted_average, IMAGES, ["pool2d"]),
    "bilinear": (lambda x: jax.image.resize(x, (1, 9, 10, 4), "bilinear"), IMAGES, ["resize"]),
    "nearest": (lambda x: jax.image.resize(x, (1, 12, 15, 4), "nearest"), IMAGES, ["resize"]),
    "dense": (lambda x: dense(x, 3) / 4, ROWS, ["fully_connected"]),
    "mean": (lambda x: x.mean((1, 2), keepdims=True), IMAGES, ["mean"]),
    "softmax": (lambda x: jax.nn.softmax(x, 1), ROWS, ["softmax"]),
    "plain softmax": (lambda x: jnp.exp(x) / jnp.exp(x).sum(-1, keepdims=True), ROWS, ["softmax"]),
    "log softmax": (jax.nn.log_softmax, ROWS, ["log_softmax"]),
    "layer norm": (layer_norm, ROWS, ["mean_stddev_norm", "multiply", "add"]),
    "fast layer norm": (fast_layer_norm, ROWS, ["mean_stddev_norm", "multiply"]),
    "layer norm by a power": (
        lambda x: (x - x.mean(-1, keepdims=True)) * (x.var(-1, keepdims=True) + 1e-5) ** -0.5,
        ROWS,
        ["mean_stddev_norm"],
    ),
    "gain first": (
        lambda x: weights(1, 1, 8) * (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5),
        ROWS,
        ["mean_stddev_norm", "multiply"],
    ),
    "masked softmax": (lambda x: jax.nn.softmax(x, where=x > 1), ROWS, ["greater", "select", "softmax", "select"]),
    "patches": (
        lambda x: dense(lax.conv(x, weights(3, 6, 2, 2), (2, 2), "VALID").reshape(1, 3, -1).mT, 2),
        IMAGES,
        ["transpose", "conv2d", "reshape", "fully_connected"],
    ),
    "gelu": (lambda x: jax.nn.gelu(2 * x, approximate=False), ROWS, ["multiply", "gelu"]),
    "tanh gelu": (jax.nn.gelu, ROWS, ["gelu_tanh"]),
    "own logistic": (lambda x: 1 / (1 + jnp.exp(-x)), ROWS, ["logistic"]),
    "prelu": (lambda x: jnp.where(x >= 0, x, weights(8).reshape(1, 1, 8) * x), ROWS, ["prelu"]),
    "far clamp": (lambda x: jnp.clip(x, 0, 1e6), ROWS, ["clamp"]),
}
OTHERS = {
    "grouped": (lambda x: conv(x, 6, groups=2, padding=[(2, 0), (-1, 1)]), IMAGES),
    "1-D": (lambda x: lax.conv(x, weights(3, 5, 3), (2,), "SAME"), ROWS),
    "3-D": (lambda x: lax.conv(x[:, None], weights(2, 1, 2, 3, 2), (1, 2, 1), "SAME"), IMAGES),
    "valid transposed": (lambda x: lax.conv_transpose(x, weights(2, 3, 4, 2), (3, 2), "VALID"), IMAGES),
    "3-D transposed": (lambda x: lax.conv_transpose(x[:, None], weights(2, 2, 3, 4, 2), (1, 2, 2), "SAME"), IMAGES),
    "interior padding": (lambda x: lax.pad(x, x.max(), [(0, 0, 0), (1, -1, 2), (-9, 3, 0)]), ROWS),
    "regrouped": (
        lambda x: [
            x.transpose(0, 3, 1, 2).reshape(shape) for shape in ((2, 2, 30), (24, 5), (4, 3, 1, 10), (1, 8, 15))
        ],
        IMAGES,
    ),
    "cropped transposed": (lambda x: lax.conv_transpose(x, weights(4, 4, 4, 2), (2, 2), [(1, 2), (2, 3)]), IMAGES),
    "1-D transposed": (lambda x: lax.conv_transpose(x, weights(3, 8, 2), (2,), "SAME", (2,)), ROWS),
    "padded max": (lambda x: pool(x, "max", 3, 2, [(0, 0), (1, 1), (2, 1), (0, 0)]), IMAGES),
    "1-D min": (lambda x: lax.reduce_window(x, jnp.inf, lax.min, (1, 2, 1), (1, 2, 1), "SAME"), ROWS),
    "sum pool": (by_covered_cells, IMAGES),
    "sign": (lambda x: jnp.sign(jnp.round(x)), ROWS),
    "smaller": (
        lambda x: [jax.image.resize(x, (1, 3, 4, 4), kind) for kind in ("bilinear", "nearest", "cubic")],
        IMAGES,
    ),
    "attention": (lambda x: attention(x, is_causal=True), ROWS),
    "einsum": (lambda x: jnp.einsum("bhwc,wco,bhwd->bod", x, weights(5, 4, 3), x), IMAGES),
    "per sample": (jax.vmap(lambda x: weights(3, 8) @ x[2] + weights(3)), ROWS),
    "softmax of two axes": (lambda x: jax.nn.softmax(x, (1, 3)), IMAGES),
    "standardize": (lambda x: jax.nn.standardize(x, (1, 2)), IMAGES),
    "rms norm": (lambda x: x / jnp.sqrt((x**2).mean(-1, keepdims=True) + 1e-6), ROWS),
    "reductions": (
        lambda x: (x.max(1), x.min((0, 2)), x.sum(), x.prod(-1), x.argmax(1), (x > 0).any(1), x.std(1)),
        ROWS,
    ),
    "pads": (lambda x: [jnp.pad(x, [(0, 0), (1, 2), (2, 0)], mode) for mode in ("constant", "reflect", "edge")], ROWS),
    "slices": (
        lambda x: (x[:, ::-1, 1::3], x[0, 2], *jnp.split(x, [3], 2), lax.dynamic_slice(x, (0, 9, 1), (1, 2, 3))),
        ROWS,
    ),
    "joins": (lambda x: (jnp.stack([x, -x], 2), jnp.concatenate([np.ones((1, 1, 8), np.float32), x], 1)), ROWS),
    "copies": (
        lambda x: (jnp.tile(x, (1, 2, 1)), jnp.repeat(x, 2, 2), jnp.roll(x, 1, 1), x, x, jnp.ones((1, 2))),
        ROWS,
    ),
    "indices": (lambda x: (x[:, np.array([4, -1, 0])], x[:, np.array([1, 2]), np.array([3, 0])]), ROWS),
    "scan": (lambda x: lax.scan(lambda h, row: (jnp.tanh(dense(h + row, 8)),) * 2, x[:, 0], x.swapaxes(0, 1))[0], ROWS),
    "jacl's": (lambda x: (*jacl.top_k(x, config=jacl.TopKConfig(k=2)), jacl.cumsum(x), jacl.sign(x)), ROWS),
    "remat": (jax.checkpoint(jax.jit(lambda x: jnp.where(x > 1, x**3, jnp.sin(x)))), ROWS),
}
JAX_NN = "relu relu6 sigmoid tanh silu hard_swish leaky_relu elu softplus hard_tanh".split()  # noqa: SIM905
JAX_NN_COMPOSED = "celu selu glu hard_sigmoid log_sigmoid mish soft_sign sparse_plus squareplus".split()  # noqa: SIM905


@pytest.mark.parametrize("name", tiered(ONE_FORM, 2))
def test_compound_functions_become_single_layers(name):
    function, x, expected = ONE_FORM[name]
    assert layers(check(function, x[:1])) == expected


@pytest.mark.parametrize("name", tiered(OTHERS, 4))
def test_primitives_keep_their_values(name):
    function, x = OTHERS[name]
    check(function, x[:1])


@pytest.mark.parametrize("name", tiered([*JAX_NN, *JAX_NN_COMPOSED], 4))
def test_the_activations_of_jax_nn(name):
    model = check(getattr(jax.nn, name), 5 * ROWS[:1])
    assert name in JAX_NN_COMPOSED or len(layers(model)) == 1


def test_a_transformer_takes_tokens_and_any_batch():
    tokens = np.random.default_rng(0).integers(12, size=(3, 6), dtype=np.int32)
    model = check(networks.transformer, tokens[:1])
    np.testing.assert_allclose(model(tokens), jax.jit(networks.transformer)(tokens), atol=1e-5)


def quantized_layer(profile, layout="NHWC"):
    w = weights(3, 3, 3, 4 if layout == "NHWC" else 6).transpose(0, *((1, 2, 3) if layout == "NHWC" else (3, 1, 2)))
    w = jacl.quantize(w, jacl.choose_quantization(w, np.int8, symmetric=True, axis=0), np.int8)
    config = jacl.Conv2dConfig(
        padding=1, layout=layout, activation=(-1, 3), output=jacl.Quantization(0.05, 3), profile=profile
    )

    @jax.jit
    def layer(x):
        x = jacl.quantize(x, jacl.Quantization(0.03, -2), np.int8, config=jacl.QuantizeConfig(profile=profile))
        return jacl.conv2d(x, w, np.int32([500, -70, 0]), config=config)

    return layer


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_jacls_quantized_operators_stay_whole_even_in_a_function_that_jit_has_cached(layout):
    layer = quantized_layer("litert", layout)
    expected = layer(IMAGES[:1])
    model = jacl.trace(layer, IMAGES[:1])
    assert layers(model) == ["quantize", "conv2d"]
    assert model.outputs[0].quantization == expected.quantization
    np.testing.assert_array_equal(model(IMAGES[:1]), expected.values)
    np.testing.assert_array_equal(LiteRT(tflite_bytes(model))(IMAGES[:1])[0], expected.values)


def test_a_model_has_the_one_profile_of_its_operators():
    def mixed(x):
        return quantized_layer("litert")(x), quantized_layer("acl")(x)

    assert jacl.trace(quantized_layer("acl"), IMAGES[:1]).profile == "acl"
    assert jacl.trace(mixed, IMAGES[:1], profile="xnnpack").profile == "xnnpack"
    with pytest.raises(jacl.ValidationError, match=r"profiles is \['acl', 'litert'\]"):
        jacl.trace(mixed, IMAGES[:1])


def test_every_unsupported_primitive_is_listed_with_its_line():
    def function(x):
        x = lax.lgamma(x)
        lax.erf_inv(x)  # Unused, so no obstacle.
        return jnp.linalg.qr(lax.digamma(x))[0][0] + 1

    with pytest.raises(jacl.ModelError) as caught:
        jacl.trace(function, ROWS[:1])
    first = function.__code__.co_firstlineno
    assert str(caught.value).splitlines()[1:] == [
        f"  {name}: this primitive is not supported ({__file__}:{first + line})"
        for name, line in (("lgamma", 1), ("digamma", 3), ("qr", 3))
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((3, ROWS[:1]), "must be callable"), ((jnp.tanh, ROWS), "leading axis of length 1"), ((jnp.tanh, [1]), "a int")],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(jacl.ValidationError, match=message):
        jacl.trace(*arguments)
