"""A graph's state in a file: variable tensors for recurrent layers, and resource variables for any other."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.core import dtypes
from jacl.core.spec import Spec
from jacl.formats.tflite.writer.contents import FileGraph, FileOperator
from jacl.formats.tflite.writer.scope import Scope
from jacl.graph.ir import Node, State, Value
from jacl.ops.recurrent.lstm import lstm
from jacl.ops.recurrent.rnn import rnn
from jacl.ops.recurrent.svdf import svdf


def state_operands(node: Node) -> Sequence[Value]:
    """Return the operands whose next values are a recurrent layer's later results. Other nodes have none."""
    inputs: Any = node.inputs
    return inputs[2] if node.operator is lstm else inputs[3:4] if node.operator in (rnn, svdf) else ()


def states_of_layers(scope: Scope) -> dict[int, State]:
    """Return the states that only one recurrent layer uses, and that start as runtimes start a variable tensor."""
    states, found = {state.current.id: state for state in scope.graph.states}, {}
    for node in scope.graph.nodes:
        for before, after in zip(state_operands(node), node.outputs[1:], strict=False):
            state = states.get(before.id)
            if state and state.next.id == after.id and scope.uses[before.id] == scope.uses[after.id] == 1:
                spec = before.spec
                start = spec.quantization.zero_point if spec.quantization and spec.dtype == dtypes.INT8 else 0
                if (np.asarray(scope.graph.constants[state.initial.id]) == start).all():
                    found[before.id] = state
    return found


def read_variables(scope: Scope) -> dict[State, int]:
    """Read each other state from a resource variable, and return the handles. A graph that runs once sets them."""
    states = [state for state in scope.graph.states if state.current.id not in scope.states_in_place]
    if not states:
        return {}
    (index, setup), handles = scope.file.add_graph("initial_state"), {}
    scope.target.operators.append(FileOperator("CALL_ONCE", [], [], "CallOnce", {"InitSubgraphIndex": index}))
    for position, state in enumerate(states):
        name, values = f"state_{position}", np.asarray(scope.graph.constants[state.initial.id])
        # XNNPACK needs one quantization on all that a variable holds.
        current = state.current.with_quantization(state.next.spec.quantization)
        inputs = [_handle(setup, name), setup.declare(f"{name}/initial", current.spec, values)]
        setup.operators.append(FileOperator("ASSIGN_VARIABLE", inputs, []))
        handles[state] = _handle(scope.target, name)
        scope.target.operators.append(FileOperator("READ_VARIABLE", [handles[state]], [scope.write(current, name)]))
    return handles


def assign_variables(scope: Scope, handles: dict[State, int]) -> None:
    for state, handle in handles.items():
        inputs = [handle, scope.read(state.next, f"{scope.target.tensors[handle].name}/next")]
        scope.target.operators.append(FileOperator("ASSIGN_VARIABLE", inputs, []))


def _handle(graph: FileGraph, name: str) -> int:
    handle = graph.declare(f"{name}/handle", Spec((), dtypes.INT32), dtype="resource")
    graph.operators.append(FileOperator("VAR_HANDLE", [], [handle], "VarHandle", {"Container": "", "SharedName": name}))
    return handle
