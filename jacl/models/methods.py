"""The functions that a model compiles: one for each way in which it is run."""

import collections
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import numpy as np

from jacl.core.annotations import AnyArray
from jacl.graph.ir import Array
from jacl.models.batching import Constants, Embedded, run_batch
from jacl.models.derivatives import quantized_on_the_way, without_derivative
from jacl.models.program import Method, Program
from jacl.models.signature import Signature

# One array, or a tuple of arrays if the file has several outputs. Only the file knows which, so `Any` stands for the
# tuple: a union with it would make type checkers reject `model(x).shape`.
Outputs: TypeAlias = jax.Array | Any
HostOutputs: TypeAlias = np.ndarray | Any
ModelState: TypeAlias = tuple[jax.Array, ...]


def run_call(signature: Signature, program: Program, constants: Constants, *inputs: AnyArray) -> Outputs:
    return _run(program.call, constants, signature.read(inputs), signature.batched, one_or_tuple)


def run_step(
    signature: Signature, program: Program, constants: Constants, state: ModelState, *inputs: AnyArray
) -> tuple[ModelState, Outputs]:
    def arrange(results: list[jax.Array]) -> tuple[ModelState, Outputs]:
        return tuple(results[len(signature.outputs) :]), one_or_tuple(results[: len(signature.outputs)])

    arrays, batched = [*signature.read(inputs), *state], (*signature.batched, *[True] * len(state))
    return _run(program.step, constants, arrays, batched, arrange)


def run_intermediates(
    signature: Signature, program: Program, constants: Constants, *inputs: AnyArray
) -> collections.OrderedDict[str, jax.Array]:
    def arrange(results: list[jax.Array]) -> collections.OrderedDict[str, jax.Array]:
        return collections.OrderedDict(zip(program.activations, results, strict=True))

    return _run(program.intermediates, constants, signature.read(inputs), signature.batched, arrange, fuse=False)


def _run(
    method: Method,
    constants: Constants,
    inputs: Sequence[jax.Array],
    batched: tuple[bool, ...],
    arrange: Callable[[list[jax.Array]], object],
    fuse: bool = True,
) -> Any:
    """Return a method's results as `arrange` gives them. If it may fail, pair them with the statuses for `checked`."""
    graph, results = method.graph, run_batch(method.graph, constants, inputs, batched, fuse=fuse)
    given = {value.id: array for value, array in zip(graph.inputs, inputs, strict=True)}
    arrays = given if isinstance(constants, Embedded) else {**constants, **given}
    for position, output in enumerate(graph.outputs):
        if sources := [arrays[key] for key in quantized_on_the_way(graph, output) & arrays.keys()]:
            results[position] = without_derivative(results[position], sources)
    return arrange(results) if method.requirements is None else (arrange(results[:-1]), results[-1])


def one_or_tuple(outputs: Sequence[Array]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
