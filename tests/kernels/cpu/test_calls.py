"""The generated kernels inside users' programs: transformations, threads, the persistent cache and other CPUs."""

import concurrent.futures
import functools
import os
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.experimental import serialize_executable

import jacl
from jacl.kernels.cpu.instruction_sets import host
from jacl.kernels.cpu.program import compiler, launch
from tests.kernels.cpu.back_ends import NATIVE
from tests.support import arrays, digits, reference
from tests.support.arrays import assert_same

pytestmark = pytest.mark.skipif(host.host_instruction_set() is None, reason="this CPU has no generated kernels")

RANDOM = np.random.default_rng(0)
X, W = arrays.quantized(RANDOM, (4, 9, 7, 5), np.int8), arrays.quantized(RANDOM, (2, 6, 3, 3, 5), np.int8)
CONFIG = jacl.Conv2dConfig(padding="same", output=arrays.layer_output(RANDOM, X, W, 45), profile="litert")


@pytest.fixture(autouse=True)
def on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def convolve(x, w):
    return jacl.conv2d(
        jacl.QuantizedArray(x, X.quantization), jacl.QuantizedArray(w, W.quantization), config=CONFIG
    ).values


def expected(which):
    w = jacl.QuantizedArray(W.values[which], W.quantization)
    sums = reference.convolve(reference.centred(X), reference.centred(w), None, CONFIG)
    return reference.finish_layer(sums, X, w, CONFIG, "convolution")


def generated_calls(function, *arguments):
    return jax.jit(function).lower(*arguments).as_text().count(f"custom_call @{compiler.FFI_TARGET}")


def in_shards(x, weights):
    mesh = jax.sharding.Mesh(jax.devices("cpu"), ("batch",))
    mapped = jax.shard_map(convolve, mesh=mesh, in_specs=(jax.P("batch"), jax.P()), out_specs=jax.P("batch"))
    return mapped(x, weights[0])[None]


TRANSFORMATIONS = {
    "jit": lambda x, weights: convolve(x, weights[0])[None],
    "vmap over images": lambda x, weights: jax.vmap(convolve, (0, None))(x, weights[0])[None],
    "vmap over weights": jax.vmap(convolve, (None, 0)),
    "vmap over both, nested": jax.vmap(jax.vmap(convolve, (0, None)), (None, 0)),
    "scan": lambda x, weights: jax.lax.map(functools.partial(convolve, x), weights),
    "shard_map": in_shards,
}


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_a_transformation_keeps_one_generated_call_with_traced_weights(name):
    function = TRANSFORMATIONS[name]
    assert generated_calls(function, X.values, W.values) == 1
    for which, actual in enumerate(np.asarray(jax.jit(function)(X.values, W.values))):
        assert_same(actual, expected(which))


def test_a_batched_product_is_one_generated_call():
    a, b = (arrays.quantized(RANDOM, shape, np.int8) for shape in ((2, 3, 9, 20), (2, 3, 20, 11)))
    product = functools.partial(jacl.matmul, config=jacl.MatmulConfig())
    assert jacl.matmul.explain(a, b, platform="cpu").kernel == "cpu_matmul"
    assert generated_calls(product, a, b) == 1
    assert_same(product(a, b), (reference.centred(a) @ reference.centred(b)).astype(np.int32))


def test_derivatives_and_export_take_the_portable_path():
    x, w = np.ones((1, 5, 5, 2), np.float32), np.ones((3, 3, 3, 2), np.float32)
    assert generated_calls(jacl.conv2d, x, w) == 1
    assert generated_calls(jax.grad(lambda w: jacl.conv2d(x, w).sum()), w) == 0
    assert compiler.FFI_TARGET not in jax.export.export(jax.jit(jacl.conv2d))(x, w).mlir_module()


def test_a_model_is_one_call_and_a_new_batch_size_generates_no_kernel():
    model = jacl.load_tflite(digits.PATH)
    assert_same(model(digits.IMAGES[:1]), digits.SCORES[:1])
    compiled = compiler._remembered.cache_info().misses
    for size in (2, 37, len(digits.IMAGES)):
        assert generated_calls(model, digits.IMAGES[:size]) == 1
        assert_same(model(digits.IMAGES[:size]), digits.SCORES[:size])
    assert compiler._remembered.cache_info().misses == compiled


def test_many_threads_at_once_finish_with_the_right_bytes(monkeypatch):
    """Each call asks for more threads than the pool has, so most of its helpers start after it has returned."""
    monkeypatch.setattr(launch, "usable_cores", lambda: 8)
    monkeypatch.setattr(launch, "_LEAST_THREAD_COST", 1)
    monkeypatch.setattr("jacl.kernels.cpu.program.schedule._LEAST_BAND_COST", 1)
    model, cpu = jacl.load_tflite(digits.PATH), jax.devices("cpu")[0]

    def call_often(size):
        images = jax.device_put(digits.IMAGES[:size], cpu)
        return all(np.array_equal(model(images), digits.SCORES[:size]) for _ in range(50))

    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        assert all(pool.map(call_often, [1, 64] * 16, timeout=300))


