"""The LSTM on quantized values."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.rules.lstm import GATE_SCALE, Cell, CellFormat, clip_stored, saturate16
from jacl.arithmetic.steps.multipliers import power_of_two_exponent
from jacl.core import dtypes, types
from jacl.core.errors import invalid, require
from jacl.core.plan import Plan, compiled
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, abstract, output_spec, per_tensor, require_plain, require_symmetric, values_of
from jacl.ops.elementwise.unary import ActivationConfig
from jacl.ops.linear.matrix import FullyConnectedConfig, fully_connected
from jacl.ops.recurrent.sequences import over_time
from jacl.ops.recurrent.weights import GATES, LstmState, LstmWeights, gates_of, stacked, stacked_bias
from jacl.profiles import operations, profile_named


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

    def products(self, values: jax.Array, spec: Spec, weights: LstmWeights, field: str, rule: Cell) -> jax.Array:
        """Multiply by one field of all gates. Only the uint8 cell leaves the sums unscaled, to add them first."""
        matrix = stacked(self.weights, weights, field)
        bias = stacked_bias(weights, np.int32) if field == "input" else None
        if spec.dtype == dtypes.INT16:
            # Only tflite-micro has an int16 LSTM, so its fully connected rule serves every profile.
            options = FullyConnectedConfig(output=Quantization(GATE_SCALE), profile="tflite-micro")
            return fully_connected(spec.wrap(values), matrix, bias, config=options).values.astype(np.int32)
        sums = fully_connected(spec.wrap(values), matrix, bias)
        return sums if spec.dtype == dtypes.UINT8 else self.to_gates(sums, spec, field, rule)

    def to_gates(self, sums: jax.Array, spec: Spec, field: str, rule: Cell) -> jax.Array:
        gates, units = gates_of(self.weights), self.state.cell.shape[1]
        scales = np.repeat(
            [(_scale(getattr(gate, field)), self.gate_scale(name)) for name, gate in gates.items()], units, 0
        )
        rescaled = rule.rescale(scales[:, 0], _scale(spec), scales[:, 1])(sums)
        return rule.term(rescaled) if field == "recurrent" else saturate16(rescaled)

    def gate(self, name: str, total: jax.Array, cell: jax.Array, weights: LstmWeights, rule: Cell) -> jax.Array:
        specs, values = getattr(self.weights, name), getattr(weights, name)
        if values.peephole is not None:
            rescale = rule.rescale(_scale(self.state.cell), _scale(specs.peephole), self.gate_scale(name))
            term = rescale(values.peephole[None].astype(np.int32) * cell)
            total = saturate16(total + rule.term(term))
        if values.norm is not None:
            bias = np.int32(0) if values.bias is None else values.bias
            total = rule.normalize(total, values.norm, bias, _scale(specs.norm))
        return rule.activate(total, is_candidate=name == "cell")

    def result(self, steps: jax.Array, weights: LstmWeights, rule: Cell) -> jax.Array:
        """Store the hidden values, and project them if there is a projection."""
        hidden, state = _stored(steps, self.hidden), self.state.hidden
        if weights.projection is None:
            return hidden
        matrix = self.weights.projection
        sums = fully_connected(self.hidden.wrap(hidden), matrix.wrap(weights.projection), weights.projection_bias)
        projected = _stored(rule.rescale(_scale(matrix), _scale(self.hidden), _scale(state))(sums), state)
        return _clipped(projected, self.config.projection_clip, state)

    def run(self, x: jax.Array, weights: LstmWeights, state: LstmState, rule: Cell) -> tuple[jax.Array, LstmState]:
        names = list(gates_of(weights))

        def step(state: LstmState, from_input: jax.Array) -> tuple[LstmState, jax.Array]:
            sums = from_input + self.products(state.hidden, self.state.hidden, weights, "recurrent", rule)
            sums = self.to_gates(sums, self.x, "input", rule) if x.dtype == dtypes.UINT8 else saturate16(sums)
            parts = dict(zip(names, jnp.split(sums, len(names), 1), strict=True))
            cell = state.cell.astype(np.int32)
            gates = {name: self.gate(name, parts[name], cell, weights, rule) for name in names[:-1]}
            cell = rule.update(cell, gates["forget"], gates.get("input", 32767 - gates["forget"]), gates["cell"])
            cell = _clipped(cell, self.config.cell_clip, self.state.cell)
            hidden = self.result(
                rule.hidden(cell, self.gate("output", parts["output"], cell, weights, rule)), weights, rule
            )
            return LstmState(hidden, cell.astype(np.int16)), hidden

        return over_time(step, state, self.products(x, self.x, weights, "input", rule), self.config.time_major)


def _stored(steps: jax.Array, spec: Spec) -> jax.Array:
    return jnp.clip(steps + per_tensor("hidden", spec).zero_point, *dtypes.limits(spec.dtype)).astype(spec.dtype)


def _clipped(values: jax.Array, limit: float | None, spec: Spec) -> jax.Array:
    return clip_stored(values, limit, _scale(spec), spec.dtype)
