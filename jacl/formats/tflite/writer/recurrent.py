"""LSTMs, RNNs and SVDFs. Their kernels keep their state in variable tensors, which they update in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tflite

from jacl.core import dtypes
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec
from jacl.formats.tflite.translators.stateful import GATE_INPUTS
from jacl.formats.tflite.writer.contents import FileOperator
from jacl.formats.tflite.writer.emission import Emission, emits, refuse_if
from jacl.formats.tflite.writer.state import state_operands
from jacl.graph.ir import Value
from jacl.ops.elementwise.unary import ActivationConfig

_CELL_ACTIVATIONS = {"identity": "NONE", "relu": "RELU", "relu6": "RELU6", "tanh": "TANH"}
_LSTM_INPUTS, _PROJECTION, _PROJECTION_BIAS, _LSTM_STATE = 24, 16, 17, slice(18, 20)


@emits("lstm")
def _lstm(node: Emission) -> None:
    config = node.config
    weights: Any = node.node.inputs[1]
    inputs: list[int | None] = [_sequence(node), *[None] * (_LSTM_INPUTS - 1)]
    for gate, positions in zip(weights[:4], GATE_INPUTS, strict=True):
        if gate is not None:
            for field, value, position in zip(gate._fields, gate, positions, strict=True):
                if position is not None:
                    inputs[position] = _tensor(node, value, field)
            inputs[positions[2]] = _bias(node, gate.bias, gate.input, node.x)
    inputs[_PROJECTION] = _tensor(node, weights.projection, "projection")
    inputs[_PROJECTION_BIAS] = _tensor(node, weights.projection_bias, "projection_bias")
    inputs[_LSTM_STATE] = variables = _variables(node)
    fields = {"CellClip": config.cell_clip or 0, "ProjClip": config.projection_clip or 0, **_sequence_options(node)}
    name, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
    _finish(node, FileOperator(name, inputs, (), table, fields, _inner_scales(node)), _as_sequence(node.y), variables)


@emits("rnn")
def _rnn(node: Emission) -> None:
    _, w, _, _, *given = node.node.operands
    bias, variables = _bias(node, given[0] if given else None, w, node.x), _variables(node)
    inputs = [_sequence(node), node.input(1, "weights"), node.input(2, "recurrent"), bias, *variables]
    operator = FileOperator("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, (), "SequenceRNN", _sequence_options(node))
    _finish(node, operator, _as_sequence(node.y), variables)


@emits("svdf")
def _svdf(node: Emission) -> None:
    _, _, time, state, *given = node.node.operands
    fields = {"Rank": node.config.rank, "AsymmetricQuantizeInputs": node.config.asymmetric_inputs}
    if node.x.quantization is None:
        refuse_if(not isinstance(node.config.activation, str | None), "a clamp to these bounds")
        fields |= node.activation
    else:  # The integer kernels ask for a ReLU, and apply none.
        refuse_if(node.config.activation is not None, "an activation on an integer SVDF")
        fields["FusedActivationFunction"] = tflite.ActivationFunctionType.RELU
    bias, variables = _bias(node, given[0] if given else None, time, state.spec), _variables(node)
    inputs = [node.input(), node.input(1, "feature"), node.input(2, "time"), bias, *variables]
    _finish(node, FileOperator("SVDF", inputs, (), "SVDF", fields), node.y, variables)


def _tensor(node: Emission, value: Value | None, role: str) -> int | None:
    return None if value is None else node.scope.read(value, f"{node.name}/{role}")


def _bias(node: Emission, bias: Value | None, weights: Value, x: Spec) -> int:
    """The kernels need a bias, and tflite-micro checks the scale of an integer one."""
    spec = Spec((), x.dtype)
    if x.quantization is not None and weights.spec.quantization is not None:
        dtype = dtypes.INT64 if node.x.dtype == dtypes.INT16 else dtypes.INT32
        spec = Spec((), dtype, Quantization(x.quantization.scale * weights.spec.quantization.scale))
    if bias is not None and bias.id not in node.scope.graph.constants:
        return node.scope.read(bias, f"{node.name}/bias")
    units = weights.spec.shape[0] // getattr(node.config, "rank", 1)
    values: Any = np.zeros(units) if bias is None else node.scope.graph.constants[bias.id]
    return node.constant("bias", values, spec)


def _as_sequence(spec: Spec) -> Spec:
    return spec if spec.ndim == 3 else spec._replace(shape=(spec.shape[0], 1, spec.shape[1]))


def _sequence(node: Emission) -> int:
    """Return the input. One step is a sequence of length 1, as tflite-micro has no other LSTM."""
    return node.input() if node.x.ndim == 3 else node.reshaped(node.input(), _as_sequence(node.x))


def _sequence_options(node: Emission) -> dict[str, Any]:
    config, kind = node.config, node.config.activation.kind
    refuse_if(kind not in _CELL_ACTIVATIONS or config.activation != ActivationConfig(kind=kind), "this activation")
    return {
        "FusedActivationFunction": getattr(tflite.ActivationFunctionType, _CELL_ACTIVATIONS[kind]),
        "TimeMajor": config.time_major and node.x.ndim == 3,
        "AsymmetricQuantizeInputs": config.asymmetric_inputs,
    }


def _inner_scales(node: Emission) -> list[int]:
    """Add the empty tensors that hold the quantizations of an integer LSTM's gates and of its hidden values."""
    if node.x.quantization is None:
        return []
    specs = [Spec((0,), dtypes.INT16, Quantization(scale)) for scale in node.config.gate_scales]
    specs.append(Spec((0,), node.x.dtype, node.config.hidden or node.y.quantization))
    return [node.scope.target.declare(f"{node.name}/intermediate", spec) for spec in specs]


