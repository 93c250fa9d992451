"""Whole models under the litert profile, through a plain `model(x)`."""

import functools
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jacl
from bench import runtimes, torch_float16
from jacl.benchmarking import litert, machine, peers
from jacl.benchmarking.case import Case, Unavailable
from jacl.formats.tflite.file import Subgraph
from jacl.formats.tflite.reader import read_graph
from jacl.kernels.cpu.instruction_sets.host import usable_cores

DATA = Path(os.environ.get("JACL_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()
MOBILENET_V2 = "mobilenet_v2_224_int8"
_MODELS = (MOBILENET_V2, "mobilenet_v1_025_128_uint8", "vww_96_int8", "resnet8_int8")
_GPU_RUNS = [(MOBILENET_V2, 256), ("deeplabv3_uint8", 1), ("deeplabv3_uint8", 32), ("keras_mobilenet_v3_int8", 256)]
_GPU_RUNS += [("torch_bert_int8", 1), ("torch_bert_int8", 64)]
_SMALLEST = "ad01_int8"
# The other published models with over 5 million multiply-adds in 8 bits or in float32, and two small ones.
_CPU_MODELS = (
    *("person_detect", "resnet8_int8_pcfc", "mobilenet_v1_025_128_int8", "mcunet_vww_int8", "keras_mobilenet_v3_int8"),
    *("hps_presence_int8", "ssd_mobilenet_v1_uint8", "deeplabv3_uint8", "torch_bert_int8"),
    *("resnet8_float", "face_detection_float16", "face_detection_sparse", "selfie_segmenter"),
    *("kws_dynamic_range", _SMALLEST),
)


def cases() -> dict[str, Callable[[], Case]]:
    runs = [(name, batch) for batch in (1, 32) for name in _MODELS]
    if machine.on_gpu():
        runs += _GPU_RUNS
    else:
        runs += [(name, 1) for name in _CPU_MODELS] + [(MOBILENET_V2, 128)] * (usable_cores() >= 8)
    return {f"{name} batch {batch}": functools.partial(case, name, batch) for name, batch in runs}


def recorded(name: str, batch: int, key: str = "litert0") -> tuple[Path, np.ndarray, np.ndarray]:
    """Return a model's file, and a batch of inputs with a runtime's outputs: by default LiteRT's reference.

    Only XNNPACK runs some float models, and stands in for it there.
    """
    path = next((DATA / "models").glob(f"*/{name}.tflite"), None)
    if path is None:
        raise Unavailable(f"missing: no {name}.tflite in the test data; set JACL_TEST_DATA")
    with np.load(path.with_suffix(".npz")) as samples:
        rows = np.arange(batch) % len(samples["input0"])
        return (
            path,
            np.ascontiguousarray(samples["input0"][rows, 0]),
            samples[key if key in samples else "xnnpack0"][rows, 0],
        )


def case(name: str, batch: int) -> Case:
    """Return a model beside its peers."""
    path, x, expected = recorded(name, batch)
    model, content = jacl.load_tflite(path), path.read_bytes()
    # On a CPU every runtime is given a NumPy array. On a GPU the images are on the device already.
    images = jax.device_put(x) if machine.on_gpu() else x
    others = runtimes.tflite_peers(lambda: runtimes.for_batch(content, batch), x, copies=True)
    if name == _SMALLEST:
        others |= peers.dispatch_cost(x)
    if batch == 1:
        others["jacl under jax.jit"] = lambda: peers.jitted(model, images)
    elif not machine.on_gpu():
        del others["litert reference"]  # It has one speed for every batch size, and would take minutes.
        others["xnnpack, a loop"] = lambda: litert.loop_contender(runtimes.for_batch(content, 1), x)
    elif (name, batch) == (MOBILENET_V2, 256):
        others["torch float16"] = lambda: torch_float16.mobilenet_v2(batch)
    check = functools.partial(_agrees, expected)
    graph = read_graph(content)
    traffic, work = x.nbytes + len(content) + expected.nbytes, batch * operations(graph)
    return Case(model, (images,), check, others, traffic, work, _arithmetic(graph), eager=True, samples=batch)


def _arithmetic(graph: Subgraph) -> str:
    """Name the peak that bounds a model: that of int8 if it has any 8-bit tensor."""
    return "int8" if any(tensor.dtype in ("int8", "uint8") for tensor in graph.tensors) else "float32"


def _agrees(expected: np.ndarray, actual: np.ndarray) -> bool:
    """Integers are equal, and floats within 1e-4, or 1e-5 of their size."""
    is_float = expected.dtype.kind == "f"
    return np.allclose(actual, expected, rtol=1e-5, atol=1e-4) if is_float else np.array_equal(actual, expected)


def operations(graph: Subgraph) -> int:
    """Count two operations for each product in the layers that have weights."""
    total = 0
    for node in graph.layers:
        if node.operator in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            weights, output = graph.tensors[node.inputs[1] or 0], graph.tensors[node.outputs[0]]
            total += 2 * math.prod(weights.shape) * math.prod(output.shape[:-1])
    return total


def footprint(batch: int) -> dict[str, Any]:
    """Load and run MobileNetV2 in a new process, where nothing is cached and the peak memory is its own."""
    recorded(MOBILENET_V2, 1)
    return run_cold("bench.footprint", str(batch))


def run_cold(module: str, *arguments: str) -> dict[str, Any]:
    """Run a module in a new process, with no kernel in the GPU driver's cache, and return the JSON that it prints."""
    command = [sys.executable, "-m", module, *arguments]
    with tempfile.TemporaryDirectory() as folder:
        empty_cache = os.environ | {"CUDA_CACHE_PATH": folder}  # NVIDIA's driver keeps compiled kernels there.
        done = subprocess.run(
            command, stdout=subprocess.PIPE, check=True, cwd=Path(__file__).parents[1], env=empty_cache
        )
    return json.loads(done.stdout)
