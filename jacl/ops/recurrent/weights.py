"""The arrays of an LSTM, and the checks of their shapes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jacl.core.errors import require
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, leaves_of, require_like, require_shape, require_single_scale

GATES = ("input", "forget", "cell", "output")


class LstmGate(NamedTuple):
    """One gate of an LSTM.

    Attributes:
        input: `[units, inputs]` weights.
        recurrent: `[units, outputs]` weights.
        bias: `[units]`, or None. It is added after the layer norm, if there is one.
        peephole: `[units]` weights on the cell state, or None.
        norm: `[units]` weights of a layer norm, or None.
    """

    input: Any
    recurrent: Any
    bias: Any = None
    peephole: Any = None
    norm: Any = None


class LstmWeights(NamedTuple):
    """An `LstmGate` for each gate, and optional `[outputs, units]` weights that project the result.

    Without an `input` gate, that gate is `1 - forget`.
    """

    input: LstmGate | None
    forget: LstmGate
    cell: LstmGate
    output: LstmGate
    projection: Any = None
    projection_bias: Any = None


class LstmState(NamedTuple):
    """The last result, `[batch, outputs]`, and the cell state, `[batch, units]`."""

    hidden: Any
    cell: Any


def gates_of(weights: LstmWeights) -> dict[str, LstmGate]:
    """Return the gates that are present, by name."""
    return {name: gate for name in GATES if (gate := getattr(weights, name)) is not None}


def recurrent_matrices(weights: LstmWeights) -> tuple[Any, ...]:
    return tuple(gate.recurrent for gate in gates_of(weights).values())


def has_only_gates(weights: LstmWeights) -> bool:
    """Tell whether there is no peephole, layer norm or projection."""
    gates = gates_of(weights).values()
    return weights.projection is None and all(gate.peephole is None and gate.norm is None for gate in gates)


def check_shapes(x: Spec, weights: LstmWeights, state: LstmState, batch: int) -> None:
    """Check the specs of an LSTM's arrays against each other."""
    for name in GATES:
        gate = getattr(weights, name)
        require(
            isinstance(gate, LstmGate) or (name == "input" and gate is None),
            f"weights.{name}",
            gate,
            "it must be an LstmGate",
        )
    for name, spec in state._asdict().items():
        is_state = isinstance(spec, Spec) and spec.ndim == 2 and spec.shape[0] == batch and spec.shape[1] != 0
        require(is_state, f"state.{name}", spec, f"it must have a row for each of {batch} sequences")
    for spec in leaves_of((weights, state)):
        require_single_scale("an array of an LSTM", spec)
    outputs, units, first = state.hidden.shape[1], state.cell.shape[1], weights.forget
    shapes = {"input": (units, x.shape[-1]), "recurrent": (units, outputs)}
    for name, gate in gates_of(weights).items():
        for field, spec in gate._asdict().items():
            label = f"weights.{name}.{field}"
            require(spec is not None or field not in shapes, label, None, "every gate needs it")
            if spec is not None:
                require_shape(label, spec, shapes.get(field, (units,)), f"there are {units} units")
            if field in shapes:
                require_like(label, spec, "the forget gate's", first.input)
        require(
            (gate.norm is None) == (first.norm is None), f"weights.{name}.norm", gate.norm, "all gates or none have it"
        )
    require(weights.cell.peephole is None, "weights.cell.peephole", weights.cell.peephole, "that gate has none")
    _check_projection(weights, outputs, units)


def _check_projection(weights: LstmWeights, outputs: int, units: int) -> None:
    if weights.projection is None:
        require(outputs == units, "weights.projection", None, f"it must map {units} units to {outputs} outputs")
        require(weights.projection_bias is None, "weights.projection", None, "there is a bias for it")
        return
    require_shape("weights.projection", weights.projection, (outputs, units), "outputs and units")
    require_like("weights.projection", weights.projection, "the forget gate's weights", weights.forget.input)
    if weights.projection_bias is not None:
        require_shape("weights.projection_bias", weights.projection_bias, (outputs,), "one for each output")


def stacked_spec(specs: LstmWeights, field: str) -> Spec:
    """Describe one field of all gates as one matrix, whose rows keep their scales."""
    parts = [getattr(gate, field) for gate in gates_of(specs).values()]
    units, depth = parts[0].shape
    matrix = Spec((len(parts) * units, depth), parts[0].dtype)
    if parts[0].quantization is None:
        return matrix
    scales, zero_points = (
        np.repeat([getattr(part.quantization, name) for part in parts], units) for name in ("scale", "zero_point")
    )
    return matrix._replace(quantization=Quantization(scales, zero_points, -2))


def stacked(specs: LstmWeights, values: LstmWeights, field: str) -> Any:
    """Return the matrix that `stacked_spec` describes."""
    return stacked_spec(specs, field).wrap(
        jnp.concatenate([getattr(gate, field) for gate in gates_of(values).values()])
    )


def stacked_bias(values: LstmWeights, dtype: DTypeLike) -> jax.Array:
    """Return the biases that are added before any layer norm."""
    zeros, gates = jnp.zeros(len(values.forget.input), dtype), gates_of(values).values()
    return jnp.concatenate([zeros if gate.bias is None or gate.norm is not None else gate.bias for gate in gates])
