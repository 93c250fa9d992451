"""Measures a user's model or function, as it is called."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jacl.benchmarking import machine, measuring, timing
from jacl.benchmarking.case import Case, Contender
from jacl.benchmarking.layers import Layers
from jacl.benchmarking.results import Row
from jacl.core import dtypes
from jacl.models.model import Model, network_of
from jacl.models.pytree_inputs import flat_inputs
from jacl.models.signature import TensorInfo

Peers = Mapping[str, Callable[[], Contender]]

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 10_000


def measure_function(function: Callable[..., Any], inputs: Sequence[Any], seconds: float) -> Row:
    """Return the row of any function, which is timed for about `seconds`."""
    return _measure(Case(function, tuple(inputs), None, {}, traffic=0, eager=True), seconds)


def measure_model(model: Model, inputs: Sequence[Any], seconds: float, has_layers: bool, peers: Peers) -> Row:
    """Return the row of a model, with its share of the machine's limit and, if asked, its layers."""
    arrays = flat_inputs(model.input_names, tuple(inputs))
    layers, limits = Layers.of(model, arrays), machine.limits()
    case = Case(model, arrays, None, peers, layers.traffic, layers.operations, layers.arithmetic, eager=True)
    row = _measure(dataclasses.replace(case, samples=layers.batch), seconds, limits)
    return row | {"layers": layers.measure(model, arrays, limits) if has_layers else []}


def _measure(case: Case, seconds: float, limits: Mapping[str, float] | None = None) -> Row:
    checked = measuring.check(lambda: case)
    ours = checked.contenders["jacl"]
    latency = timing.wall_seconds(ours, 1)
    rounds = int(np.clip(seconds / max(latency, timing.SAMPLE_SECONDS), _FEWEST_ROUNDS, _MOST_ROUNDS))
    row = checked.time(limits, rounds)
    return row if jax.default_backend() == "cpu" else row | {"queued_seconds": timing.queued_seconds(ours, latency)}


def random_sample(model: Model) -> list[np.ndarray]:
    """Return inputs for one sample. Wide integers may be indices, so they are 0, unless they hold a shape."""
    random = np.random.default_rng(0)

    def array(info: TensorInfo) -> np.ndarray:
        if info.quantization is not None or info.dtype in dtypes.BYTES:
            return random.integers(*dtypes.limits(info.dtype), info.shape, endpoint=True).astype(info.dtype)
        return (
            np.zeros(info.shape, info.dtype)
            if info.dtype.kind in "iu"
            else random.random(info.shape).astype(info.dtype)
        )

    shapes = network_of(model).shape_inputs
    return [np.asarray(shapes[at] if at in shapes else array(info), info.dtype) for at, info in enumerate(model.inputs)]


def on_device(arrays: Sequence[np.ndarray]) -> Sequence[Any]:
    """Move inputs to an accelerator ahead of the timing. On a CPU every runtime is given NumPy arrays."""
    return arrays if jax.default_backend() == "cpu" else jax.device_put(list(arrays))
