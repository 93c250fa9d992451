"""Operators that keep state: recurrent layers, and resource variables."""

from collections.abc import Hashable, Mapping
from typing import Any

from jacl.formats.tflite.file import TfliteLayer
from jacl.formats.tflite.translation import (
    FLOAT,
    REAL,
    Translation,
    Unsupported,
    constant_data,
    declared_spec,
    translates,
)
from jacl.graph.ir import Value
from jacl.ops.recurrent.lstm import lstm
from jacl.ops.recurrent.svdf import svdf
from jacl.ops.recurrent.weights import LstmGate, LstmState, LstmWeights

# For each gate, the inputs that hold the fields of `LstmGate`.
GATE_INPUTS = ((1, 5, 12, 9, 20), (2, 6, 13, 10, 21), (3, 7, 14, None, 22), (4, 8, 15, 11, 23))
_HIDDEN, _CELL = 18, 19
SEQUENCE_LSTM_INPUTS = {position: position for position in range(24)}


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM", (*FLOAT, "int8", "int16", "dynamic"))
def _lstm(node: Translation) -> Value:
    if node.option("DiagonalRecurrentTensors", False):
        raise Unsupported("diagonal recurrent weights are not supported")
    return run_lstm(node, node.input(0), SEQUENCE_LSTM_INPUTS)


def cell_activation(node: Translation) -> str:
    """Return a recurrent layer's activation, as configs name it."""
    return {"NONE": "identity"}.get(node.activation_name, node.activation_name)


def run_lstm(node: Translation, x: Value, positions: Mapping[int, int]) -> Value:
    """Run an LSTM and update its state. `positions` maps each input of a sequence LSTM to this node's, if it has it."""

    def tensor(position: int | None) -> Value | None:
        return node.optional_input(positions[position]) if position is not None and position in positions else None

    gates: list[Any] = [LstmGate(*map(tensor, inputs)) for inputs in GATE_INPUTS]
    gates[0] = gates[0] if node.has_input(positions[1]) else None
    weights = LstmWeights(*gates[:4], *map(tensor, (16, 17)))
    fields = {
        "activation": cell_activation(node),
        "cell_clip": node.option("CellClip", 0) or None,
        "projection_clip": node.option("ProjClip", 0) or None,
        "time_major": node.option("TimeMajor", False),
        "asymmetric_inputs": node.option("AsymmetricQuantizeInputs", False),
        "profile": node.profile,
    }
    if node.spec(0).quantization is not None:
        fields |= _inner_scales(node, weights)
    state = LstmState(node.input(positions[_HIDDEN]), node.input(positions[_CELL]))
    y, hidden, cell = node.call_many(lstm, x, weights, state, **fields)
    node.update(positions[_HIDDEN], hidden)
    node.update(positions[_CELL], cell)
    return y


def _inner_scales(node: Translation, weights: LstmWeights) -> dict[str, Any]:
    """Read the quantizations of an integer LSTM's intermediate tensors. Its kernels always use tanh."""
    inner = [node.workspace.graph.tensors[index] for index in node.layer.intermediates]
    if len(inner) != 5:
        raise Unsupported(f"it has {len(inner)} intermediate tensors, and only the form with 5 is supported")
    fields: dict[str, Any] = {"activation": "tanh", "hidden": declared_spec(inner[4]).quantization}
    if weights.forget.norm is not None:
        fields["gate_scales"] = [float(next(iter(tensor.scales), 0)) or 1.0 for tensor in inner[:4]]
    return fields


@translates("SVDF", (*FLOAT, "int8", "dynamic"))
def _svdf(node: Translation) -> Value:
    output = node.output.quantization
    fields = {"rank": node.option("Rank"), "asymmetric_inputs": node.option("AsymmetricQuantizeInputs", False)}
    arrays = node.input(0), node.input(1), node.input(2), node.input(4), node.optional_input(3)
    # The integer kernels apply no activation: the output's range must do that.
    y, state = node.call_many(svdf, *arrays, activation=None if output else node.activation, output=output, **fields)
    node.update(4, state)
    return y


def _name(layer: TfliteLayer) -> Hashable:
    return layer.options.get("Container") or b"", layer.options.get("SharedName") or b""


def _handle(node: Translation) -> Hashable:
    if node.index(0) not in node.workspace.handles:
        raise Unsupported("its variable must come from a VAR_HANDLE")
    return node.workspace.handles[node.index(0)]


@translates("VAR_HANDLE", REAL)
def _var_handle(node: Translation) -> tuple[Value, ...]:
    node.workspace.handles.update(dict.fromkeys(node.layer.outputs, _name(node.layer)))
    return ()


@translates("READ_VARIABLE", REAL)
def _read_variable(node: Translation) -> Value:
    return node.workspace.variables.read(_handle(node), node.output)


@translates("ASSIGN_VARIABLE", REAL)
def _assign_variable(node: Translation) -> tuple[Value, ...]:
    node.workspace.variables.write(_handle(node), node.input(1))
    return ()


@translates("CALL_ONCE", REAL)
def _call_once(node: Translation) -> tuple[Value, ...]:
    """Take the variables' initial values from a graph that only assigns constants."""
    graph, handles = node.workspace.graph.called.get(node.option("InitSubgraphIndex")), {}
    if graph is None:
        raise Unsupported("the graph that it calls is missing")
    for inner in graph.layers:
        if inner.operator == "VAR_HANDLE":
            handles.update(dict.fromkeys(inner.outputs, _name(inner)))
        elif inner.operator == "ASSIGN_VARIABLE" and len(inner.inputs) == 2 and inner.inputs[0] in handles:
            handle, value = (index or 0 for index in inner.inputs)
            node.workspace.variables.initialize(handles[handle], constant_data(graph.tensors[value]))
        else:
            raise Unsupported(f"it runs {inner.operator}, but only assignments of constants are supported")
    return ()
