"""Without a GPU: when the fused kernels are chosen, and what happens if they cannot be."""

import dataclasses
import functools

import jax
import numpy as np
import pytest

import jacl
from jacl.kernels.gpu import custom_call, support
from jacl.kernels.gpu.support import failed_check
from tests.kernels.gpu.layers import random_layer
from tests.support.arrays import assert_same


def explain(layer):
    return layer.operator.explain(*layer.arguments, config=layer.config, platform="cuda")


@pytest.fixture
def hopper(monkeypatch):
    monkeypatch.setattr(support, "capabilities", lambda: ((9, 0),))
    monkeypatch.setattr(support, "failed_check", lambda: None)


def lowered(layer):
    function = jax.jit(functools.partial(layer.operator, config=layer.config))
    return function.trace(*layer.arguments).lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize(("capability", "kernel"), [((9, 0), "gpu_resident_gemm"), ((12, 0), "gpu_staged_gemm")])
def test_only_hopper_multiplies_in_warpgroups(capability, kernel, hopper, monkeypatch):
    monkeypatch.setattr(support, "capabilities", lambda: (capability,))
    assert explain(random_layer("large_gemm", 0)).kernel == kernel


def test_export_and_the_xla_backend_use_the_portable_path(hopper):
    layer = random_layer("gemm", 0)
    function = jax.jit(functools.partial(layer.operator, config=layer.config))
    assert custom_call.TARGET in lowered(layer)
    assert custom_call.TARGET not in jax.export.export(function, platforms=["cuda"])(*layer.arguments).mlir_module()
    with jacl.use_backend("xla"):
        assert custom_call.TARGET not in lowered(layer)


@pytest.mark.parametrize(
    ("capabilities", "reason"),
    [
        ((), "this process has no NVIDIA GPU"),
        (((8, 6), (7, 5)), "it needs compute capability 8.0 or later, and the GPU has 7.5"),
    ],
)
def test_an_older_gpu_uses_the_portable_path_and_explain_says_why(capabilities, reason, monkeypatch):
    monkeypatch.setattr(support, "capabilities", lambda: capabilities)
    explanation = explain(random_layer("gemm", 0))
    assert (explanation.kernel, explanation.rejected["gpu_direct_gemm"]) == ("dot", reason)


@pytest.fixture
def unchecked(emulator, monkeypatch):
    """An emulated GPU whose custom call is yet to be checked."""
    monkeypatch.setattr(support, "failed_check", functools.cache(failed_check.__wrapped__))
    monkeypatch.setattr(support, "check_device", lambda: jax.devices("cpu")[0])
    return emulator


def test_the_custom_call_is_checked_once(unchecked):
    for seed in range(2):
        layer = random_layer("gemm", seed)
        assert_same(layer(), layer.expected())
    assert unchecked.kernels == ["Depthwise", "DirectGemm", "DirectGemm"]


def missing_call(program, results, *operands):
    return jax.ffi.ffi_call("no_such_target", results)(*operands)


def idle_call(program, results, *operands):
    return [jax.numpy.zeros(result.shape, result.dtype) for result in results]


@pytest.mark.parametrize(("call", "cause"), [(missing_call, "no_such_target"), (idle_call, "its result differs")])
def test_a_failed_check_warns_and_leaves_the_portable_path(call, cause, unchecked, monkeypatch):
    monkeypatch.setattr(custom_call, "call", call)
    layer = random_layer("gemm", 0)
    with pytest.warns(RuntimeWarning, match=f"slower portable kernels.*{cause}"):
        assert_same(layer(), layer.expected())
    assert cause in explain(layer).rejected["gpu_direct_gemm"]


def test_forcing_the_fused_kernels_raises_where_none_applies(hopper):
    layer = random_layer("gemm", 0)
    empty = dataclasses.replace(layer, x=layer.x[:0], prepared=False)
    with jacl.use_backend("fused"), pytest.raises(jacl.ValidationError, match="arrays that are not empty"):
        explain(empty)


def test_an_empty_batch_of_weights_launches_nothing(emulator):
    a = jacl.QuantizedArray(np.ones((0, 8, 8), np.int8), jacl.Quantization(0.1))
    assert jacl.matmul(a, a, config=jacl.MatmulConfig(output=jacl.Quantization(0.5))).shape == (0, 8, 8)
    assert not emulator.programs
