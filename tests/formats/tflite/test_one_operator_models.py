"""Random one-operator models against live runtimes, so that other people's models work too."""

import functools
import itertools
import os

import jax
import numpy as np
import pytest

import jacl
from jacl.formats.tflite.translators import TRANSLATORS
from tests.support.arrays import assert_same
from tests.support.tflite import BUILDERS, RandomModel
from tests.support.tflite.runtimes import assert_matches, compared_in, run_in
from tests.support.tiers import tiered
from tools.litert import LiteRT

SEEDS = int(os.environ.get("JACL_SEEDS", "2"))
CASES = [(name, kind) for name, translator in TRANSLATORS.items() for kind in translator.kinds]
OTHERS = [(*case, profile) for case in CASES for profile in compared_in(*case) if profile != "litert"]


def test_every_supported_operator_has_a_builder():
    assert set(BUILDERS) == set(TRANSLATORS)
    assert all(compared_in(*case) for case in CASES)


def test_no_comparison_of_release_0_1_0_is_dropped():
    assert sum(len(compared_in(*case)) for case in CASES) >= 653
    assert len(OTHERS) >= 251


def check(name, kind, profile):
    for seed in range(SEEDS):
        writer = RandomModel([seed, *(name + kind).encode()], kind, modest=profile == "tflite-micro")
        content, inputs = BUILDERS[name](writer)
        model = jacl.load_tflite(content, profile=profile)
        state = model.initial_state()
        steps = [inputs] + [[np.roll(x, step) for x in inputs] for step in range(1, 12) if state]
        for step, expected in zip(steps, run_in(profile, content, steps, model), strict=True):
            state, outputs = model.step(state, *step)
            assert [info.shape for info in model.outputs] == [array.shape for array in expected]
            assert_matches(jax.tree.leaves(outputs), expected)


@pytest.mark.parametrize(
    "case", tiered([case for case in CASES if "litert" in compared_in(*case)], 4, lambda case: case[1] == "int8")
)
def test_equals_litert(case):
    check(*case, "litert")


@pytest.mark.parametrize("case", tiered(OTHERS, one_in=5))
def test_equals_the_other_runtimes(case):
    check(*case)


LAYERS = itertools.product(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"], ["int8", "uint8", "int16"])


@pytest.mark.parametrize(("name", "dtype"), [*LAYERS, ("BATCH_MATMUL", "int8")])
def test_the_multiplier_is_derived_as_in_litert(name, dtype):
    """Tiny multipliers and accumulators next to each step show an error in a multiplier's last bits."""
    for seed in range(SEEDS + 1):
        content, inputs = sensitive_layer(RandomModel(seed, dtype), name)
        assert_same(jacl.load_tflite(content)(*inputs), LiteRT(content)(*inputs)[0])


def sensitive_layer(model, name):
    x_scale, w_scale = np.float32(model.random.uniform(0.01, 0.02, 2))
    real = model.random.uniform(1, 2) * 2.0 ** (-14 if name == "BATCH_MATMUL" else -22)
    output_scale = np.float32(x_scale * w_scale / real)
    real = float(x_scale) * float(w_scale) / float(output_scale)
    steps = np.round((np.arange(-120, 120) + 0.5) / real).astype(np.int64)
    zero = 128 if model.dtype == np.uint8 else 0
    output = model.output((output_scale, zero))
    if name == "BATCH_MATMUL":  # It has no bias, so long dots with 127 and a last one with 1 make the steps.
        terms = np.clip(np.abs(steps) // 127 - 127 * np.arange(130)[:, None], 0, 127)
        b = (np.vstack([terms, np.abs(steps) % 127, np.ones(240)]) * np.sign(steps)).astype(np.int8)
        x = model.input((1, 5, 132), (x_scale, 0))
        model.feeds[x] = np.array([[[127] * 130 + [1, nudge] for nudge in range(-2, 3)]], np.int8)
        return model.done(name, [x, model.constant(b, w_scale)], output, adjX=False)
    depth = 240 if name == "DEPTHWISE_CONV_2D" else 1
    x = model.input((1, 1, 81, depth), (x_scale, zero))
    model.feeds[x] = (np.arange(-40, 41).repeat(depth).reshape(1, 1, 81, depth) + zero).astype(model.dtype)
    w_shape = {"CONV_2D": (240, 1, 1, 1), "DEPTHWISE_CONV_2D": (1, 1, 1, 240), "FULLY_CONNECTED": (240, 1)}[name]
    w = model.constant(np.full(w_shape, 1 + zero, np.uint8 if zero else np.int8), w_scale, zero)
    bias = model.constant(steps.astype(np.int64 if model.dtype == np.int16 else np.int32), x_scale * w_scale)
    options = {"keepNumDims": True} if name == "FULLY_CONNECTED" else {"strideH": 1, "strideW": 1}
    return model.done(name, [x, w, bias], output, **options)


@pytest.mark.parametrize("case", tiered([case for case in CASES if case[1] == "int8"], one_in=8))
def test_a_batch_equals_litert_when_it_is_exported_or_sharded(case):
    content, inputs = BUILDERS[case[0]](RandomModel([0, *"".join(case).encode()], "int8"))
    model = jacl.load_tflite(content)
    is_batched = [info.shape[:1] == (1,) for info in model.inputs]
    if not any(is_batched):
        pytest.skip("no input has a batch axis")
    samples = [inputs, [np.flip(x) if mapped else x for x, mapped in zip(inputs, is_batched, strict=True)]]
    outputs = zip(*(LiteRT(content)(*sample) for sample in samples), strict=True)
    expected = [np.concatenate(pair) if pair[0].shape[:1] == (1,) else np.stack(pair) for pair in outputs]
    batch = [np.concatenate(pair) for *pair, mapped in zip(*samples, is_batched, strict=True) if mapped]

    def run(model, *batch):
        own = iter(batch)
        arrays = (next(own) if mapped else x for x, mapped in zip(inputs, is_batched, strict=True))
        return jax.tree.leaves(model(*arrays))

    (size,) = jax.export.symbolic_shape("batch")
    specs = (jax.ShapeDtypeStruct((size, *x.shape[1:]), x.dtype) for x in batch)
    exported = jax.export.export(jax.jit(functools.partial(run, model.unchecked())), platforms=["cpu", "cuda"])
    assert_matches(exported(*specs).call(*batch), expected)
    for axis_type in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
        mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",), (axis_type,))
        sharded = jax.device_put(batch, jax.NamedSharding(mesh, jax.P("batch")))
        compiled = jax.jit(functools.partial(run, model), keep_unused=True).lower(*sharded).compile()
        assert "all-gather" not in compiled.as_text()
        assert_matches(compiled(*sharded), expected)
