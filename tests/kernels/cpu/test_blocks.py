"""Each back end's products by blockwise weights against NumPy, with every buffer against a guard page."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.arithmetic.rules.dynamic_range import SampleQuantizer, asymmetric_in_float32
from jacl.core.explanation import Target
from jacl.kernels import formats, selection
from jacl.kernels.call import Call
from jacl.kernels.cpu import products
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.program.network import Input, Network
from jacl.kernels.layouts import Plain, Weights
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Matmul
from jacl.ops.linear.scaled_matrix import ScaledMatrix
from tests.kernels.cpu.back_ends import BACK_ENDS
from tests.kernels.cpu.cases import Maker
from tests.kernels.cpu.guarded import run_in_pieces
from tests.kernels.cpu.test_layers import SEEDS
from tests.ops.linear.test_scaled_matrix import random_matrix

pytestmark = pytest.mark.skipif(host_instruction_set() is None, reason="this CPU has no generated kernels")
FLOATS = np.float32, np.float16, jnp.bfloat16


def parameters():
    for seed in range(3 * SEEDS):
        for isa in BACK_ENDS.values():
            is_best = isa is host_instruction_set()
            marks = [pytest.mark.aarch64] * (seed < 2) if is_best else [pytest.mark.thorough] * (seed > 1)
            yield pytest.param(seed, isa, marks=marks, id=f"{seed}-{isa.name}")


def run(isa, problem, x, packed):
    call, network = Call(problem, (x[None],), packed, Target("cpu"), "auto"), Network(isa)
    products.add(network, call, [Input(0)])
    results = [run_in_pieces(network, [x], np.random.default_rng(0), at_start) for at_start in (False, True)]
    np.testing.assert_array_equal(*results)
    return results[0].view(call.result.dtype).reshape(len(x), -1)


def rounded_in_blocks(x):
    blocks = np.pad(x.astype(np.float32), [(0, 0), (0, -x.shape[1] % 32)]).reshape(len(x), -1, 32)
    reach = np.abs(blocks).max(-1, keepdims=True).clip(1e-30)
    return (np.rint(blocks * (127 / reach)) * reach / 127).reshape(len(x), -1)[:, : x.shape[1]].astype(np.float64)


@pytest.mark.parametrize(("seed", "isa"), list(parameters()))
def test_float_rows_are_rounded_in_blocks(seed, isa):
    make, bits = Maker(seed), (4, 8)[seed % 2]
    form = bits, make.pick(32, 64, 96, 4096), make.pick(1, 16, 41, 64, 150), make.pick(7, 64, 200, 576)
    matrix, real = random_matrix(form, (3,), make.pick(*FLOATS), seed)
    x, bias = (
        make.values((make.pick(1, 2, 3, 7, 13), form[3]), True).astype(make.pick(*FLOATS)),
        make.values(form[2], True),
    )
    x[-1, :32] = 0
    w = formats.Blocks(np.dtype(f"int{bits}"), matrix.layout.block)
    problem = Matmul(x=formats.Floats(x.dtype), w=w, outputs=form[2], keeps_float32=True)
    packed = Parameters(Weights(matrix.values, matrix.layout), bias, scales=matrix.scales, layer=np.int32(2))
    np.testing.assert_allclose(run(isa, problem, x, packed), rounded_in_blocks(x) @ real[2].T + bias, atol=2e-5)


@pytest.mark.parametrize(("seed", "isa"), list(parameters()))
def test_rows_with_a_zero_point_on_plain_and_packed_weights(seed, isa):
    make, bits, quantizer = Maker(seed), (4, 8)[seed % 2], SampleQuantizer(asymmetric_in_float32, by_cell=True)
    form = bits, make.pick(32, 64, 192), make.pick(1, 16, 41, 150), make.pick(192, 768)
    matrix, real = random_matrix(form, (), make.pick(*FLOATS), seed)
    x, (integers, scales) = make.values((make.pick(1, 2, 7), form[3]), True) + make.pick(0, 3), matrix.unpack()
    values, row_scales, zero_points = map(np.asarray, quantizer(x))
    w = formats.Blocks(np.dtype(f"int{bits}"), form[1])
    problem = Matmul(x=formats.DynamicRange(x.dtype, quantizer), w=w, outputs=form[2])
    plain = Parameters(Weights(integers.astype(w.dtype), Plain.of(integers.shape, "OI")), scales=scales)
    for packed in (plain, selection.prepare(Call(problem, (x[None],), plain, Target("cpu"), "auto"))):
        expected = (values - zero_points) * row_scales.astype(np.float64) @ real.T
        np.testing.assert_allclose(run(isa, problem, x, packed), expected, atol=2e-4)


@pytest.mark.parametrize(("block", "depth"), [(32, 32), (32, 352), (64, 320), (96, 96), (96, 288), (256, 512)])
def test_one_row_on_plain_int4_weights(block, depth):
    make, quantizer = Maker(depth), SampleQuantizer(asymmetric_in_float32, by_cell=True)
    matrix, real = random_matrix((4, block, make.pick(3, 37), depth), (), make.pick(*FLOATS), depth)
    (integers, scales), w = matrix.unpack(), formats.Blocks(np.dtype("int4"), block)
    problem = Matmul(x=formats.DynamicRange(np.dtype(np.float32), quantizer), w=w, outputs=len(real))
    plain = Parameters(Weights(integers.astype(w.dtype), Plain.of(integers.shape, "OI")), scales=scales)
    for isa, offset in zip(BACK_ENDS.values(), itertools.cycle((0, 9, -9))):  # The zero point reaches both its ends.
        x = make.values((1, depth), True) + np.float32(offset)
        values, row_scale, zero_point = map(np.asarray, quantizer(x))
        expected = (values - zero_point) * row_scale.astype(np.float64) @ real.T
        np.testing.assert_allclose(run(isa, problem, x, plain), expected, atol=2e-4)


def test_the_extremes_do_not_overflow_and_a_nan_stays_in_its_row():
    x = np.float32([[-1] * 64, [1] * 64, [np.nan] + [0] * 63])
    for bits in (4, 8):
        integers = np.int8([[2 ** (bits - 1) - 1] * 64, [-(2 ** (bits - 1))] * 64])
        matrix = ScaledMatrix.of(integers, np.ones((2, 2), np.float32), bits, 32)
        problem = Matmul(x=formats.Floats(x.dtype), w=formats.Blocks(np.dtype(f"int{bits}"), 32), outputs=2)
        for isa in BACK_ENDS.values():
            actual = run(isa, problem, x, Parameters(Weights(matrix.values, matrix.layout), scales=matrix.scales))
            np.testing.assert_allclose(actual, x @ integers.T, rtol=1e-6)


def test_a_layer_of_a_stack_is_read_in_place():
    matrix, real = random_matrix((4, 32, 256, 512), (4,))
    x = np.random.default_rng(0).normal(size=(1, 512)).astype(np.float32)
    with jax.default_device(jax.devices("cpu")[0]):
        program = jax.jit(ScaledMatrix.multiply).lower(matrix, x, 1).compile()
        np.testing.assert_allclose(program(matrix, x, 1), rounded_in_blocks(x) @ real[1].T, atol=2e-5)
    assert program.memory_analysis().temp_size_in_bytes < matrix.values[0].nbytes / 8


@pytest.mark.parametrize("block", [8, 32])
def test_prepared_weights_give_the_same_result_in_half_the_bytes(block):
    random = np.random.default_rng(0)
    x, scales, bias = (random.normal(size=shape).astype(np.float32) for shape in ((3, 256), (64, 256 // block), 64))
    w = random.integers(-8, 8, (64, 256), np.int8)
    prepared = jacl.blockwise_fully_connected.prepare(x, w, scales, bias)
    with jacl.use_backend("xla"):
        expected = jacl.blockwise_fully_connected(x, w, scales, bias)
        np.testing.assert_allclose(jacl.blockwise_fully_connected(x, prepared), expected, atol=1e-4)
    np.testing.assert_allclose(jacl.blockwise_fully_connected(x, prepared), expected, atol=1e-3)
    assert max(leaf.nbytes for leaf in jax.tree.leaves(prepared)) == w.size // (2 if block == 32 else 1)


def test_int4_weights_are_read_in_place_however_the_program_makes_them():
    random = np.random.default_rng(0)
    x, scales = (random.normal(size=shape).astype(np.float32) for shape in ((2, 64), (24, 2)))
    w = random.integers(-8, 8, (3, 24, 64), np.int8)
    narrow, expected = jnp.asarray(w.astype(jnp.int4)), [jacl.blockwise_fully_connected(x, own, scales) for own in w]

    def layer(w):
        return jacl.blockwise_fully_connected(x, w, scales)

    for name, results in {
        "argument": [jax.jit(layer)(own) for own in narrow],
        "constant": [jax.jit(lambda own=own: layer(own))() for own in narrow],
        "converted": [jax.jit(lambda w: layer(w.T.astype(jnp.int4)))(own.T.copy()) for own in w],
        "vmap": jax.vmap(layer)(narrow),
        "scan": jax.lax.map(layer, narrow),
    }.items():
        np.testing.assert_allclose(np.asarray(results), expected, atol=1e-3, err_msg=name)
