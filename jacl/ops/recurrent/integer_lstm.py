"""The LSTM on quantized values."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from jacl.arithmetic.array_values import ArrayValue, evaluate, load
from jacl.arithmetic.parameters import Rule
from jacl.arithmetic.rules.lstm import (
    GATE_SCALE,
    AddProduct,
    Cell,
    CellFormat,
    RescaleTogether,
    clip_stored,
    saturate16,
)
from jacl.arithmetic.rules.rescale import Rescale
from jacl.arithmetic.steps.multipliers import power_of_two_exponent
from jacl.arithmetic.values import Value
from jacl.core import dtypes, types
from jacl.core.errors import invalid, require
from jacl.core.plan import Plan, compiled
from jacl.core.pytree import pytree, static
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, abstract, output_spec, per_tensor, require_plain, require_symmetric, values_of
from jacl.kernels.recurrence import RecurrentLayer
from jacl.ops.elementwise.unary import ActivationConfig
from jacl.ops.linear.contraction import plan_layer
from jacl.ops.linear.layer_shape import LayerShape, RowLayout
from jacl.ops.linear.matrix import FullyConnectedConfig, fully_connected
from jacl.ops.recurrent.sequences import in_one_kernel, over_time
from jacl.ops.recurrent.weights import (
    GATES,
    LstmState,
    LstmWeights,
    gates_of,
    has_only_gates,
    recurrent_matrices,
    stacked,
    stacked_bias,
    stacked_spec,
)
from jacl.profiles import operations, profile_named

# Only tflite-micro has an int16 LSTM, so its fully connected rule serves every profile.
_INT16_PRODUCT = FullyConnectedConfig(output=Quantization(GATE_SCALE), profile="tflite-micro")


def plan_integer_lstm(
    x: Spec, weights: LstmWeights, state: LstmState, config: Any, output: tuple[Spec, LstmState]
) -> Plan:
    """Check the dtypes and the scales of a quantized LSTM, whose shapes are known to fit."""
    is_tanh = config.activation == ActivationConfig(kind="tanh")
    require(is_tanh, "activation", config.activation.kind, "quantized values take only tanh")
    types.require_type("state.cell", state.cell, ["qint16"])
    exponent = power_of_two_exponent(per_tensor("state.cell", state.cell).scale)
    rule = "its scale must be a power of two from 2**-15 to 2**-9"
    if exponent is None or not -15 <= exponent <= -9:
        raise invalid("state.cell", state.cell, rule)
    for name, spec in (("x", x), ("state.hidden", state.hidden), ("state.cell", state.cell)):
        require_symmetric(name, spec)
    types.require_type("weights.forget.input", weights.forget.input, types.BYTES)
    for name, gate in gates_of(weights).items():
        for field in ("peephole", "norm"):
            if (spec := getattr(gate, field)) is not None:
                types.require_type(f"weights.{name}.{field}", spec, ["qint16"])
                require_symmetric(f"weights.{name}.{field}", spec)
    for bias in (*(gate.bias for gate in gates_of(weights).values()), weights.projection_bias):
        if bias is not None:
            require_plain("a bias", bias, [dtypes.INT32])
    is_plain = weights.forget.norm is None and weights.projection is None
    require(x.dtype == dtypes.INT8 or is_plain, "x", x, "a layer norm or a projection needs int8")
    rule = "only a layer norm takes gates in other scales than 2**-12"
    require(weights.forget.norm or set(config.gate_scales) == {GATE_SCALE}, "gate_scales", config.gate_scales, rule)
    hidden = output_spec(state.cell.shape, x.dtype, config.hidden or state.hidden.quantization)
    layer = _IntegerLstm(x, weights, state, hidden, config)
    if x.dtype == dtypes.UINT8:
        sums = [(x, gate.input, state.hidden, gate.recurrent) for gate in gates_of(weights).values()]
        share_a_scale = all(_scale(a) * _scale(b) == _scale(c) * _scale(d) for a, b, c, d in sums)
        require(share_a_scale, "weights", "uint8", "a gate's two products must then have the same scale")
    extras = weights.projection, weights.forget.norm, weights.forget.peephole, weights.input is None
    facts = CellFormat(x.dtype, exponent, _scale(state.cell), _scale(hidden), is_plain=not any(extras))
    cell = (
        Cell.for_uint8(facts) if x.dtype == dtypes.UINT8 else profile_named(config.profile).rule(operations.LSTM, facts)
    )
    layer.require_multipliers_in_range(cell)
    return Plan(output, compiled(_run, layer=layer), (cell,))


def _scale(spec: Spec) -> float:
    return per_tensor("an array of an LSTM", spec).scale


def _run(
    x: jax.Array, weights: LstmWeights, state: LstmState, rule: Cell, *, layer: "_IntegerLstm"
) -> tuple[jax.Array, LstmState]:
    return layer.run(x, weights, state, rule)


@dataclasses.dataclass(frozen=True)
class _IntegerLstm:
    """The specs and the config of a quantized LSTM. Its methods take the stored values."""

    x: Spec
    weights: LstmWeights
    state: LstmState
    hidden: Spec
    config: Any

    def require_multipliers_in_range(self, rule: Cell) -> None:
        """Trace one step of one unit, which derives every multiplier."""

        def shrunk(spec: Spec) -> Spec:
            return spec._replace(shape=(1,) * spec.ndim)

        specs = (self.x, self.weights, self.state, self.hidden)
        x, weights, state, hidden = jax.tree.map(shrunk, specs, is_leaf=lambda node: isinstance(node, Spec))
        small = _IntegerLstm(x, weights, state, hidden, self.config)
        jax.eval_shape(small.run, *values_of(abstract((x, weights, state))), rule)

    def gate_scale(self, name: str) -> float:
        return self.config.gate_scales[GATES.index(name)]

    def rescale(self, spec: Spec, field: str, rule: Cell) -> Rescale:
        """Return the rule that brings the products by one field of all gates to the gates' scales."""
        gates, units = gates_of(self.weights), self.state.cell.shape[1]
        scales = np.repeat(
            [(_scale(getattr(gate, field)), self.gate_scale(name)) for name, gate in gates.items()], units, 0
        )
        return rule.rescale(scales[:, 0], _scale(spec), scales[:, 1])

    def input_terms(self, x: jax.Array, weights: LstmWeights, rule: Cell) -> jax.Array:
        """Only the uint8 cell leaves the sums unscaled, to add the recurrent ones first."""
        operands = self.x.wrap(x), stacked(self.weights, weights, "input"), stacked_bias(weights, np.int32)
        if x.dtype == dtypes.INT16:
            return fully_connected(*operands, config=_INT16_PRODUCT).values.astype(np.int32)
        sums = fully_connected(*operands)
        return sums if x.dtype == dtypes.UINT8 else saturate16(evaluate(self.rescale(self.x, "input", rule), sums))

    def gate_rule(self, rule: Cell) -> Rule:
        """Return the rule that gives the gates from the int32 recurrent products and the input's terms."""
        if self.x.dtype == dtypes.UINT8:
            return RescaleTogether(self.rescale(self.x, "input", rule))
        if self.x.dtype == dtypes.INT8:
            return AddProduct(self.rescale(self.state.hidden, "recurrent", rule), rule.saturates_terms)
        matrix, rows = stacked_spec(self.weights, "recurrent"), RowLayout(self.state.hidden.shape[:1])
        layer = LayerShape("fully_connected", rows, "OI", (self.state.hidden.shape[0], matrix.shape[0]), rows.window)
        (fields,) = plan_layer(layer, self.state.hidden, matrix, None, _INT16_PRODUCT).operands
        return AddProduct(fields.open()["epilogue"][0].rescale, saturates=True)

    def gates(self, hidden: jax.Array, terms: jax.Array, weights: LstmWeights, rule: Cell) -> jax.Array:
        operands = self.state.hidden.wrap(hidden), stacked(self.weights, weights, "recurrent")
        if hidden.dtype == dtypes.INT16:  # These sums may need more than 32 bits.
            return saturate16(terms + fully_connected(*operands, config=_INT16_PRODUCT).values.astype(np.int32))
        return evaluate(self.gate_rule(rule), fully_connected(*operands), terms)

    def with_extras(self, name: str, gate: jax.Array, cell: jax.Array, weights: LstmWeights, rule: Cell) -> jax.Array:
        """Apply a gate's peephole and its layer norm."""
        specs, values = getattr(self.weights, name), getattr(weights, name)
        if values.peephole is not None:
            rescale = rule.rescale(_scale(self.state.cell), _scale(specs.peephole), self.gate_scale(name))
            gate = evaluate(
                AddProduct(rescale, rule.saturates_terms), values.peephole[None].astype(np.int32) * cell, gate
            )
        if values.norm is None:
            return gate
        return rule.normalize(
            gate, values.norm, np.int32(0) if values.bias is None else values.bias, _scale(specs.norm)
        )

    def next_cell(self, rule: Cell, cell: Value, *gates: Value) -> Value:
        return clip_stored(rule.update(cell, *gates), self.config.cell_clip, _scale(self.state.cell), dtypes.INT16)

    def next_hidden(self, rule: Cell, cell: Value, output_gate: Value) -> Value:
        return _stored(rule.hidden(cell, output_gate), self.hidden)

    def projected(self, hidden: jax.Array, weights: LstmWeights, rule: Cell) -> jax.Array:
        matrix, state = self.weights.projection, self.state.hidden
        sums = fully_connected(self.hidden.wrap(hidden), matrix.wrap(weights.projection), weights.projection_bias)
        steps = load(rule.rescale(_scale(matrix), _scale(self.hidden), _scale(state)))(ArrayValue.of(sums))
        clipped: Any = clip_stored(_stored(steps, state), self.config.projection_clip, _scale(state), state.dtype)
        return clipped.array.astype(state.dtype)

    def scan(self, terms: jax.Array, first: tuple[jax.Array, ...], weights: LstmWeights, rule: Cell) -> Any:
        names = list(gates_of(weights))

        def step(state: tuple[jax.Array, ...], from_input: jax.Array) -> tuple[tuple[jax.Array, ...], jax.Array]:
            *parts, output = jnp.split(self.gates(state[0], from_input, weights, rule), len(names), 1)
            cell = state[1].astype(np.int32)
            gates = (self.with_extras(*pair, cell, weights, rule) for pair in zip(names, parts, strict=False))
            cell = evaluate(Partial(self.next_cell, rule), cell, *gates)
            output = self.with_extras("output", output, cell, weights, rule)
            hidden = evaluate(Partial(self.next_hidden, rule), cell, output).astype(self.hidden.dtype)
            hidden = hidden if weights.projection is None else self.projected(hidden, weights, rule)
            return (hidden, cell.astype(np.int16)), hidden

        return over_time(step, first, terms, self.config.time_major)

    def run(self, x: jax.Array, weights: LstmWeights, state: LstmState, rule: Cell) -> tuple[jax.Array, LstmState]:
        terms, scan = self.input_terms(x, weights, rule), compiled(_scan, layer=self)
        fits_int32 = x.dtype != dtypes.INT16 or state.cell.shape[1] * 2**15 * self._weight_reach() < 2**31
        if has_only_gates(weights) and fits_int32:
            zero_points = tuple(map(_zero_point, recurrent_matrices(self.weights)))
            rules = _Step(rule, self), self.gate_rule(rule)
            layer = RecurrentLayer(
                recurrent_matrices(weights), tuple(state), *rules, _zero_point(self.state.hidden), zero_points
            )
            y, last = in_one_kernel(scan, terms, layer, self.config.time_major, weights, rule)
        else:
            y, last = scan(terms, tuple(state), weights, rule)
        return y, LstmState(*last)

    def _weight_reach(self) -> int:
        is_symmetric = all(
            spec.dtype == dtypes.INT8 and not _zero_point(spec) for spec in recurrent_matrices(self.weights)
        )
        return 128 if is_symmetric else 255


def _scan(*arrays: Any, layer: _IntegerLstm) -> Any:
    return layer.scan(*arrays)


@pytree
class _Step:
    """The next state of a unit that has only its gates."""

    rule: Cell
    layer: _IntegerLstm = static()

    def __call__(self, gates: Sequence[Value], cell: Value) -> list[Value]:
        cell = self.layer.next_cell(self.rule, cell, *gates[:-1])
        return [self.layer.next_hidden(self.rule, cell, gates[-1]), cell]


def _zero_point(spec: Spec) -> int:
    return int(per_tensor("an array of an LSTM", spec).zero_point)


def _stored(steps: Value, spec: Spec) -> Value:
    return (steps + _zero_point(spec)).clip(*dtypes.limits(spec.dtype))
