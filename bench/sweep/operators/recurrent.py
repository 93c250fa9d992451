"""Recurrent layers, over a sequence."""

import math
from typing import Any

import jacl
from bench.sweep.call import Call, sweeps, torch
from bench.sweep.draw import Draw


def _lengths(draw: Draw) -> tuple[int, int, int]:
    """Return the steps, the inputs and the units."""
    return draw.by_size((8, 16), (32, 64)), *(draw.by_size((32, 96), (192, 384), 16) for _ in range(2))  # type: ignore[return-value]


def _module(name: str, x: Any, *weights: Any) -> Any:
    """Return `torch.nn.LSTM` or `torch.nn.RNN` with these input weights, recurrent weights and bias."""
    module = getattr(torch.nn, name)(x.shape[2], weights[1].shape[1], batch_first=True, device=x.device, dtype=x.dtype)
    for parameter, tensor in zip(module.parameters(), (*weights, 0 * weights[2]), strict=True):
        parameter.copy_(tensor)
    return module


@sweeps("rnn")
def rnn(draw: Draw) -> Call:
    steps, inputs, units = _lengths(draw)
    w, recurrent = (draw.weights((units, depth), depth) for depth in (inputs, units))
    x, state, bias = (draw.array(shape, -1, 1) for shape in ((draw.batch, steps, inputs), (draw.batch, units), [units]))
    return Call(
        (x, w, recurrent, state, bias),
        torch=lambda module, x, state: module(x, state),
        inputs=1,
        prepare=lambda x, w, recurrent, state, bias: (_module("RNN", x, w, recurrent, bias), x, state[None]),
        operations=2 * draw.batch * steps * units * (inputs + units),
        slack=4,
    )


@sweeps("lstm")
def lstm(draw: Draw) -> Call:
    steps, inputs, units = _lengths(draw)
    bits, is_unsigned = 8 * draw.dtype.itemsize, draw.kind == "quint8"
    unit = jacl.Quantization(2.0 ** (1 - bits), 128 * is_unsigned) if draw.is_quantized else None
    x, hidden = (draw.array((draw.batch, *shape), -1, 1, None, unit) for shape in ((steps, inputs), (units,)))
    cell = draw.array(hidden.shape, -1, 1, "qint16" if draw.is_quantized else None, jacl.Quantization(2**-11))
    gates, real_gates = [], []
    for _ in range(4):
        w, recurrent = (draw.weights((units, depth), inputs + units, axis=None) for depth in (inputs, units))
        bias, real_bias = draw.bias(units, x, w)
        gates.append(jacl.LstmGate(w, recurrent, bias))
        real_gates.append((w, recurrent, real_bias))

    def prepare(x: Any, gates: Any, hidden: Any, cell: Any) -> tuple[Any, ...]:
        return _module("LSTM", x, *map(torch.cat, zip(*gates, strict=True))), x, (hidden[None], cell[None])

    return Call(
        (x, jacl.LstmWeights(*gates), jacl.LstmState(hidden, cell)),
        torch=lambda module, x, state: module(x, state)[0],
        inputs=1,
        torch_arrays=(x, real_gates, hidden, cell),
        prepare=prepare,
        operations=8 * draw.batch * steps * units * (inputs + units),
        steps=64 if bits == 16 else 3,
        slack=4,
    )


@sweeps("svdf")
def svdf(draw: Draw) -> Call:
    memory, inputs, units = _lengths(draw)
    filters, kind = 2 * units, "qint16" if draw.is_quantized else None
    x, feature = draw.array((draw.batch, inputs)), draw.weights((filters, inputs), inputs, axis=None)
    time = draw.array((filters, memory), -0.2, 0.2, kind, jacl.Quantization(2**-11))  # The sums must fit int32.
    state = draw.array((draw.batch, filters * memory), -7, 7, kind)

    def reference(x: Any, feature: Any, time: Any, state: Any) -> Any:
        shifted = torch.cat([state.view(len(x), filters, memory)[..., 1:], (x @ feature.T)[..., None]], -1)
        return (shifted * time).view(len(x), units, -1).sum(-1)

    fields = {"rank": 2, "output": draw.quantization(20)}
    return Call(
        (x, feature, time, state), fields, None, reference, inputs=1, operations=2 * math.prod(x.shape) * filters
    )
