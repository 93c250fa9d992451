"""The integer LSTM cell, by each runtime's rule. Gates are int16 in Q3.12, and their activations in Q0.15."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jacl.arithmetic.array_values import ArrayValue, evaluate
from jacl.arithmetic.arrays import FloatType, Reals
from jacl.arithmetic.parameters import Parameter, Table
from jacl.arithmetic.rules.norms import layer_norm
from jacl.arithmetic.rules.rescale import Float32Rounding, Rescale, Unscaled, double_rounding_by
from jacl.arithmetic.steps import gemmlowp, neon, segments
from jacl.arithmetic.steps.multipliers import product_multiplier, require_multiplier_in_range
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static

GATE_SCALE = 2.0**-12


def saturate16(values: jax.Array) -> jax.Array:
    return jnp.clip(values, -(2**15), 2**15 - 1)


def clip_stored(values: jax.Array, limit: float | None, scale: float, dtype: np.dtype) -> jax.Array:
    """Clip to a real `limit` as the runtimes do: they truncate it, and apply it whatever the zero point."""
    steps = int(min(float(np.float32(limit or 0) / np.float32(scale)), dtypes.limits(dtype)[1]))
    return jnp.clip(values, -steps, steps) if steps else values


@dataclasses.dataclass(frozen=True)
class CellFormat:
    """What the rule of an integer LSTM depends on.

    Attributes:
        dtype: That of the input and the hidden state.
        cell_exponent: The cell state has scale `2**cell_exponent`.
        cell_scale: That scale as it is given, which may be slightly off the power of two.
        hidden_scale: The scale of the hidden values, before any projection.
        is_plain: Whether the layer has no peephole, layer norm, projection or coupled input gate.
    """

    dtype: np.dtype
    cell_exponent: int
    cell_scale: float
    hidden_scale: float
    is_plain: bool

    @property
    def write_bits(self) -> int:
        """The right shift that brings a product of two Q0.15 values to the cell's scale."""
        return 30 + self.cell_exponent

    @property
    def emit_multiplier(self) -> float:
        """The real multiplier that brings a product of two Q0.15 values to the hidden scale."""
        return 2.0**-30 / self.hidden_scale


# Each takes int16 values of scale `2**exponent`, and returns their tanh or logistic function in Q0.15.
_Activation = Callable[[np.ndarray, int, bool], np.ndarray]


def _by_gemmlowp(values: np.ndarray, exponent: int, is_tanh: bool) -> np.ndarray:
    return (gemmlowp.tanh if is_tanh else gemmlowp.logistic)(values, 15 + exponent, 16)


def _by_sigmoid_table(values: np.ndarray, exponent: int, is_tanh: bool) -> np.ndarray:
    left, right = max(exponent + 12, 0), max(-exponent - 12, 0)
    return (segments.tanh if is_tanh else segments.logistic)(((3 * values << left) + (1 << right >> 1)) >> right)


def _by_neon(values: np.ndarray, exponent: int, is_tanh: bool) -> np.ndarray:
    real = values.astype(np.float32) * np.float32(2.0**exponent)
    return np.rint((neon.tanh if is_tanh else neon.logistic)(real) * 2**15)


@functools.cache
def _table(activation: _Activation, exponent: int, is_tanh: bool) -> np.ndarray:
    return gemmlowp.saturate(activation(np.arange(-(2**15), 2**15), exponent, is_tanh), 16).astype(np.int16)


def _tables(activation: _Activation, cell: CellFormat) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tables of the gates' logistic function, of the candidate's tanh and of the cell's tanh."""
    return _table(activation, -12, False), _table(activation, -12, True), _table(activation, cell.cell_exponent, True)


@pytree
class RoundingShift:
    """A right shift, with ties away from zero."""

    bits: int = static()

    def __call__(self, accumulators: Value) -> Value:
        return accumulators.rounding_shift(self.bits)


@pytree
class ChainedRescale:
    """Two rescales, with a saturation to int16 between them."""

    first: Rescale
    second: Rescale

    def __call__(self, accumulators: Value) -> Value:
        return self.second(self.first(accumulators).clip(*dtypes.limits(dtypes.INT16)))