def _variables(node: Emission) -> list[int]:
    """Return a variable tensor for each state. One that the file does not keep there is copied in before each step."""
    scope, variables = node.scope, []
    for value in state_operands(node.node):
        variables.append(scope.target.declare(f"{node.name}/state", value.spec, is_variable=True))
        if value.id not in scope.states_in_place:
            # LiteRT's RESHAPE would take the variable's memory away.
            whole = [node.constant("start", [0] * value.spec.ndim), node.constant("size", value.spec.shape)]
            node.add(FileOperator("SLICE", [scope.read(value, f"{node.name}/first_state"), *whole], variables[-1:]))
    return variables


def _finish(node: Emission, operator: FileOperator, spec: Spec, variables: Sequence[int]) -> None:
    """Add the operator, whose result has the `spec`, and copy out each state that is read elsewhere."""
    scope, (result, *states) = node.scope, node.node.outputs
    y = scope.write(result, node.name) if spec == node.y else scope.target.declare(f"{node.name}/sequence", spec)
    node.add(operator._replace(outputs=[y]))
    if spec != node.y:
        scope.copy(y, scope.write(result, node.name))
    for before, after, variable in zip(state_operands(node.node), states, variables, strict=True):
        if before.id not in scope.states_in_place and scope.uses[after.id]:
            scope.copy(_read_after(node, variable, after.spec, y, spec), scope.write(after, node.name))


def _read_after(node: Emission, variable: int, variable_spec: Spec, y: int, y_spec: Spec) -> int:
    """Return a copy of a variable that depends on `y`. A delegate may otherwise move it in front of the update."""
    if node.is_for_micro:
        return variable
    ones = (1,) * y_spec.ndim
    inputs = [y, node.constant("start", [0] * y_spec.ndim), node.constant("size", ones)]
    first = node.reshaped(node.step("SLICE", inputs, y_spec._replace(shape=ones)), y_spec._replace(shape=()))
    condition = node.step("CAST", [first], Spec((), dtypes.BOOL))
    return node.step("SELECT_V2", [condition, variable, variable], variable_spec)
