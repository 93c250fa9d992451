"""What every operator in the registry promises, whatever it computes."""

import copy
import dataclasses
import functools

import chex
import jax
import numpy as np
import pytest

import jacl
from jacl.core.operator import REGISTRY
from tests.support.calls import CALLS, OUTPUT, integers, quantized


@pytest.fixture(params=CALLS)
def call(request):
    """(operator, function of the arrays, arrays, static keywords)"""
    operator, arrays, keywords = CALLS[request.param]
    return operator, functools.partial(operator, **keywords), arrays, keywords


def assert_agree(actual, expected):
    chex.assert_trees_all_equal_structs(actual, expected)
    chex.assert_trees_all_equal_shapes_and_dtypes(actual, expected)
    chex.assert_trees_all_close(actual, expected, rtol=0, atol=1e-5)


def test_every_operator_is_exported_and_has_a_call():
    assert {operator.__name__ for operator, _, _ in CALLS.values()} == set(REGISTRY)
    for name, operator in REGISTRY.items():
        assert getattr(jacl, name) is operator
        assert {name, operator.config_type.__name__} <= set(jacl.__all__)


def test_validate_equals_eval_shape(call):
    operator, function, arrays, keywords = call
    expected, specs = jax.eval_shape(function, *arrays), jax.eval_shape(lambda: arrays)
    for given in (arrays, specs):
        actual = operator.validate(*given, **keywords, out=expected)
        assert jax.tree.flatten(actual) == jax.tree.flatten(expected)
    with pytest.raises(jacl.ValidationError, match=rf"{operator.__name__}: out is bool\[7\], but the result is"):
        operator.validate(*specs, **keywords, out=np.zeros(7, bool))


def test_jit_disable_jit_and_x64_agree_with_an_eager_call(call):
    _, function, arrays, _ = call
    expected = function(*arrays)
    assert_agree(jax.jit(function)(*arrays), expected)
    with jax.disable_jit():
        assert_agree(function(*arrays), expected)
    with jax.enable_x64(True):
        assert_agree(function(*arrays), expected)


def test_vmap_over_the_input_or_over_everything_equals_a_loop(call):
    _, function, arrays, _ = call
    others = jax.tree.map(np.flip, arrays)
    for count in {1, len(arrays)}:
        stacked = jax.tree.map(lambda *pair: np.stack(pair), arrays[:count], others[:count])
        axes = (0,) * count + (None,) * (len(arrays) - count)
        rows = function(*arrays), function(*others[:count], *arrays[count:])
        expected = jax.tree.map(lambda *pair: np.stack(pair), *rows)
        assert_agree(jax.jit(jax.vmap(function, axes))(*stacked, *arrays[count:]), expected)


def test_an_empty_batch(call):
    _, function, (x, *rest), _ = call
    assert function(jax.tree.map(lambda values: values[:0], x), *rest).shape == (0, *function(x, *rest).shape[1:])


def test_an_equal_config_does_not_compile_again(call, caplog):
    operator, function, arrays, keywords = call
    function(*arrays)
    with jax.log_compiles():
        operator(*arrays, **copy.deepcopy(keywords))
    assert not caplog.records


def test_explain_names_a_kernel_for_each_platform(call):
    operator, _, arrays, keywords = call
    for platform in ("cpu", "cuda"):
        explanation = operator.explain(*arrays, **keywords, platform=platform)
        assert str(explanation).startswith(f"{explanation.kernel} on {platform}: ")


def test_layers_that_differ_only_in_quantization_compile_once(caplog):
    operator, arrays, keywords = CALLS["conv2d"]
    operator(*arrays, **keywords)
    with jax.log_compiles():
        operator(*arrays, config=dataclasses.replace(keywords["config"], output=jacl.Quantization(0.37, 11)))
    assert not caplog.records


def test_equal_scalars_of_different_dtypes_do_not_share_a_plan():
    for dtype in (np.int8, np.uint8):
        x = jacl.QuantizedArray(dtype(100), jacl.Quantization(1.0))
        assert jacl.add(x, x).values == min(200, np.iinfo(dtype).max)


def test_explain_gives_the_reason_against_each_other_kernel():
    _, arrays, keywords = CALLS["conv2d"]
    explanation = jacl.conv2d.explain(*arrays, **keywords, platform="cpu")
    assert explanation.kernel == "cpu_unrolled"
    assert explanation.rejected["depthwise"] == "a group reads more than one channel"
    with jacl.use_backend("xla"):
        forced = jacl.conv2d.explain(*arrays, **keywords, platform="cpu")
    assert forced.kernel == "im2col"
    assert 'use_backend("xla")' in forced.rejected["cpu_unrolled"]


def test_the_kernel_follows_the_platform_and_the_backend_even_under_jit():
    """The portable dot pads its depth of 27 to 32, and the CPU's does not."""
    _, arrays, _ = CALLS["conv2d"]
    function = jax.jit(jacl.conv2d)

    def is_padded(platform):
        return "x32xi8>" in function.trace(*arrays).lower(lowering_platforms=(platform,)).as_text()

    assert (is_padded("cpu"), is_padded("cuda")) == (False, True)
    with jacl.use_backend("xla"):
        assert is_padded("cpu")


class TestPrepare:
    x, w, bias = quantized(2, 5, 5, 3), quantized(4, 3, 3, 3), integers(4)
    config = jacl.Conv2dConfig(padding="same", output=OUTPUT)

    def prepared(self):
        return jacl.conv2d.prepare(jax.eval_shape(lambda: self.x), self.w, self.bias, config=self.config)

    def test_it_serves_other_batch_and_image_sizes_and_passes_through_jit(self):
        x, convolve = quantized(3, 7, 4, 3), jax.jit(functools.partial(jacl.conv2d, config=self.config))
        assert_agree(convolve(x, self.prepared()), convolve(x, self.w, self.bias))

    def test_it_works_on_traced_weights(self):
        prepare = jax.jit(functools.partial(jacl.conv2d.prepare, config=self.config))
        actual = jacl.conv2d(self.x, prepare(self.x, self.w, self.bias), config=self.config)
        assert_agree(actual, jacl.conv2d(self.x, self.w, self.bias, config=self.config))

    def test_it_copies_the_weights(self):
        x, w = np.ones((1, 64), np.float32), np.ones((1, 64), np.float32)
        prepared = jacl.fully_connected.prepare(x, w)
        w[:] = 0
        assert jacl.fully_connected(x, prepared).item() == 64

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"bias": bias}, "prepared weights hold their bias already"),
            ({"config": jacl.Conv2dConfig(output=OUTPUT)}, "w was prepared for Conv2dConfig"),
            ({"x": quantized(2, 5, 5, 3, dtype=np.uint8)}, "w was prepared for int8"),
            ({"x": jacl.QuantizedArray(x.values, OUTPUT)}, "w was prepared for Quantization"),
            ({"x": quantized(2, 5, 5, 4)}, "must have 4 input channels"),
        ],
    )
    def test_it_refuses_another_call(self, change, message):
        with pytest.raises(jacl.ValidationError, match=message):
            jacl.conv2d(**{"x": self.x, "w": self.prepared(), "config": self.config} | change)

    def test_it_refuses_another_operator(self):
        with pytest.raises(jacl.ValidationError, match="prepared by conv2d"):
            jacl.depthwise_conv2d(self.x, self.prepared(), config=self.config)
