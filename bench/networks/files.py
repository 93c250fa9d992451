"""Quantizes the networks, and keeps them as files in `~/.cache/jacl/bench`, because that takes up to a minute.

`python -m bench.networks.files` makes all of them ahead of a run. It uses only the CPU.
"""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np

import jacl
from bench.networks import architectures
from bench.networks.architectures import ARCHITECTURES
from jacl.kernels.cpu.instruction_sets.host import usable_cores

# The code on which a file depends, besides the architectures.
_PACKAGES = ("quantizing", "graph/rewrites", "formats/jaxpr", "formats/tflite/writer")


def float_weights(name: str) -> list[np.ndarray]:
    """Return a network's random weights, in the order in which it asks for them."""
    random, arrays = np.random.default_rng(0), []

    def draw(shape: tuple[int, ...], deviation: float) -> np.ndarray:
        arrays.append(random.standard_normal(shape, np.float32) * np.float32(deviation))
        return arrays[-1]

    jax.eval_shape(lambda x: ARCHITECTURES[name].function(draw, x), samples(name, 1))
    return arrays


def apply(name: str, weights: Iterable[jax.Array | np.ndarray], x: jax.Array) -> jax.Array:
    """Run a network in floats."""
    remaining = iter(weights)
    return ARCHITECTURES[name].function(lambda *_: next(remaining), x)


def samples(name: str, count: int) -> np.ndarray:
    return np.random.default_rng(1).standard_normal((count, *ARCHITECTURES[name].shape), np.float32)


def path_of(name: str) -> Path:
    """Return where a network's file is, or will be."""
    package = Path(jacl.__file__).parent
    sources = [Path(architectures.__file__), *(path for each in _PACKAGES for path in (package / each).rglob("*.py"))]
    digest = hashlib.sha256(b"".join(sorted(path.read_bytes() for path in sources))).hexdigest()
    return Path.home() / ".cache" / "jacl" / "bench" / f"{name}-{digest[:12]}.tflite"


def make(names: Iterable[str]) -> None:
    """Make the files that are missing, each in a process of its own."""

    def run(name: str) -> None:
        command, environment = [sys.executable, "-m", __spec__.name, name], os.environ | {"JAX_PLATFORMS": "cpu"}
        subprocess.run(command, check=True, cwd=Path(__file__).parents[2], env=environment)

    with ThreadPoolExecutor(max(usable_cores() // 2, 1)) as pool:
        list(pool.map(run, [name for name in names if not path_of(name).exists()]))


def _quantize(name: str) -> None:
    weights, x, path = float_weights(name), samples(name, 2), path_of(name)
    floats = jacl.trace(lambda x: apply(name, weights, x), x[:1])
    path.parent.mkdir(parents=True, exist_ok=True)
    jacl.save_tflite(jacl.quantize_model(floats, [x], activations=np.int8), path)


if __name__ == "__main__":
    if sys.argv[1:]:
        _quantize(sys.argv[1])
    else:
        make(ARCHITECTURES)
