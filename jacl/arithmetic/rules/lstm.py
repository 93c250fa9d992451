"""The integer LSTM cell, by each runtime's rule. Gates are int16 in Q3.12, and their activations in Q0.15."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Self, TypeVar

import jax
import numpy as np
from jax.typing import ArrayLike

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.arrays import FloatType, Reals
from jacl.arithmetic.parameters import Table
from jacl.arithmetic.rules.norms import layer_norm
from jacl.arithmetic.rules.rescale import Float32Rounding, Rescale, Unscaled, double_rounding_by
from jacl.arithmetic.steps import gemmlowp, neon, segments
from jacl.arithmetic.steps.multipliers import product_multiplier, require_multiplier_in_range
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static

GATE_SCALE = 2.0**-12
_Values = TypeVar("_Values", Value, jax.Array)


def saturate16(values: _Values) -> _Values:
    return values.clip(-(2**15), 2**15 - 1)


def clip_stored(values: Value, limit: float | None, scale: float, dtype: np.dtype) -> Value:
    """Clip to a real `limit` as the runtimes do: they truncate it, and apply it whatever the zero point."""
    steps = int(min(float(np.float32(limit or 0) / np.float32(scale)), dtypes.limits(dtype)[1]))
    return values.clip(-steps, steps) if steps else values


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
def _table(activation: _Activation, exponent: int, is_tanh: bool) -> Table:
    entries = gemmlowp.saturate(activation(np.arange(-(2**15), 2**15), exponent, is_tanh), 16)
    return Table.of_stored_values(entries.astype(np.int16), dtypes.INT16)


def _tables(activation: _Activation, cell: CellFormat) -> tuple[Table, Table, Table]:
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

    logistic: Table
    tanh: Table
    cell_tanh: Table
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

    def rescale(self, first_scale: Reals, second_scale: Reals, output_scale: Reals) -> Rescale:
        """Return the rule that rescales a product of two arrays, such as a gate's weights and the input."""
        return double_rounding_by(product_multiplier(self.precision, first_scale, second_scale, output_scale))

    def normalize(self, gate: jax.Array, weights: jax.Array, bias: ArrayLike, scale: float) -> jax.Array:
        """Apply a layer norm whose `weights` have this `scale`, and return the gate in Q3.12."""
        smallest_variance = max(1, int(np.float32(10000) * np.float32(scale)))
        normalized = layer_norm(gate, weights, bias, smallest_variance, ties_up=self.norm_ties_up)
        return saturate16(evaluate(double_rounding_by(scale / GATE_SCALE), normalized))

    def update(self, cell: Value, *gates: Value) -> Value:
        """Return the next cell state, from the input gate if there is one, the forget gate and the candidate."""
        forget = gates[-2].look_up(self.logistic)
        admit = gates[0].look_up(self.logistic) if len(gates) == 3 else 32767 - forget
        written = saturate16(self.write(admit * gates[-1].look_up(self.tanh)))
        return saturate16(self.join(self.keep(forget * cell) + (written << self.finer_bits)))

    def hidden(self, cell: Value, output_gate: Value) -> Value:
        """Return the hidden values without their zero point."""
        return self.emit(output_gate.look_up(self.logistic) * cell.look_up(self.cell_tanh))


@pytree
class AddProduct:
    """Adds a product to a gate: the recurrent one, or a peephole's. With `saturates`, it is first cut to int16."""

    rescale: Rescale
    saturates: bool = static()

    def __call__(self, product: Value, gate: Value) -> Value:
        term = self.rescale(product)
        return saturate16(gate + (saturate16(term) if self.saturates else term))


@pytree
class RescaleTogether:
    """The uint8 cell adds a gate's two products, and rescales their sum."""

    rescale: Rescale

    def __call__(self, product: Value, other: Value) -> Value:
        return saturate16(self.rescale(product + other))
