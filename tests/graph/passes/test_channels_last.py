"""Networks of NCHW operators as models, against the same operators called one by one."""

import jax
import numpy as np
import pytest

import jacl
from jacl.graph.passes.channels_last import channels_last
from jacl.models.model import graph_of
from jacl.profiles import PROFILES
from tests.graph.support import operators, start
from tests.support import arrays

CHANNELS, SCALE = 5, jacl.Quantization(0.11, -3)


class Layers:
    """Applies operators with random weights, which depend only on their shape."""

    def __init__(self, profile, is_quantized):
        self.profile, self.is_quantized = profile, is_quantized

    def __call__(self, operator, *arguments, **fields):
        known = {"layout": "NCHW", "profile": self.profile, "output": SCALE if self.is_quantized else None}
        fields = {
            name: value for name, value in known.items() if name in operator.config_type.__dataclass_fields__
        } | fields
        return operator(*arguments, config=operator.config_type(**fields))

    def constant(self, *shape, scale=0.01, axis=None):
        stored = np.random.default_rng(shape).integers(-127, 128, shape, np.int8)
        scales = scale if axis is None else np.linspace(scale / 2, scale, shape[axis])
        return (
            jacl.QuantizedArray(stored, jacl.Quantization(scales, 0, axis))
            if self.is_quantized
            else stored * np.float32(scale)
        )

    def convolution(self, x, outputs=CHANNELS):
        return self(jacl.conv2d, x, self.constant(outputs, x.shape[1], 3, 3, scale=0.003, axis=0), padding="same")


def backbone(layer, x):
    y = layer.convolution(layer(jacl.pad, layer.convolution(x), widths=[(0, 0), (0, 0), (1, 0), (0, 2)]))
    z = layer(jacl.depthwise_conv2d, y, layer.constant(CHANNELS, 3, 3, axis=0), padding="same")
    mean, deviation = layer.constant(CHANNELS), layer.constant(CHANNELS, 1)[:, 0]
    z = layer(jacl.normalize_channels, z, mean, deviation)
    z = z if layer.is_quantized else layer(jacl.batch_norm, z, mean, abs(deviation))
    y = layer(jacl.activation, layer(jacl.add, y, z), kind="relu6")
    z = layer(jacl.resize, layer(jacl.pool2d, y, kind="average", window=2), size=y.shape[2:])
    y = layer(jacl.conv_transpose2d, layer(jacl.concatenate, [y, z], axis=1), layer.constant(3, 10, 2, 2), stride=2)
    return layer.convolution(y)


def by_position(layer, x):
    """Each of these may round by the last axis, or by the values after a SIMD loop."""
    y = layer.convolution(x)
    y = layer(jacl.multiply, layer(jacl.add, y, layer.constant(CHANNELS, 1, 1)), layer.constant(x.shape[3]))
    y = layer(jacl.prelu, layer(jacl.subtract, layer.convolution(y), layer.constant()), layer.constant(CHANNELS, 1, 1))
    y = layer(jacl.activation, layer.convolution(y), kind="hard_swish")
    if layer.is_quantized:
        y = jacl.quantize(
            jacl.dequantize(layer.convolution(y)),
            jacl.Quantization(0.22),
            np.int8,
            config=jacl.QuantizeConfig(profile=layer.profile),
        )
    return layer.convolution(y), y


def traced(network, profile, is_quantized, image=(5, 5)):
    layer = Layers(profile, is_quantized)
    x = layer.constant(3, CHANNELS, *image, scale=0.05)
    return jacl.trace(lambda x: network(layer, x), x[:1]), layer, x


@pytest.mark.parametrize("network", [backbone, by_position])
@pytest.mark.parametrize(("profile", "is_quantized"), [*((name, True) for name in PROFILES), ("acl", False)])
def test_the_results_stay_the_same(network, profile, is_quantized):
    model, layer, x = traced(network, profile, is_quantized, (5, 5 if network is by_position else 8))
    samples = [jax.tree.leaves(network(layer, x[at : at + 1])) for at in range(len(x))]
    for actual, *expected in zip(jax.tree.leaves(model(x)), *samples, strict=True):
        np.testing.assert_allclose(actual, np.concatenate(expected), rtol=1e-4 * (not is_quantized), atol=1e-4)


@pytest.mark.parametrize("is_quantized", [True, False])
def test_only_the_input_and_the_result_are_transposed(is_quantized):
    model, _, x = traced(backbone, "litert", is_quantized)
    names = operators(graph_of(model, [x[:1]])[0])
    assert [at for at, name in enumerate(names) if name == "transpose"] == [0, len(names) - 1]


def test_a_rounding_that_depends_on_the_position_keeps_its_layout():
    """LiteRT's optimized kernel rounds ties to even in groups of 8 values, and away from zero in the rest."""

    def network(x):
        y = jacl.conv2d(x, np.eye(3, dtype=np.float32)[..., None, None], config=jacl.Conv2dConfig(layout="NCHW"))
        return jacl.quantize(y, jacl.Quantization(1), np.int16, config=jacl.QuantizeConfig(profile="xnnpack"))

    x = np.full((1, 3, 3, 3), 0.5, np.float32)
    assert jacl.trace(network, x)(x).ravel().tolist() == [0] * 24 + [1] * 3


def test_intermediates_stay_channels_first():
    model, layer, x = traced(backbone, "litert", True)
    arrays.assert_same(list(model.intermediates(x).values())[1], layer.convolution(x).values)


def test_a_graph_without_nchw_convolutions_stays_as_it_is():
    builder, x = start((1, 4, 4, 2))
    y = builder.call(jacl.transpose, x, config=jacl.TransposeConfig(axes=(0, 3, 1, 2)))
    graph = builder.finish([x], [builder.call(jacl.activation, y)])
    assert channels_last(graph) is graph
