"""SmolLM2's step for one token as a `.tflite` file, in jacl and in LiteRT."""

import dataclasses
import functools
import subprocess
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from bench.language import smollm2
from examples import llama
from jacl.benchmarking import litert, peers
from jacl.benchmarking.case import Case
from jacl.kernels.cpu.instruction_sets.host import usable_cores

_CACHE_LENGTH = 128
# Each runs a file twice in a new process, which imports no more than it must.
_PROGRAMS = {
    "jacl": """
import jacl
model = jacl.load_tflite(sys.argv[1], profile="xnnpack")
inputs = [np.zeros(x.shape, x.dtype) for x in model.inputs]
for _ in range(2): np.asarray(model(*inputs)[0])
""",
    "LiteRT": """
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1], num_threads=int(sys.argv[2]))
interpreter.allocate_tensors()
for x in interpreter.get_input_details(): interpreter.set_tensor(x["index"], np.zeros(x["shape"], x["dtype"]))
for _ in range(2): interpreter.invoke()
""",
    "JAX without a model": "import jax; jax.jit(abs)(np.zeros(1)).block_until_ready()",
}
_PEAK = 'print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])'


def case(dtype: str) -> Case:
    path, (model, params) = _file(dtype), smollm2.floats()
    loaded, inputs = jacl.load_tflite(path, profile="xnnpack"), jax.tree.leaves(_inputs(model))
    expected = np.asarray(model.all_logits(params, inputs[0]))[:, 0]

    def check(logits: np.ndarray) -> bool:
        return bool(np.corrcoef(logits.ravel(), expected.ravel())[0, 1] > 0.8)

    others = {"xnnpack": lambda: dataclasses.replace(litert.contender(path.read_bytes(), *inputs), result=None)}
    return Case(loaded, tuple(jax.device_put(inputs)), check, others, path.stat().st_size, eager=True)


def peak_memory(dtype: str) -> dict[str, str]:
    """Return the most resident memory of a new process that runs the file, for each runtime."""
    peers.module("ai_edge_litert")

    def peak(program: str) -> str:
        code = f"import sys, numpy as np\n{program}\n{_PEAK}"
        command = [sys.executable, "-c", code, str(_file(dtype)), str(usable_cores())]
        return f"{int(subprocess.run(command, capture_output=True, check=True).stdout) * 1024 / 1e6:.0f} MB"

    return {name: peak(program) for name, program in _PROGRAMS.items()}


def _inputs(model: llama.Llama) -> tuple[Any, ...]:
    """A token, its position, and a cache for each layer, as on-device runtimes take them."""
    cache = jax.device_get(dataclasses.replace(model, num_hidden_layers=1).empty_cache(_CACHE_LENGTH))
    return np.array([[504]], np.int32), np.zeros(1, np.int32), [cache] * model.num_hidden_layers


def _file(dtype: str) -> Path:
    packages = "quantizing", "graph/rewrites", "formats/jaxpr", "formats/tflite/writer"
    return smollm2.cached_file(f"{dtype}.tflite", functools.partial(_write, dtype), *packages)


def _write(dtype: str, path: Path) -> None:
    model, params = smollm2.floats()
    params = jax.device_get(params)

    def step(ids: jax.Array, position: jax.Array, caches: list[llama.Cache]) -> Any:
        x = jnp.take(params["embedding"], ids, 0, mode="clip")
        places, updated = model.places(position[0], 1, _CACHE_LENGTH), []
        for at, cache in enumerate(caches):
            x, cache = model.layer(x, cache, {name: stack[at] for name, stack in params["layers"].items()}, 0, places)
            updated.append(cache)
        return model.logits(params, x[:, 0]), updated

    floats = jacl.trace(step, *_inputs(model))
    small = jacl.quantize_model(floats, profile="xnnpack", activations="dynamic", weights=jnp.dtype(dtype))
    jacl.save_tflite(small, path)
