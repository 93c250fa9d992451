"""Language models with int8 and int4 weights: SmolLM2-135M on a CPU, and a random model of 7 billion on a GPU."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.language import large, llama_cpp, perplexity, smollm2, steps, tflite
from jacl.benchmarking import machine, timing
from jacl.benchmarking.case import Case, Contender
from jacl.kernels.cpu.instruction_sets.host import usable_cores

# How far the logits may be from the floats', as a share of their spread.
_ERRORS = {"int8": 0.15, "int4": 0.6}


def cases() -> dict[str, Callable[[], Case]]:
    if machine.on_gpu():
        found = {f"7b matrices int4 rows {n}": functools.partial(large.matrices_case, n) for n in (1, 4, 16, 128, 4096)}
        found["7b token int4"] = functools.partial(large.step_case)
    else:
        work = {"token": 1, "prompt": 128}
        found = {f"smollm2 {name} {d}": functools.partial(_step, d, n) for name, n in work.items() for d in _ERRORS}
        found |= {f"smollm2 tflite {dtype}": functools.partial(tflite.case, dtype) for dtype in _ERRORS}
    return {f"language {name}": build for name, build in found.items()}


def figures() -> dict[str, Callable[[], dict[str, str]]]:
    """Return what measures each figure that is no time, by name."""
    found: dict[str, Callable[[], dict[str, str]]] = {
        "language bandwidth": _read_bandwidth,
        "language smollm2 perplexity": perplexity.ratios,
        "language smollm2 tflite int4 memory": functools.partial(tflite.peak_memory, "int4"),
    }
    return {} if machine.on_gpu() else found


def _read_bandwidth() -> dict[str, str]:
    """A token only reads, which memory does faster than the copy that the benchmark's limit comes from."""
    parts = np.ones((usable_cores(), 2**27 // usable_cores()), np.int32)
    with ThreadPoolExecutor(len(parts)) as pool:
        seconds = min(timing.wall_seconds(Contender(lambda: list(pool.map(np.max, parts))), 1) for _ in range(9))
    return {"reading 512 MiB": f"{parts.nbytes / seconds / 1e9:.1f} GB/s"}


def _step(dtype: str, count: int) -> Case:
    others = {f"llama.cpp {kind}": functools.partial(llama_cpp.contender, kind, count) for kind in ("Q8_0", "Q4_0")}
    model, floats = smollm2.floats()
    return steps.case(model, smollm2.quantized(dtype), floats, count, _ERRORS[dtype], others)
