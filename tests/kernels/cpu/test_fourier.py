"""Each back end's Fourier transforms against NumPy's in float64, with every buffer against a guard page."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jacl
from jacl.core.explanation import Target
from jacl.kernels.call import Call
from jacl.kernels.cpu import fourier
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set
from jacl.kernels.cpu.program.network import Input, Network
from jacl.kernels.xla.fourier import Fourier
from tests.kernels.cpu.cases import Maker
from tests.kernels.cpu.guarded import run_in_pieces
from tests.kernels.cpu.test_boxes import back_ends, seeds

pytestmark = pytest.mark.skipif(host_instruction_set() is None, reason="this CPU has no generated kernels")
DTYPES = np.float32, np.complex64, np.float16, np.complex128, jnp.bfloat16, np.float64
LENGTHS = 360, 2, 143, 64, 7, 3, 1024, 12, 35, 16, 9


def values(random, shape, dtype):
    real, imaginary = random.normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def error(actual, expected):
    """In units of the result's precision, relative to the size of the whole spectrum."""
    return np.abs(actual - expected).max() / np.sqrt(np.mean(np.abs(expected) ** 2)) / np.finfo(actual.dtype).eps


@pytest.mark.parametrize("seed", seeds(22, plain=4))
def test_equals_numpy(seed):
    make, length = Maker(seed), LENGTHS[seed % len(LENGTHS)]
    lines, side = make.pick(4, 5, 16, 37), make.pick(4, 6, 20)
    shapes = ((lines, length), (1,)), ((2, length, lines), (-2,)), ((2, length, side), (1, 2))
    (shape, axes), inverse = shapes[seed // 2 % 3], make.pick(True, False)
    x = values(make.random, shape, DTYPES[seed % len(DTYPES)])
    expected = (np.fft.ifftn if inverse else np.fft.fftn)(x.astype(np.complex128), axes=axes)
    call = Call(Fourier(axes, inverse), (x,), None, Target("cpu"), "auto")
    assert fourier.refusal(call) is None
    for at, isa in enumerate(back_ends()):
        network = Network(isa)
        fourier.add(network, call, [Input(0)])
        actual = run_in_pieces(network, [x], make.random, at_start=(seed + at) % 2)
        assert error(actual.view(call.result.dtype).reshape(shape), expected) < 8


@pytest.mark.parametrize(
    ("shape", "kernel"), [((9, 96), "cpu_fft"), ((9, 34), "xla"), ((2, 96), "xla"), ((9, 1), "xla"), ((4, 8192), "xla")]
)
def test_every_length_is_transformed_also_under_vmap(shape, kernel):
    x = values(np.random.default_rng(0), (3, *shape), np.float32)
    assert jacl.fft.explain(x[0], platform="cpu").kernel == kernel
    assert error(np.asarray(jax.vmap(jacl.fft)(x)), np.fft.fft(x.astype(np.float64))) < 8


def test_a_nan_stays_in_its_line():
    x = np.ones((20, 24), np.float32)
    x[17, 3] = np.nan
    assert np.isnan(jacl.fft(x)).any(1).nonzero()[0].tolist() == [17]