@pytree
class Cell:
    """`cell = forget * cell + input * candidate`, and `hidden = output * tanh(cell)`.

    Attributes:
        logistic: The gates' logistic function, as a table of all int16 values.
        tanh: The candidate's tanh, likewise.
        cell_tanh: The cell's tanh, likewise.
        keep: Rescales `forget * cell`.
        write: Rescales `input * candidate`.
        join: Rescales the sum of those two, whose scale is `finer_bits` bits finer than the cell's.
        emit: Rescales `output * tanh(cell)`.
        precision: That in which the multipliers of the gates' products are computed.
        saturates_terms: Whether the recurrent and the peephole term saturate to int16 before they join a gate's sum.
        norm_ties_up: Whether a layer norm rounds ties up, and not away from zero.
    """

    logistic: Parameter
    tanh: Parameter
    cell_tanh: Parameter
    keep: Rescale
    write: Rescale
    join: Rescale
    emit: Rescale
    finer_bits: int = static(default=0)
    precision: FloatType = static(default=np.float32)
    saturates_terms: bool = static(default=True)
    norm_ties_up: bool = static(default=False)

    @classmethod
    def with_gemmlowp(cls, cell: CellFormat) -> Self:
        """Return LiteRT's int8 cell: gemmlowp's activations, and rounding shifts."""
        keep, write = RoundingShift(15), RoundingShift(cell.write_bits)
        emit = double_rounding_by(np.float32(cell.emit_multiplier))
        return cls(*_tables(_by_gemmlowp, cell), keep, write, Unscaled(), emit, saturates_terms=False)

    @classmethod
    def with_sigmoid_table(cls, cell: CellFormat) -> Self:
        """Return tflite-micro's cell: interpolated activations, and gemmlowp's rule for every product."""
        keep, write, emit = map(double_rounding_by, (2.0**-15, 2.0**-30 / cell.cell_scale, cell.emit_multiplier))
        return cls(*_tables(_by_sigmoid_table, cell), keep, write, Unscaled(), emit, precision=np.float64)

    @classmethod
    def with_neon(cls, cell: CellFormat) -> Self:
        """Return ACL's int8 cell: polynomial activations, and float32 products."""
        bits = cell.write_bits
        keep, write, join = map(Float32Rounding.of, (2.0**cell.cell_exponent, 2.0**-bits, 2.0 ** (15 - bits)))
        emit = double_rounding_by(np.float32(cell.emit_multiplier))
        return cls(*_tables(_by_neon, cell), keep, write, join, emit, finer_bits=bits - 15, norm_ties_up=True)

    @classmethod
    def for_uint8(cls, cell: CellFormat) -> Self:
        """Return ACL's older cell, LSTMLayerQuantized. No other runtime has one for uint8."""
        require_multiplier_in_range(cell.emit_multiplier)
        write, to_q15 = Float32Rounding.of(2.0**-cell.write_bits), Float32Rounding.of(2.0**-15)
        emit = ChainedRescale(to_q15, Float32Rounding.of(2.0**-15 / cell.hidden_scale))
        return cls(*_tables(_by_neon, cell), to_q15, write, Unscaled(), emit)

    def rescale(self, first_scale: Reals, second_scale: Reals, output_scale: Reals) -> Callable[..., jax.Array]:
        """Return the function that rescales a product of two arrays, such as a gate's weights and the input."""
        real = product_multiplier(self.precision, first_scale, second_scale, output_scale)
        return functools.partial(evaluate, double_rounding_by(real))

    def term(self, values: jax.Array) -> jax.Array:
        """Return a recurrent or peephole term as it joins a gate's sum."""
        return saturate16(values) if self.saturates_terms else values

    def normalize(self, gate: jax.Array, weights: jax.Array, bias: ArrayLike, scale: float) -> jax.Array:
        """Apply a layer norm whose `weights` have this `scale`, and return the gate in Q3.12."""
        smallest_variance = max(1, int(np.float32(10000) * np.float32(scale)))
        normalized = layer_norm(gate, weights, bias, smallest_variance, ties_up=self.norm_ties_up)
        return saturate16(evaluate(double_rounding_by(scale / GATE_SCALE), normalized))

    def activate(self, gate: jax.Array, is_candidate: bool) -> jax.Array:
        """Return the logistic function of a gate, or the tanh of the candidate."""
        return _look_up(gate, self.tanh if is_candidate else self.logistic)

    def update(self, cell: jax.Array, forget: jax.Array, admit: jax.Array, candidate: jax.Array) -> jax.Array:
        """Return the next cell state. `admit` is the input gate."""
        written = saturate16(evaluate(self.write, admit * candidate))
        return saturate16(evaluate(self.join, evaluate(self.keep, forget * cell) + (written << self.finer_bits)))

    def hidden(self, cell: jax.Array, output: jax.Array) -> jax.Array:
        """Return the hidden values without their zero point. `output` is the output gate."""
        return evaluate(self.emit, output * _look_up(cell, self.cell_tanh))


def _look_up(values: jax.Array, entries: Parameter) -> jax.Array:
    return ArrayValue.of(values.astype(np.int16)).look_up(Table.of_stored_values(entries, dtypes.INT16)).array
