"""What "auto" chooses, what explicit choices give, and what the quantizer says about either."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jacl
from jacl.saving import tflite_bytes
from tests.quantizing.support import assert_the_runtime_agrees, precisions, predictions, quantized
from tests.support.networks import conv, dense, layer_norm, relative_error, samples, weights
from tests.support.tiers import tiered

ROWS, IMAGES = samples(32, 8), samples(8, 4, 4, 3)
TOKENS = np.random.default_rng(0).integers(256, size=(32, 6), dtype=np.int32)
OUTLIERS = np.float32([[300] + [1] * 31])


def boxes_and_scores(x, size=640):
    return jnp.concatenate([jax.nn.sigmoid(x[:, :4]) * size, jax.nn.sigmoid(x[:, 4:])], -1)


def channel_errors(actual, expected):
    return np.sqrt(np.mean((actual - np.asarray(expected)) ** 2, 0)) / np.std(expected, 0)


HIDDEN_FROM_RMS = {
    "small channels": boxes_and_scores,
    "one small channel": lambda x: jnp.concatenate([dense(x, 80) * 100, jax.nn.sigmoid(dense(x, 1))], -1),
    "a common offset": lambda x: dense(x, 4) + 300,
    "an offset for each channel": lambda x: dense(x, 4) + np.float32([[100, -50, 20, 0]]),
    "an offset for each row": lambda x: dense(x, 16) + 50 * jnp.tanh(x[:, :1]),
}


@pytest.mark.parametrize("name", tiered(list(HIDDEN_FROM_RMS), 0, lambda name: name == "small channels"))
def test_an_error_that_a_plain_rms_would_hide_is_avoided(name):
    function = HIDDEN_FROM_RMS[name]
    model = quantized(function, ROWS)
    actual, expected = predictions(model, ROWS), np.asarray(function(ROWS))
    if name == "an offset for each row":
        actual, expected = (y - y.mean(1, keepdims=True) for y in (actual, expected))
    assert model.outputs[0].dtype == np.int16
    assert channel_errors(actual, expected).max() < 0.1
    assert_the_runtime_agrees(model, ROWS)


@pytest.mark.thorough
def test_a_feature_that_is_seldom_active_is_no_small_channel():
    thresholds = np.float32([[np.asarray(dense(ROWS, 8))[:, 0].max() - 0.004] + [0] * 7])
    model = quantized(lambda x: jax.nn.relu(dense(x, 8) - thresholds), ROWS)
    assert (precisions(model).keys(), model.outputs[0].dtype) == ({"int8"}, np.int8)


@pytest.mark.thorough
def test_an_output_that_no_integer_can_hold_is_named():
    with pytest.raises(jacl.ValidationError, match=r"tensor 'concatenate_0'.*float_io=True"):
        quantized(lambda x: boxes_and_scores(x, 1e5), ROWS)
    model = quantized(lambda x: boxes_and_scores(x, 1e5), ROWS, float_io=True)
    assert channel_errors(model(ROWS), boxes_and_scores(ROWS, 1e5)).max() < 0.1


@pytest.mark.thorough
@pytest.mark.parametrize(("profile", "wide"), [("xnnpack", "float32"), ("tflite-micro", "int16")])
def test_a_softmax_over_a_long_row_gets_a_precision_that_the_runtime_has(profile, wide):
    def function(x):
        return jax.nn.softmax(x @ x.swapaxes(1, 2) / 32) @ (x + 1)

    x = samples(2, 400, 8)
    model = quantized(function, x, profile=profile)
    (row,) = (row for row in jacl.quantization_report(model).layers if row.operator == "softmax")
    assert (row.precision, "in int8 would add" in row.reason) == (wide, True)
    assert relative_error(predictions(model, x), function(x)) < 0.02
    assert_the_runtime_agrees(model, x)


def language_model(tokens):
    """Its table is also its last layer's weights, and one channel of that layer's input is far larger than the rest."""
    table = weights(32, 256).T
    x = jnp.take(table, tokens, axis=0)
    x = x + dense(jax.nn.gelu(dense(layer_norm(x), 64)), 32) / 4
    return (layer_norm(x) + OUTLIERS[None]) @ table.T


@pytest.mark.thorough
def test_outliers_move_into_tied_weights_that_are_stored_once():
    model, expected = (
        quantized(language_model, TOKENS[:24], profile="xnnpack", float_io=True),
        language_model(TOKENS[24:]),
    )
    unsmoothed = jacl.quantize_model(jacl.trace(language_model, TOKENS[:1]), activations="dynamic")
    errors = [
        channel_errors(each(TOKENS[24:]).reshape(-1, 256), expected.reshape(-1, 256)).mean()
        for each in (model, unsmoothed)
    ]
    assert errors[0] < 0.05 < 0.2 < errors[1]
    assert {row.weights for row in jacl.quantization_report(model).layers} == {"int8", None}
    live = jacl.load_tflite(tflite_bytes(model))._program.network.source.tensors
    assert len({x.data.tobytes() for x in live if x.shape == (256, 32)}) == 1
    assert_the_runtime_agrees(model, TOKENS)


def every_layer(image, tokens):
    x = conv(jax.nn.relu(conv(image, 3)), 3, groups=3)
    x = lax.conv_transpose(x, weights(2, 2, 3, 2), (2, 2), "VALID").reshape(len(x), -1)
    return dense(x, 32) + jnp.take(weights(32, 256).T, tokens[:, 0], axis=0)


EXPLICIT = [
    (profile, activations, bits)
    for profile in ("litert", "xnnpack", "tflite-micro")
    for activations, bits in (("dynamic", 8), ("dynamic", 4), ("int8", 4), ("int16", 4))
    if (profile, activations) != ("tflite-micro", "dynamic")
]


@pytest.mark.filterwarnings("ignore:these layers", "ignore:the result is poor")
@pytest.mark.parametrize("case", tiered(EXPLICIT, 0, lambda case: case == ("xnnpack", "dynamic", 4)))
def test_an_explicit_choice_is_followed_and_runs_in_its_runtime(case):
    profile, activations, bits = case
    inputs = IMAGES, TOKENS[:8]
    floats, batches = jacl.trace(every_layer, *(x[:1] for x in inputs)), None if activations == "dynamic" else [inputs]
    dtype = jnp.int4 if bits == 4 else np.int8
    model = jacl.quantize_model(floats, batches, profile=profile, activations=activations, weights=dtype)
    rows = {row.operator: row for row in jacl.quantization_report(model).layers}
    assert {rows[name].precision for name in ("conv2d", "depthwise_conv2d", "conv_transpose2d")} == {activations}
    has_kernel = (profile, activations) != ("tflite-micro", "int16")
    assert rows["fully_connected"].weights == f"int{bits if has_kernel else 8}"
    assert relative_error(predictions(model, *inputs), every_layer(*inputs)) < (0.2 if bits == 4 else 0.02)
    assert_the_runtime_agrees(model, *inputs)


@pytest.mark.thorough
def test_a_poor_explicit_choice_warns_with_its_error():
    with pytest.warns(UserWarning, match=r"poor: the error of 'concatenate_0' is \d+%.*activations='auto'") as caught:
        model = quantized(boxes_and_scores, ROWS, activations=np.int8)
    assert precisions(model).keys() == {"int8"}
    assert caught[0].filename.endswith("support.py")


def test_the_report_gives_each_layers_precision_reason_and_error():
    def function(x):
        return dense(jax.nn.relu(dense(x, 8)), 3)

    with warnings.catch_warnings(action="error"):
        model = quantized(function, ROWS, keep_float="fully_connected_0")
    report = jacl.quantization_report(model)
    first, last = report.layers
    assert first[:5] == ("fully_connected_0", "fully_connected", "float32", "float32", "keep_float names it")
    assert last.error == pytest.approx(relative_error(predictions(model, ROWS), function(ROWS)), rel=1e-3)
    assert f"fully_connected_1  fully_connected  int8       int8     {last.error:.2%}  it keeps the quality" in str(
        report
    )
    assert "keep_float names it</td>" in report._repr_html_()
    with pytest.raises(jacl.ValidationError, match="it must come from quantize_model"):
        jacl.quantization_report(jacl.load_tflite(tflite_bytes(model)))
