"""Damages `.tflite` files, and checks that each one loads or raises `ModelError`, quickly.

    python -m tools.fuzz FIRST_SEED COUNT

Each seed picks a one-operator model, or one with signatures, free axes or metadata. It then overwrites a few bytes,
cuts the file short, or gives one field of a subgraph an extreme value. A file may take 5 s of CPU time, and the process
1 GB of memory.
"""

import resource
import sys
import time
import warnings
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import jacl
from jacl.formats.tflite.translators import TRANSLATORS
from tests.support.tflite import BUILDERS, RandomModel, interfaces
from tools.tflite_writer import serialize

MOST_SECONDS = 5
MOST_BYTES = 2**30
_MOST_MAPPED_BYTES = 2**32  # Beyond this an allocation fails. Threads map far more than they use.
_WITH_INTERFACES = (interfaces.convolution, interfaces.two_signatures, interfaces.described_identity)
_CALLERS = ("WHILE", "IF", "STABLEHLO_COMPOSITE")
_INTEGERS = (0, 1, -1, 2, 3, -7, 127, 1000, 2**14, 2**20, 2**31 - 1, -(2**31))
_FLOATS = (0.0, -1.0, 1e-38, 1e-12, 1e12, 3e38, np.inf, np.nan)


def damaged(seed: int) -> bytes:
    """Return the file for a seed."""
    random = np.random.default_rng(seed)
    name = str(random.choice(_CALLERS if seed % 7 == 1 else sorted(BUILDERS)))
    content, _ = BUILDERS[name](RandomModel(seed, str(random.choice(TRANSLATORS[name].kinds))))
    if seed % 7 == 0:
        content = _WITH_INTERFACES[random.integers(len(_WITH_INTERFACES))]()
    if seed % 8 == 0:
        return content[: random.integers(len(content))]
    if seed % 8 < 3:
        raw, count = np.frombuffer(content, np.uint8).copy(), random.integers(1, 6)
        raw[random.integers(min(len(raw), 1500), size=count)] = random.choice([0, 1, 2, 127, 128, 255], count)
        return raw.tobytes()
    model = schema.ModelT.InitFromPackedBuf(content)
    for _ in range(random.integers(1, 3)):
        _change_a_field(model, random)
    return serialize(model)


def _change_a_field(model: Any, random: np.random.Generator) -> None:
    graph = random.choice([graph for graph in model.subgraphs if graph.tensors])
    tensor, operator = random.choice(graph.tensors), random.choice(graph.operators or [schema.OperatorT()])
    extreme, buffer = int(random.choice(_INTEGERS)), model.buffers[tensor.buffer]
    match random.integers(9):
        case 0 if tensor.shape is not None and len(tensor.shape):
            tensor.shape = _with_one(tensor.shape, extreme, random)
        case 1 if tensor.quantization is not None:
            tensor.quantization.scale = _with_one(tensor.quantization.scale, random.choice(_FLOATS), random)
        case 2 if tensor.type == schema.TensorType.INT32 and buffer.data is not None:
            buffer.data = _with_one(np.array(buffer.data).view(np.int32), extreme, random).view(np.uint8)
        case 3 if operator.builtinOptions is not None and vars(operator.builtinOptions):
            name = random.choice(list(vars(operator.builtinOptions)))
            if isinstance(before := getattr(operator.builtinOptions, name), int | float):
                small = name.endswith(("Function", "Type", "Format", "adding", "mode")) or isinstance(before, bool)
                value = (
                    float(random.choice(_FLOATS)) if isinstance(before, float) else extreme % 6 if small else extreme
                )
                setattr(operator.builtinOptions, name, bool(value) if isinstance(before, bool) else value)
        case 4 if operator.inputs is not None and len(operator.inputs):
            operator.inputs = _with_one(operator.inputs, random.integers(-1, len(graph.tensors)), random)
        case 5:
            tensor.type = int(random.choice([0, 1, 2, 3, 4, 6, 7, 9, 10, 13, 16]))
        case 6 if tensor.shape is not None and len(tensor.shape):
            tensor.shapeSignature = _with_one(tensor.shape, -1, random)
        case 7 if model.signatureDefs:
            signature = random.choice(model.signatureDefs)
            signature.subgraphIndex, random.choice(signature.inputs).tensorIndex = extreme % 3, abs(extreme)
        case _:
            tensor.shape = random.choice([0, 1, 1, 2, 3], random.integers(6)).astype(np.int32)


def _with_one(values: Any, value: Any, random: np.random.Generator) -> np.ndarray:
    changed = np.array(values)
    changed[random.integers(len(changed))] = value
    return changed


def is_refused(content: bytes) -> bool:
    """Load a file. Anything but a `ModelError` escapes."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            jacl.load_tflite(content)
    except jacl.ModelError:
        return True
    return False


def main(first: int, count: int) -> int:
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MAPPED_BYTES, _MOST_MAPPED_BYTES))
    refused, faults, slowest, peak = 0, 0, 0.0, 0
    for seed in range(first, first + count):
        content, start = damaged(seed), time.process_time()
        try:
            refused += is_refused(content)
        except Exception as error:
            faults += 1
            print(f"seed {seed}: {error!r}"[:300], flush=True)
        slowest = max(slowest, seconds := time.process_time() - start)
        if seconds > MOST_SECONDS:
            faults += 1
            print(f"seed {seed}: {seconds:.1f} s", flush=True)
        before = peak
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        if peak > max(before, MOST_BYTES):
            faults += 1
            print(f"seed {seed}: {peak / 2**30:.1f} GB", flush=True)
    print(f"{count} files: {refused} refused, {faults} faults, and the slowest took {slowest:.2f} s")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
