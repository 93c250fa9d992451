"""What every operator in the registry promises, whatever it computes."""

import contextlib
import copy
import dataclasses
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.core.operator import REGISTRY
from tests.support.arrays import assert_agree
from tests.support.examples import Key, build
from tests.support.tiers import tiered


def main_kinds(operator):
    return [kind for kind in ("float32", "qint8") if kind in operator._types] or operator._types[:1]


KEYS = [Key(name, kind) for name, operator in REGISTRY.items() for kind in main_kinds(operator)]
WITH_ARRAYS = [key for key in KEYS if key.operator != "arange"]
# Their first argument has no batch axis, or their results mix its samples.
UNBATCHED = {"arange", "prior_box", "generate_proposals", "fuse_batch_norm", "gather_nd", "roi_align", "roi_pool"}
UNBATCHED |= {"crop_resize", "space_to_batch", "batch_to_space", "reorder_weights", "select"}
UNBATCHED |= {"dynamic_slice", "dynamic_update_slice", "scatter_nd"}
BATCHED = [key for key in KEYS if key.operator not in UNBATCHED]


def map_batch(function, arrays):
    """Apply a function to the arrays that have the first one's batch axis."""
    batch = len(jax.tree.leaves(arrays)[0])
    return jax.tree.map(lambda array: function(array) if array.ndim > 1 and len(array) == batch else array, arrays)


def batched_case(key):
    case = build(key._replace(variant=int(key.operator.startswith("arg") and key.operator != "argmax_pool2d")))
    if key.operator in ("detection_postprocess", "convert_fully_connected_weights"):
        case.arrays = map_batch(lambda array: np.concatenate([array, np.flip(array, 1)]), case.arrays)
    return case


def test_every_operator_is_exported():
    for name, operator in REGISTRY.items():
        assert getattr(jacl, name) is operator
        assert {name, operator.config_type.__name__} <= set(jacl.__all__)


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_validate_refuses_another_result(key):
    case = build(key)
    with pytest.raises(jacl.ValidationError, match=rf"{key.operator}: out is bool\[7\], but the result is"):
        case.operator.validate(*jax.eval_shape(lambda: case.arrays), **case.keywords, out=np.zeros(7, bool))


# The portable kernel of each example. That of the others is "xla".
PORTABLE_KERNELS = {
    **{(name, "float32"): "convolution" for name in ("conv2d", "conv_transpose2d", "conv3d")},
    **{(name, "qint8"): "im2col" for name in ("conv2d", "conv_transpose2d", "conv3d")},
    **{("depthwise_conv2d", kind): "depthwise" for kind in ("float32", "qint8")},
    **{(name, "float32"): "dot" for name in ("fully_connected", "matmul", "gemm", "lstm", "rnn", "svdf")},
    **{(name, "qint8"): "dot" for name in ("fully_connected", "matmul", "lstm", "svdf")},
    ("blockwise_fully_connected", "float32"): "dequantized",
    ("gemmlowp", "int8"): "dot",
}


def documented_kernels():
    """Return the names in the first column of the manual's table of formulations."""
    page = (Path(__file__).parents[2] / "docs" / "kernels.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (?:Formulation|Kernel) \|.*\n((?:\|.*\n)+)", page, re.MULTILINE)
    return {name for row in "".join(rows).splitlines() for name in re.findall(r"`(\w+)`", row.split("|")[1])}


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_explain_names_the_portable_kernel_or_a_documented_one(key, platform):
    case = build(key)
    with jacl.use_backend("xla"):
        portable = case.operator.explain(*case.arrays, **case.keywords, platform=platform)
    kernel = PORTABLE_KERNELS.get((key.operator, key.kind), "xla")
    assert (portable.kernel, portable.platform) == (kernel, platform)
    assert str(portable).startswith(f"{kernel} on {platform}: ")
    chosen = case.operator.explain(*case.arrays, **case.keywords, platform=platform)
    assert {chosen.kernel, *chosen.rejected} <= documented_kernels()
    assert kernel in (chosen.kernel, *chosen.rejected)


@pytest.mark.parametrize("key", BATCHED, ids=str)
def test_an_empty_batch(key):
    case = batched_case(key)
    expected = jax.tree.leaves(jax.eval_shape(case, *case.arrays))
    actual = jax.tree.leaves(case(*map_batch(lambda array: array[:0], case.arrays)))
    assert [(y.shape, y.dtype) for y in actual] == [((0, *y.shape[1:]), y.dtype) for y in expected]


