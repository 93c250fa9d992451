"""The LSTM operator, and its float and dynamic-range arithmetic."""

from collections.abc import Sequence
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from jacl.arithmetic.rules.formula import Formula
from jacl.arithmetic.rules.lstm import GATE_SCALE
from jacl.arithmetic.values import Value
from jacl.core import dtypes, types
from jacl.core.annotations import LikeInput
from jacl.core.config import Config, Flag, Output, config, optional, read_positive, several
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, leaves_of, require_like, values_of, wrap
from jacl.kernels.recurrence import RecurrentLayer
from jacl.ops.elementwise.unary import activation
from jacl.ops.linear.matrix import fully_connected
from jacl.ops.normalization.norms import mean_stddev_norm
from jacl.ops.quantization.conversion import dequantize
from jacl.ops.recurrent.integer_lstm import plan_integer_lstm
from jacl.ops.recurrent.sequences import (
    CellActivation,
    batch_size,
    float32_formula,
    in_one_kernel,
    over_time,
    product_config,
    widened,
)
from jacl.ops.recurrent.weights import (
    LstmState,
    LstmWeights,
    check_shapes,
    gates_of,
    has_only_gates,
    recurrent_matrices,
    stacked,
    stacked_bias,
)
from jacl.profiles import Profile


@config
class LstmConfig(Config):
    """Options of `lstm`.

    Attributes:
        activation: The function of the candidate and of the cell: a kind of `activation`, or its config. Quantized
            values take only "tanh".
        cell_clip: A limit on the magnitude of the cell state, or None.
        projection_clip: A limit on the magnitude of the projection, or None.
        time_major: Whether time is the first axis, and the batch the second.
        gate_scales: The scales of the input, forget, cell and output gates in front of their layer norms.
        hidden: The quantization of the result in front of its projection. If None, it is that of the state.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
        profile: The runtime whose rounding to follow.
    """

    activation: CellActivation = "tanh"
    cell_clip: Annotated[float | None, optional(read_positive)] = None
    projection_clip: Annotated[float | None, optional(read_positive)] = None
    time_major: Flag = False
    gate_scales: Annotated[float | Sequence[float], several(4, read_positive)] = GATE_SCALE
    hidden: Output = None
    asymmetric_inputs: Flag = False
    profile: Profile = "acl"


@operator(
    types.REAL,
    rounding=("lstm",),
    groups={"weights": LstmWeights, "state": LstmState},
    returns=tuple[LikeInput, LstmState],
)
def lstm(x: Spec, weights: LstmWeights, state: LstmState, *, config: LstmConfig = LstmConfig()) -> Plan:
    """Run an LSTM over `[batch, time, inputs]`, or one step on `[batch, inputs]`. Return `(results, LstmState)`.

    Each gate is `f(norm(x @ input.T + hidden @ recurrent.T + peephole * cell) + bias)`. Then
    `cell = forget * cell + input * candidate`, and `hidden = projection(output * tanh(cell))`.

    float32 values may have int8 weights, which is dynamic-range arithmetic. Quantized values take 8-bit weights,
    int32 biases, int16 peepholes and norms, and an int16 cell state whose scale is a power of two.

    >>> import jacl, jax.numpy as jnp
    >>> gate = jacl.LstmGate(input=jnp.ones((1, 2)), recurrent=jnp.ones((1, 1)))
    >>> state = jacl.LstmState(hidden=jnp.zeros((1, 1)), cell=jnp.full((1, 1), 4.0))
    >>> y, state = jacl.lstm(jnp.zeros((1, 2)), jacl.LstmWeights(gate, gate, gate, gate), state)
    >>> state.cell.tolist()
    [[2.0]]
    """
    check_shapes(x, weights, state, batch_size(x, config.time_major))
    require_like("state.hidden", state.hidden, "x", x)
    output = state.hidden._replace(shape=(*x.shape[:-1], state.hidden.shape[1])), state
    if x.quantization is not None:
        return plan_integer_lstm(x, weights, state, config, output)
    require_like("state.cell", state.cell, "x", x)
    require(config.hidden is None, "hidden", config.hidden, "floats are not quantized")
    for spec in leaves_of(weights):
        is_dynamic = x.dtype == dtypes.FLOAT32 and spec.quantization is not None and not spec.quantization.zero_point
        types.require_type("each of the weights", spec, [x.dtype.name, *["qint8"] * is_dynamic])
    for bias in (*(gate.bias for gate in gates_of(weights).values()), weights.projection_bias):
        require(bias is None or bias.quantization is None, "a bias", bias, "it must hold floats")
    return Plan(output, compiled(_run_floats, specs=weights, config=config))


