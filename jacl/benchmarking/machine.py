"""The hardware, the versions, and the machine's measured limits."""

import functools
import importlib.metadata
import os
import platform
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from jacl.benchmarking import peak, timing
from jacl.benchmarking.case import Contender
from jacl.core.display import counted
from jacl.core.errors import require
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set, usable_cores

_PACKAGES = ("jax", "jaxlib", "llvmlite", "numpy", "ai-edge-litert", "openvino", "torch")
_FEATURES = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "avx512_bf16", "amx_int8", "asimddp", "i8mm", "sve")
# The bytes that a copy moves to measure each bandwidth. Work below `_CACHED_BELOW` is held to that of a CPU's caches.
_MEMORY_BYTES, _CACHE_BYTES = 2**28, {"near_cache_bytes": 2**18, "far_cache_bytes": 2**22}
_CACHED_BELOW = {"near_cache_bytes": 2**21, "far_cache_bytes": 2**25}
_ARITHMETIC = ("int8", "float32", "float16", "bfloat16")


def on_gpu() -> bool:
    return jax.default_backend() == "gpu"


def describe() -> dict[str, Any]:
    """Return the hardware and the software's versions."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = [line.partition(":") for line in cpuinfo.read_text().splitlines()] if cpuinfo.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in lines}
    processor = fields.get("model name") or platform.processor() or platform.machine()
    flags = (fields.get("flags") or fields.get("Features") or "").split()
    return {
        "platform": jax.default_backend(),
        "device": processor if jax.default_backend() == "cpu" else jax.devices()[0].device_kind,
        "processor": processor,
        "architecture": platform.machine(),
        "features": [feature for feature in _FEATURES if feature in flags],
        "instruction_set": getattr(host_instruction_set(), "name", None),
        "threads": usable_cores(),
        "versions": {"jacl": jacl.__version__, "python": platform.python_version()} | _versions(),
    }


def _versions() -> dict[str, str | None]:
    return {
        name: next((each.version for each in importlib.metadata.distributions(name=name)), None) for name in _PACKAGES
    }


def confine(threads: int) -> None:
    """Let this process use only some cores. Call it before JAX uses a device, which is when XLA counts them."""
    require(hasattr(os, "sched_setaffinity"), "--threads", threads, "only Linux can confine XLA to some cores")
    cores = sorted(os.sched_getaffinity(0))
    require(1 <= threads <= len(cores), "--threads", threads, f"this process has {counted(len(cores), 'core')}")
    os.sched_setaffinity(0, cores[-threads:])


@functools.cache
def times_kernels() -> bool:
    """Tell whether the device is a GPU whose kernels CUPTI can time. Elsewhere the clock times whole calls."""
    if not on_gpu():
        return False
    try:
        return timing.kernel_seconds(Contender(jnp.ones(8).__neg__, jax.block_until_ready)) > 0
    except (AttributeError, ImportError, RuntimeError):  # It is not NVIDIA's, or another profiler has CUPTI.
        return False


@functools.cache
def limits() -> dict[str, float]:
    """Measure bytes per second in copies, and operations per second: at a CPU's peak, or in large dots."""
    is_cpu = jax.default_backend() == "cpu"
    found = _cpu_bandwidths() if is_cpu else {"bytes": _device_bandwidth()}
    if is_cpu and (isa := host_instruction_set()):
        return found | {kind: rate * usable_cores() for kind, rate in peak.operations_per_second(isa).items()}
    side = 512 if is_cpu else 8192
    matrix = jax.device_put(np.random.default_rng(0).integers(-128, 128, (side, side), np.int8))
    for kind in _ARITHMETIC:
        operand = matrix if kind == "int8" else (matrix.astype(np.float32) / 128).astype(kind)
        found[kind] = 2 * side**3 / _least_seconds(_dot, operand, operand[::-1])
    return found


def _cpu_bandwidths() -> dict[str, float]:
    """Copy between buffers that exist: XLA's fresh results would time the page faults. Each core has its own caches."""
    cores = usable_cores()

    def rate(traffic: int, threads: int) -> float:
        source, target = np.ones((2, threads, traffic // 2 // threads), np.int8)
        with ThreadPoolExecutor(threads) as pool:
            copy = functools.partial(np.copyto, target, source)
            run = copy if threads == 1 else lambda: list(pool.map(np.copyto, target, source))
            return traffic / min(timing.interleaved({"copy": Contender(run)}, 5, False, 0.001)["copy"])

    return {"bytes": rate(_MEMORY_BYTES, cores)} | {name: cores * rate(size, 1) for name, size in _CACHE_BYTES.items()}


def _device_bandwidth() -> float:
    words = jnp.ones(_MEMORY_BYTES // 4, np.int32)
    return 2 * words.nbytes / _least_seconds(lambda words: words + 1, words)


def _dot(a: jax.Array, b: jax.Array) -> jax.Array:
    options = ("highest", None) if a.dtype == np.float32 else (None, np.int32 if a.dtype == np.int8 else None)
    return jax.lax.dot_general(a, b, (((1,), (1,)), ((), ())), *options)


def _least_seconds(function: Any, *arguments: jax.Array) -> float:
    contender = Contender(functools.partial(jax.jit(function), *arguments), jax.block_until_ready)
    return min(timing.interleaved({"limit": contender}, 3 if times_kernels() else 15, times_kernels())["limit"])


def arithmetic_of(dtype: np.dtype) -> str:
    """Name the limit that bounds products of a dtype. Those of 4 and 16 bits run on int8's instructions."""
    if dtype.name in _ARITHMETIC:
        return dtype.name
    return "int8" if jnp.issubdtype(dtype, jnp.integer) and dtype.itemsize <= 2 else "float32"


def share_of_limit(
    limits: Mapping[str, float] | None, seconds: float, traffic: int, operations: int, arithmetic: str
) -> dict[str, Any]:
    """Return which limit bounds some work, and the time that it would take at that limit over its own."""
    if limits is None:
        return {"limit": None, "share_of_limit": None}
    level = next((name for name, most in _CACHED_BELOW.items() if traffic < most and name in limits), "bytes")
    floors = {"bandwidth": traffic / limits[level], "arithmetic": operations / limits[arithmetic]}
    limit = max(floors, key=floors.__getitem__)
    return {"limit": limit, "share_of_limit": floors[limit] / seconds if seconds else 0.0}