@pytest.mark.parametrize("key", tiered(BATCHED, one_in=6, always=lambda key: key.operator in ("conv2d", "svdf")))
def test_one_export_serves_any_batch_on_both_platforms(key):
    if key.operator == "bitcast" and jax.__version_info__ < (0, 12):
        pytest.skip("this JAX cannot refine the symbolic shape of a bitcast to another width")
    case, (size,) = batched_case(key), jax.export.symbolic_shape("batch")
    specs = map_batch(lambda array: jax.ShapeDtypeStruct((size, *array.shape[1:]), array.dtype), case.arrays)
    leaves, structure = jax.tree.flatten(specs)

    def function(*leaves):
        return jax.tree.leaves(case.operator(*structure.unflatten(leaves), **case.keywords))

    exported = jax.export.export(jax.jit(function), platforms=["cpu", "cuda"])(*leaves)
    arrays = jax.tree.leaves(case.arrays)
    assert_agree(exported.call(*arrays), function(*arrays))


@pytest.mark.parametrize("key", tiered(WITH_ARRAYS, one_in=3))
def test_jit_vmap_and_scan_equal_a_loop_of_eager_calls(key, caplog):
    case = build(key)
    (x, *rest), (other_x, *other_rest) = case.arrays, jax.tree.map(lambda array: np.roll(array, 1, 0), case.arrays)
    first = case(x, *rest)
    with jax.log_compiles():
        case.operator(x, *rest, **copy.deepcopy(case.keywords))
    assert not caplog.records, "an equal config was traced again"

    def stacked(*trees):
        return jax.tree.map(lambda *arrays: np.stack(arrays), *trees)

    def transformed(inputs, weights):
        over_inputs = jax.vmap(lambda x: case(x, *rest))(inputs)
        over_weights = jax.vmap(lambda rest: case(x, *rest), axis_size=2)(weights)
        return over_inputs, over_weights, jax.lax.map(lambda both: case(both[0], *both[1]), (inputs, weights))

    seconds = case(other_x, *rest), case(x, *other_rest), case(other_x, *other_rest)
    actual = jax.jit(transformed)(stacked(x, other_x), stacked(rest, other_rest))
    assert_agree(actual, tuple(stacked(first, second) for second in seconds))


@pytest.mark.parametrize("key", tiered(KEYS, one_in=6))
def test_x64_and_disable_jit_change_nothing(key):
    case = build(key)
    expected = case(*case.arrays)
    with jax.enable_x64(True):
        assert_agree(case(*case.arrays), expected)
    with jax.disable_jit():
        assert_agree(case(*case.arrays), expected)


@pytest.mark.parametrize(("axis_type", "is_set"), [("Auto", False), ("Explicit", False), ("Explicit", True)])
@pytest.mark.parametrize("key", tiered(BATCHED, one_in=6))
def test_a_sharded_batch_stays_sharded(key, axis_type, is_set):
    case = batched_case(key)
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",), (getattr(jax.sharding.AxisType, axis_type),))
    arrays = map_batch(lambda array: jax.device_put(array, jax.NamedSharding(mesh, jax.P("batch"))), case.arrays)
    with jax.set_mesh(mesh) if is_set else contextlib.nullcontext():
        compiled = jax.jit(case, keep_unused=True).lower(*arrays).compile()
    assert not re.search("all-gather|all-to-all|collective-permute", compiled.as_text())
    results = compiled(*arrays)
    assert_agree(results, case(*case.arrays))
    if key.operator != "fill" or axis_type == "Explicit":  # Nothing ties a constant to an automatic axis.
        assert all(2 * len(y.addressable_shards[0].data) == len(y) for y in jax.tree.leaves(results))


ROUNDING = [name for name, operator in REGISTRY.items() if operator._rounding and name not in UNBATCHED]
ROUNDED = [Key(name, kind) for name in ROUNDING for kind in ("qint8", "qint16") if kind in REGISTRY[name]._types]


@pytest.mark.parametrize("key", tiered(ROUNDED, one_in=6))
def test_the_other_profiles_trace_on_an_explicit_mesh(key):
    case, mesh = batched_case(key), jax.sharding.Mesh(jax.devices("cpu"), ("batch",), (jax.sharding.AxisType.Explicit,))
    arrays = map_batch(lambda array: jax.device_put(array, jax.NamedSharding(mesh, jax.P("batch"))), case.arrays)
    for profile in ("litert", "tflite-micro", "xnnpack", "xnnpack-arm"):
        with jax.set_mesh(mesh):
            traced = jax.jit(dataclasses.replace(case, fields=case.fields | {"profile": profile})).trace(*arrays)
        assert all(result.sharding.spec[0] == "batch" for result in traced.jaxpr.out_avals)


