"""Other runtimes as contenders. Each raises `Unavailable` if it is missing."""

import dataclasses
import functools
import importlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench import machine
from bench.case import Contender, Unavailable
from bench.report import EMPTY_CALL
from jacl.kernels.cpu.instruction_sets.host import usable_cores


def module(name: str) -> Any:
    """Import a peer's package."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Unavailable(f"missing: {error.name} is not installed") from None


def litert(
    content: bytes, *inputs: np.ndarray, xnnpack: bool, copies: bool = False, only_xnnpack: bool = False
) -> Contender:
    """Run a `.tflite` file in LiteRT. Only with `copies` does moving the input and the output count."""
    runtime = module("tools.litert").LiteRT(content, xnnpack=xnnpack, threads=usable_cores())
    layers = runtime.interpreter._get_ops_details()
    if only_xnnpack and not {int(at) for layer in layers for at in layer["outputs"]} <= runtime.delegated_tensors():
        raise Unavailable("XNNPACK does not take it")
    run = functools.partial(runtime, *inputs)
    run()
    return Contender(run if copies else runtime.interpreter.invoke, result=lambda: run()[0])


def litert_loop(content: bytes, x: np.ndarray) -> Contender:
    """Run a batch through XNNPACK sample by sample, which keeps more in the cache."""
    runtime = module("tools.litert").LiteRT(content, xnnpack=True, threads=usable_cores())

    def run() -> np.ndarray:
        return np.concatenate([runtime(sample[None])[0] for sample in x])

    return Contender(run, result=run)


def openvino(content: bytes, x: np.ndarray) -> Contender:
    """Run a `.tflite` file in OpenVINO's CPU plug-in."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Importing it now fails, so nothing is sent.
    core = module("openvino").Core()
    options = {"INFERENCE_NUM_THREADS": usable_cores(), "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.tflite"
        path.write_bytes(content)
        request = core.compile_model(core.read_model(path), "CPU", options).create_infer_request()

    def run() -> np.ndarray:
        return request.infer([x], share_inputs=True, share_outputs=True)[0]

    return Contender(run, result=run)


def jitted(function: Callable[..., Any], *arguments: Any) -> Contender:
    """Run a JAX function under `jax.jit`."""
    run = functools.partial(jax.jit(function), *arguments)

    def first(result: Any) -> jax.Array:
        return result[0] if isinstance(result, tuple) else result

    return Contender(run, lambda y: first(y).block_until_ready(), lambda: first(run()))


def copy(size: int) -> Contender:
    """Read and write `size` bytes under `jax.jit`. XLA would not copy an array that it returns as it is."""
    return dataclasses.replace(jitted(lambda words: words + 1, jnp.ones(size // 4, np.int32)), result=None)


@jax.jit
def _first_value(x: jax.Array) -> jax.Array:
    return x.ravel()[:1]


def empty_call(x: Any) -> dict[str, Callable[[], Contender]]:
    """Return the cost of JAX's dispatch as a peer: a jitted call that does next to nothing with `x`. A GPU has none."""
    run = functools.partial(_first_value, x)
    return {} if machine.on_gpu() else {EMPTY_CALL: lambda: Contender(run, lambda y: y.block_until_ready())}


def tflite_peers(
    content: Callable[[], bytes], x: np.ndarray, copies: bool = False
) -> dict[str, Callable[[], Contender]]:
    """Return the CPU runtimes that read `.tflite` files. A GPU run leaves them out."""
    peers = {
        "xnnpack": lambda: litert(content(), x, xnnpack=True, copies=copies),
        "litert reference": lambda: litert(content(), x, xnnpack=False, copies=copies),
        "openvino": lambda: openvino(content(), x),
    }
    return {} if machine.on_gpu() else peers
