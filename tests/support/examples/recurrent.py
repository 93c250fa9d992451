"""Examples of the recurrent layers."""

import numpy as np

import jacl
from tests.support.examples.case import BYTES, Acl, Case, example, like


def logistic(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(x, weights, state, biases):
    def gate(name, cell):
        own = getattr(weights, name)
        total = x @ own.input.T + state.hidden @ own.recurrent.T + (0 if own.peephole is None else own.peephole * cell)
        if own.norm is not None:
            total = (total - total.mean(1, keepdims=True)) / total.std(1, keepdims=True) * own.norm
        return total + biases[name]

    forget = logistic(gate("forget", state.cell))
    admit = 1 - forget if weights.input is None else logistic(gate("input", state.cell))
    cell = forget * state.cell + admit * np.tanh(gate("cell", None))
    hidden = logistic(gate("output", cell)) * np.tanh(cell)
    hidden = hidden if weights.projection is None else hidden @ weights.projection.T + weights.projection_bias
    return hidden, (hidden, cell)


def stored16(make, shape, reach, scale):
    steps = make.random.randint(-32, 33, shape) * reach / 32
    return (
        jacl.QuantizedArray(np.int16(steps / scale), jacl.Quantization(scale))
        if make.is_quantized
        else steps.astype(make.dtype)
    )


@example("lstm", variants=4, acl=("float32", *BYTES))
def lstm(make):
    """Quantized cases avoid the defects of ACL's QLSTM that the manual lists."""
    full = make.is_float or make.kind == "qint8"
    coupled, peephole = full and make.variant == 1, full and make.variant >= 2
    norm, projects = make.kind == "qint8" or (make.is_float and make.variant % 2), make.is_float and make.variant == 3
    unit = make.is_quantized and jacl.Quantization(2.0 ** (1 - 8 * make.dtype.itemsize), 128 * (make.kind == "quint8"))
    x, hidden = (make.array(6, 16, reach=1, quantization=unit) for _ in range(2))
    shared, biases, gates = make.weights(1), {}, []

    def matrix():
        w = make.weights(16, 16)
        return jacl.QuantizedArray(w.values, shared.quantization) if make.kind == "quint8" else w

    for name in jacl.LstmWeights._fields[:4]:
        w, scales = matrix(), stored16(make, 16, 1, 2**-14) if norm else None
        bias, biases[name] = make.bias(16, x, w)
        if norm and make.is_quantized:
            bias = np.int32(biases[name] * 2**24)
        looks = stored16(make, 16, 0.5, 2**-15) if peephole and name != "cell" else None
        gates.append(None if coupled and name == "input" else jacl.LstmGate(w, matrix(), bias, looks, scales))
    weights = jacl.LstmWeights(*gates, *([matrix(), make.array(16, reach=1)] if projects else []))
    state = jacl.LstmState(hidden, stored16(make, (6, 16), 0.875, 2**-11))
    fields = {"gate_scales": (1e-3, 9e-4, 1.1e-3, 8e-4)} if make.kind == "qint8" else {}

    in_acl = (
        gates
        if make.kind != "quint8"
        else [gate._replace(input=gate.recurrent, recurrent=gate.input) for gate in gates]
    )
    inputs = [x, *(array for gate in in_acl for array in gate or [None] * 5), *weights[4:], *state]
    outputs = [like(hidden), like(hidden), like(state.cell)][make.kind == "quint8" :]
    outputs += [like(hidden, (6, 48 if coupled else 64))] * make.is_float
    select = (lambda results: [results[0], *results]) if make.kind == "quint8" else lambda results: results[:3]
    symmetric = tuple(range(1, 22)) * (make.kind == "qint8")
    acl = Acl("lstm", fields.get("gate_scales", (1, 1, 1, 0, 0)), inputs, outputs, "NCHW", symmetric, select)
    return Case((x, weights, state), fields, lambda *arrays: lstm_step(*arrays, biases), acl, slack=24)


@example("rnn")
def rnn(make):
    def reference(x, w, recurrent, state, bias):
        states = [state := np.tanh(step @ w.T + state @ recurrent.T + bias) for step in x.swapaxes(0, 1)]
        return np.stack(states, 1), state

    return Case(
        (make.array(2, 3, 4), make.weights(5, 4), make.weights(5, 5), make.array(2, 5), make.array(5)), {}, reference
    )


@example("svdf")
def svdf(make):
    def reference(x, feature, time, state):
        memory = np.concatenate([state.reshape(2, 6, 3)[..., 1:], (x @ feature.T)[..., None]], -1)
        return (memory * time).reshape(2, 3, 6).sum(-1), memory.reshape(2, 18)

    arrays = make.array(2, 4), make.weights(6, 4), stored16(make, (6, 3), 1, 2**-12), stored16(make, (2, 18), 2, 2**-9)
    return Case(arrays, {"rank": 2, "output": make.quantization(16)}, reference, slack=1.5)