_COARSE = jacl.Quantization(0.3)
_XNNPACK = jacl.QuantizeConfig(profile="xnnpack")
# These round in one way in a runtime's SIMD loop, and in another in its scalar tail.
BY_POSITION = {
    "add": (np.int16, lambda x: jacl.add(x, x, config=jacl.ElementwiseConfig(output=_COARSE, profile="xnnpack"))),
    "quantize": (np.int8, lambda x: jacl.quantize(jacl.dequantize(x), _COARSE, np.int16, config=_XNNPACK)),
    "requantize": (np.int8, lambda x: jacl.requantize(x, _COARSE, np.uint8, config=_XNNPACK)),
    "hard swish": (
        np.int8,
        lambda x: jacl.activation(x, config=jacl.ActivationConfig(kind="hard_swish", profile="xnnpack-arm")),
    ),
}


@pytest.mark.parametrize("name", BY_POSITION)
def test_a_scalar_tail_keeps_an_explicit_sharding(name):
    dtype, function = BY_POSITION[name]
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",), (jax.sharding.AxisType.Explicit,))
    values = np.random.default_rng(0).integers(-128, 128, (2 * mesh.size, 37)).astype(dtype)
    x = jacl.QuantizedArray(values, jacl.Quantization(0.05))
    with jax.set_mesh(mesh):
        sharded = jax.jit(function)(jax.device_put(x, jax.P("batch"))).values
    assert sharded.sharding.spec[0] == "batch"
    np.testing.assert_array_equal(sharded, function(x).values)


# Their results are steps, or positions. `fake_quantize` has a test of its own.
FLAT = {"quantize", "requantize", "fake_quantize", "cast", "prior_box", "arange", "argmin", "argmax", "argmax_pool2d"}
FLAT |= {"equal", "not_equal", "greater", "greater_equal", "less", "less_equal"}
FLAT |= {"bitcast", "blockwise_fully_connected"}
ONLY_THE_IMAGE = {"roi_align", "roi_pool", "crop_resize"}
SMOOTH = [key.operator for key in KEYS if key.kind == "float32" and key.operator not in FLAT]


@pytest.mark.parametrize("name", tiered(SMOOTH, one_in=3))
def test_gradients_equal_finite_differences(name):
    """Operators that pass through float32 need a longer step. Noise moves the inputs off every kink."""
    is_wide = "float64" in REGISTRY[name]._types and name not in ("crop", "crop_resize", "generate_proposals")
    case, random = build(Key(name, "float64" if is_wide else "float32")), np.random.default_rng(0)
    leaves, structure = jax.tree.flatten(case.arrays)
    moving = [at for at, leaf in enumerate(leaves[: 1 if name in ONLY_THE_IMAGE else None]) if leaf.dtype.kind == "f"]
    point, direction = (
        [random.uniform(0.2, 1, leaves[at].shape).astype(leaves[at].dtype) for at in moving] for _ in "ab"
    )
    point, step = (
        [leaves[at] + noise / 1000 for at, noise in zip(moving, point, strict=True)],
        1e-7 if is_wide else 1e-3,
    )

    def loss(point):
        varied = dict(zip(moving, point, strict=True))
        results = jax.tree.leaves(case(*structure.unflatten(varied.get(at, leaf) for at, leaf in enumerate(leaves))))
        parts = [y.real + y.imag for y in results if y.dtype.kind in "fc"]
        return sum(jnp.vdot(y, np.cos(np.arange(y.size), dtype=y.dtype)) for y in parts)

    with jax.enable_x64(is_wide):
        evaluate = jax.jit(jax.value_and_grad(loss))
        after, before = (
            evaluate([x + sign * step * d for x, d in zip(point, direction, strict=True)])[0] for sign in (1, -1)
        )
        slope = sum(np.vdot(gradient, d) for gradient, d in zip(evaluate(point)[1], direction, strict=True))
    tolerance = 1e-5 if is_wide else 5e-2
    np.testing.assert_allclose(slope, (float(after) - float(before)) / (2 * step), tolerance, tolerance)


def test_fake_quantize_passes_gradients_inside_its_range():
    x, quantization = np.float32([-64.5, -64, -0.2, 0.3, 63.5, 63.6, np.inf]), jacl.Quantization(0.5)
    values, pull_back = jax.vjp(lambda x: jacl.fake_quantize(x, quantization, np.int8), x)
    assert values.tolist() == [-64, -64, 0, 0.5, 63.5, 63.5, 63.5]
    assert pull_back(np.full(7, 3, np.float32))[0].tolist() == [0, 3, 3, 3, 3, 0, 0]