def _run_floats(
    x: jax.Array, weights: LstmWeights, state: LstmState, *, specs: LstmWeights, config: LstmConfig
) -> tuple[jax.Array, LstmState]:
    wide = widened(weights)
    bias = stacked_bias(wide, dtypes.accumulator(x.dtype))
    terms = fully_connected(
        widened(x), stacked(specs, wide, "input"), bias, config=product_config(config.asymmetric_inputs)
    )
    scan, matrices = compiled(_scan, specs=specs, config=config), recurrent_matrices(weights)
    formulas = float32_formula(_next_cell, len(matrices), config=config), float32_formula(_hidden, 2, config=config)
    if all(formulas) and has_only_gates(specs) and matrices[0].dtype == x.dtype != dtypes.FLOAT64:
        layer = RecurrentLayer(matrices, tuple(state), Partial(_step, *formulas))
        y, last = in_one_kernel(scan, terms, layer, config.time_major, weights)
    else:
        y, last = scan(terms, tuple(state), weights)
    return y, LstmState(*last)


def _scan(
    terms: jax.Array, first: tuple[jax.Array, ...], weights: LstmWeights, *, specs: LstmWeights, config: LstmConfig
) -> Any:
    weights, options = widened(weights), product_config(config.asymmetric_inputs)
    recurrent, wrapped = stacked(specs, weights, "recurrent"), wrap(specs, weights)

    def step(state: tuple[jax.Array, ...], from_input: jax.Array) -> tuple[tuple[jax.Array, ...], jax.Array]:
        hidden, cell = _cell(
            from_input + fully_connected(state[0], recurrent, config=options), state[1], wrapped, config
        )
        if wrapped.projection is not None:
            hidden = fully_connected(hidden, wrapped.projection, wrapped.projection_bias, config=options)
            hidden = _clipped(hidden, config.projection_clip)
        return (hidden, cell), hidden

    results = over_time(step, widened(first), terms, config.time_major)
    return jax.tree.map(lambda array: array.astype(first[0].dtype), results)


def _cell(sums: jax.Array, cell: jax.Array, weights: LstmWeights, config: Any) -> tuple[jax.Array, jax.Array]:
    gates = gates_of(weights)
    parts = dict(zip(gates, jnp.split(sums, len(gates), 1), strict=True))

    def row(vector: Any) -> jax.Array:
        return (vector if values_of(vector) is vector else dequantize(vector))[None]

    def gate(name: str, cell: jax.Array) -> jax.Array:
        total, own = parts[name], gates[name]
        total = total if own.peephole is None else total + row(own.peephole) * cell
        if own.norm is None:
            return total
        return mean_stddev_norm(total) * row(own.norm) + (0 if own.bias is None else row(own.bias))

    cell = _next_cell(cell, *(gate(name, cell) for name in gates if name != "output"), config=config)
    return _hidden(cell, gate("output", cell), config=config), cell


def _next_cell(cell: jax.Array, *gates: jax.Array, config: LstmConfig) -> jax.Array:
    """The `gates` are yet to be activated: the input gate if there is one, the forget gate and the candidate."""
    forget = jax.nn.sigmoid(gates[-2])
    admit = jax.nn.sigmoid(gates[0]) if len(gates) == 3 else 1 - forget
    return _clipped(forget * cell + admit * activation(gates[-1], config=config.activation), config.cell_clip)


def _hidden(cell: jax.Array, output_gate: jax.Array, *, config: LstmConfig) -> jax.Array:
    return jax.nn.sigmoid(output_gate) * activation(cell, config=config.activation)


def _step(next_cell: Formula, hidden: Formula, gates: Sequence[Value], cell: Value) -> list[Value]:
    cell = next_cell(cell, *gates[:-1])
    return [hidden(cell, gates[-1]), cell]


def _clipped(values: jax.Array, limit: float | None) -> jax.Array:
    return values if limit is None else jnp.clip(values, -limit, limit)
