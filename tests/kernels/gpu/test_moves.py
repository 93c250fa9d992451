"""The GPU's strided copies, gathers, running sums and searches of long rows, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.kernels.gpu import elementwise
from tests.support import arrays
from tests.support.arrays import assert_same
from tests.support.tiers import tiered

MOVES = {
    "transpose": ({"axes": (2, 0, 1, 3)}, lambda x: x.transpose(2, 0, 1, 3)),
    "depth_to_space": ({"block": 2}, lambda x: x.reshape(3, 5, 4, 2, 2, 6).swapaxes(2, 3).reshape(3, 10, 8, 6)),
    "channel_shuffle": ({"groups": 3}, lambda x: x.reshape(3, 5, 4, 3, 8).swapaxes(3, 4).reshape(x.shape)),
    "reverse": ({"axis": 1}, lambda x: x[:, ::-1]),
    "tile": ({"repeats": (1, 2, 1, 3)}, lambda x: np.tile(x, (1, 2, 1, 3))),
    "strided_slice": ({"starts": (0, 1, 2, 8)}, lambda x: x[:, 1:, 2:, 8:]),
}


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(elementwise, "LEAST_VALUES", 1)


def values(shape, dtype):
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind in "iu":
        return arrays.integers(random, shape, dtype)
    return (
        (random.integers(0, 9, shape) * (1 - 2j)).astype(dtype)
        if dtype == np.complex128
        else random.random(shape) < 0.01
    )


@pytest.mark.parametrize("dtype", tiered([np.int8, np.uint16, np.bool_, np.complex128], one_in=3))
@pytest.mark.parametrize("name", MOVES)
def test_strided_copies(name, dtype, gpu, any_size):
    (fields, expected), operator, x = MOVES[name], getattr(jacl, name), values((2, 3, 5, 4, 24), dtype)
    with jax.enable_x64(dtype == np.complex128):
        actual = jax.vmap(lambda x: operator(x, config=operator.config_type(**fields)))(x)
    np.testing.assert_array_equal(actual, [expected(sample) for sample in x])
    assert gpu.kernels == ["Move"]


@pytest.mark.parametrize("index_dtype", tiered([np.int32, np.int8, np.uint32], one_in=3))
@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_gathers_fill_what_lies_outside(dtype, index_dtype, gpu, any_size):
    stored, zero = values((3, 5, 24), dtype), -7 * (dtype == np.int8)
    x, padded = (
        jacl.QuantizedArray(stored, jacl.Quantization(1.0, zero)),
        np.pad(stored, [(0, 1), (0, 1), (0, 0)], constant_values=zero),
    )
    indices = np.array([[2, 4], [0, 5], [-1, 0], [1, 3]])
    by_axis = jacl.gather(x, indices.astype(index_dtype), config=jacl.GatherConfig(axis=1))
    assert_same(by_axis, padded[:3, indices])
    assert_same(jacl.gather_nd(x, indices.astype(index_dtype)), padded[*indices.T])
    assert gpu.kernels == ["Gather"] * 2


@pytest.mark.parametrize("length", tiered([300, 1, 33, 1024], one_in=2))
@pytest.mark.parametrize("dtype", tiered([np.int8, np.int64, np.uint16, np.uint32], one_in=1))
def test_running_sums_wrap(dtype, length, gpu):
    x = np.random.default_rng(0).integers(-(2**62), 2**62, (5, length)).astype(dtype)
    with jax.enable_x64(True):
        np.testing.assert_array_equal(jacl.cumsum(x), x.cumsum(-1, dtype))
    assert gpu.kernels == ["RunningSum"]


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.float32, np.float64])
def test_an_infinity_reaches_only_later_running_sums(dtype, gpu):
    x = np.random.default_rng(0).uniform(0, 1, (3, 520)).astype(dtype)
    x[1, 77] = np.inf
    with jax.enable_x64(True):
        actual = np.asarray(jacl.cumsum(x), float)
    np.testing.assert_allclose(actual, x.astype(float).cumsum(-1), rtol=8 * float(jnp.finfo(dtype).eps))
    assert gpu.kernels == ["RunningSum"]


@pytest.mark.parametrize("length", tiered([264, 77, 1001, 4096], one_in=2))
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int16, np.bool_])
def test_the_first_extreme_of_a_long_row(dtype, length, gpu):
    x = values((9, length), dtype)
    x[3] = x[3, 0]
    for name in ("argmax", "argmin"):
        np.testing.assert_array_equal(getattr(jacl, name)(x), getattr(x, name)(-1))
    assert gpu.kernels == ["ArgExtreme"] * 2