def test_forcing_fused_raises_where_no_generated_kernel_applies():
    x = jacl.QuantizedArray(X.values[:0], X.quantization)
    with jacl.use_backend("fused"):
        assert_same(convolve(X.values, W.values[0]), expected(0))
        with pytest.raises(jacl.ValidationError, match="not cpu_convolution: it needs arrays that are not empty"):
            convolve(x.values, W.values[0])


@pytest.fixture
def fresh_detection():
    yield [cached.cache_clear() for cached in (host._choose, host.available_instruction_sets)]
    host._choose.cache_clear()
    host.available_instruction_sets.cache_clear()


def explained():
    return jacl.conv2d.explain(X, jacl.QuantizedArray(W.values[0], W.quantization), config=CONFIG, platform="cpu")


def test_another_cpu_gets_the_portable_path_and_explain_says_why(monkeypatch, fresh_detection):
    monkeypatch.setattr("platform.machine", lambda: "riscv64")
    assert explained().kernel == "im2col"
    assert explained().rejected["cpu_convolution"] == "it needs x86-64 with AVX2 or aarch64, under Linux or macOS"


@pytest.mark.parametrize("name", [isa.name for isa in NATIVE])
def test_the_variable_caps_the_instruction_set(name, monkeypatch, fresh_detection):
    monkeypatch.setenv("JACL_MAX_ISA", name)
    assert host.host_instruction_set().name == name


def test_the_variable_can_turn_the_kernels_off(monkeypatch, fresh_detection):
    monkeypatch.setenv("JACL_MAX_ISA", "none")
    assert explained().rejected["cpu_convolution"] == "JACL_MAX_ISA is 'none'"


def test_a_misspelt_cap_is_an_error(monkeypatch, fresh_detection):
    monkeypatch.setenv("JACL_MAX_ISA", "avx3")
    with pytest.raises(jacl.ValidationError, match="JACL_MAX_ISA is 'avx3', but it must be 'none', 'avx2'"):
        explained()


CACHED_RUN = """
import sys, jax, jacl
from jacl.kernels.cpu.instruction_sets import host
from tests.kernels.cpu.back_ends import BACK_ENDS
from tests.support import digits
if sys.argv[1] in BACK_ENDS:
    host._choose = lambda: (BACK_ENDS[sys.argv[1]], None)
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
assert (jacl.load_tflite(digits.PATH)(digits.IMAGES).__array__() == digits.SCORES).all()
print("/jax/compilation_cache/cache_hits" in events)
"""


def test_the_persistent_cache_serves_another_process_but_not_another_cpu(tmp_path):
    settings = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    options = {"env": os.environ | settings | {"JAX_PLATFORMS": "cpu"}, "cwd": Path(__file__).parents[3], "text": True}
    other = "emulated_avx2" if NATIVE[0].triple == "aarch64" else "emulated_neon"
    hits = [
        subprocess.check_output([sys.executable, "-c", CACHED_RUN, cpu], **options) for cpu in ("own", "own", other)
    ]
    assert "".join(hits).split() == ["False", "True", "False"]


MOVED_RUN = """
import pickle, sys, numpy as np, jax, jacl
from jax.experimental import serialize_executable
jacl.fully_connected(np.ones((1, 2), np.float32), np.ones((1, 2), np.float32))
run = serialize_executable.deserialize_and_load(*pickle.load(sys.stdin.buffer), execution_devices=jax.devices()[:1])
print(run(np.ones((1, 3, 3, 2), np.float32), np.ones((1, 3, 3, 2), np.float32)).item())
"""


def test_an_executable_takes_its_kernels_to_another_process():
    x = np.ones((1, 3, 3, 2), np.float32)
    moved = pickle.dumps(serialize_executable.serialize(jax.jit(jacl.conv2d).lower(x, x).compile()))
    options = {"env": os.environ | {"JAX_PLATFORMS": "cpu"}, "input": moved}
    assert float(subprocess.check_output([sys.executable, "-c", MOVED_RUN], **options)) == 18


FAR_APART = """
import mmap, numpy as np, jacl
pages = [mmap.mmap(-1, 4096) for _ in range(4)]
between, kept = mmap.mmap(-1, 2**32, prot=0), []
for width, page in enumerate(pages, 8):
    kept += [mmap.mmap(-1, size) for size in (65536, 4096) for _ in range(500)]
    page.close()
    x = jacl.QuantizedArray(np.ones((9, width), np.int8), jacl.Quantization(1.0))
    y = jacl.fully_connected(x, x, config=jacl.FullyConnectedConfig(output=x.quantization))
    assert (np.asarray(y.values) == width).all()
"""


def test_kernels_load_into_free_pages_on_both_sides_of_a_large_mapping():
    subprocess.run([sys.executable, "-c", FAR_APART], check=True, env=os.environ | {"JAX_PLATFORMS": "cpu"})
