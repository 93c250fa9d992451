"""Runs the tests' examples in ACL 24.11, and stores its results in `tests/data/acl.npz`.

Compile `driver.cpp` for aarch64 against ACL's headers and library, and give the command that runs it:

    python -m tools.acl.record ./driver
    python -m tools.acl.record qemu-aarch64 -cpu neoverse-n1 -L SYSROOT ./driver
"""

import subprocess
import sys
from typing import Any

import numpy as np

from jacl.core.spec import spec_of, values_of
from jacl.core.types import type_of
from tests.support import examples


def describe(array: Any, symmetric: bool) -> list[Any]:
    """Return a tensor's type, channels, shape from the innermost axis, scales, zero point and bytes, with counts."""
    if array is None:
        return ["none"]
    spec, values = spec_of("an array", array), values_of(array)
    quantization, kind = spec.quantization, type_of(spec).replace("bool", "uint8")
    scales = [] if quantization is None else np.ravel(quantization.scale).tolist()
    kind = "per_channel" if len(scales) > 1 else "symmetric8" if symmetric and kind == "qint8" else kind
    content = np.ascontiguousarray(values).view(np.uint8).ravel().tolist() if isinstance(values, np.ndarray) else []
    zero_point = 0 if quantization is None else quantization.zero_point
    return [kind, 1, spec.ndim, *spec.shape[::-1], len(scales), *scales, zero_point, len(content), *content]


def run(command: list[str], job: Any) -> list[np.ndarray]:
    """Return the results of a job, whose outputs are given as specs."""
    tensors = [*job.inputs, *job.outputs]
    words = [job.function, job.layout, len(job.parameters), *map(float, job.parameters), len(tensors)]
    words += [word for at, array in enumerate(tensors) for word in describe(array, at in job.symmetric)]
    finished = subprocess.run(command, input=" ".join(map(str, words)), capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"ACL failed with status {finished.returncode}: {finished.stderr.strip()}")
    lines = zip(finished.stdout.splitlines(), job.outputs, strict=True)
    contents = [(np.array(line.split(), np.uint8), spec) for line, spec in lines]
    return [(raw > 0 if spec.dtype == bool else raw.view(spec.dtype)).reshape(spec.shape) for raw, spec in contents]


def main(command: list[str]) -> None:
    arrays: dict[str, Any] = {"version": np.array(examples.RECORDING_VERSION)}
    for key in examples.recorded_keys():
        job = examples.build(key).acl_job()
        results = job.select(run(command, job))
        arrays |= {f"{key}/{position}": result for position, result in enumerate(results)}
    np.savez_compressed(examples.RECORDING, **arrays)


if __name__ == "__main__":
    main(sys.argv[1:])
