"""Networks that are int8 throughout, through a plain `model(x)`."""

import dataclasses
import functools
import importlib.util
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from bench import models, runtimes
from bench.networks import files
from bench.networks.architectures import ARCHITECTURES
from jacl.benchmarking import litert, machine, peers
from jacl.benchmarking.case import Case, Contender
from jacl.formats.tflite.reader import read_graph

# Of the result's RMS value. Rounding to int8 in each of BERT's layers adds up to about 0.15.
_MOST_ERROR = 0.3


def cases() -> dict[str, Callable[[], Case]]:
    return {
        f"network {name} int8 batch {batch}": functools.partial(_case, name, batch)
        for name, architecture in ARCHITECTURES.items()
        for batch in ([architecture.gpu_batch] if machine.on_gpu() else architecture.cpu_batches)
    }


def make_files(case_names: Iterable[str]) -> None:
    """Quantize the networks of some cases at the same time, rather than each in its turn."""
    files.make({name.split()[1] for name in cases().keys() & set(case_names)})


def _case(name: str, batch: int) -> Case:
    files.make([name])
    path, weights, sample = files.path_of(name), files.float_weights(name), files.samples(name, 1)
    model, content = jacl.load_tflite(path), path.read_bytes()
    x = np.repeat(np.asarray(jacl.quantize(sample, _quantization(model.inputs), np.int8).values), batch, 0)

    def check(y: np.ndarray) -> bool:
        """The last sample is close to the float network's, and has LiteRT's bytes if that is installed."""
        with jax.default_device(jax.devices("cpu")[0]):
            expected = np.asarray(jax.jit(functools.partial(files.apply, name))(weights, sample))
        real = jacl.dequantize(jacl.QuantizedArray(y[-1:], _quantization(model.outputs)))
        is_close = np.linalg.norm(real - expected) < _MOST_ERROR * np.linalg.norm(expected)
        has_litert = importlib.util.find_spec("ai_edge_litert") is not None
        return bool(is_close) and (not has_litert or np.array_equal(y[-1:], litert.Session(content)(x[-1:])[0]))

    others = runtimes.tflite_peers(lambda: runtimes.for_batch(content, batch), x, copies=True)
    others.pop("litert reference", None)  # It takes seconds.
    dtype = "bfloat16" if machine.on_gpu() else "float32"
    others[f"jax {dtype}"] = functools.partial(_plain_jax, name, weights, sample, batch, jnp.dtype(dtype))
    inputs, operations = jax.device_put(x) if machine.on_gpu() else x, batch * models.operations(read_graph(content))
    return Case(model, (inputs,), check, others, x.nbytes + len(content), operations, eager=True, samples=batch)


def _quantization(tensors: Any) -> jacl.Quantization:
    return tensors[0].quantization


def _plain_jax(name: str, weights: list[np.ndarray], sample: np.ndarray, batch: int, dtype: np.dtype) -> Contender:
    """The float network under `jax.jit`, with its weights as arguments."""
    arguments = jax.device_put(([array.astype(dtype) for array in weights], np.repeat(sample.astype(dtype), batch, 0)))
    return dataclasses.replace(peers.jitted(functools.partial(files.apply, name), *arguments), result=None)
