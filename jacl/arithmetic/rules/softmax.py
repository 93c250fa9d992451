"""Quantized softmax and log-softmax along the last axis, by each runtime's rule.

An exponential depends only on a value's distance below its row's maximum, so the host tabulates it. Each rule says
what a row's total adds up and in which order, and how a result follows from it. Results lack the output's zero point.
"""

import abc
import dataclasses
import enum
import functools
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from jacl.arithmetic.array_values import ArrayValue, load
from jacl.arithmetic.arrays import FloatType
from jacl.arithmetic.parameters import Parameter, Table
from jacl.arithmetic.steps import functions, gemmlowp, neon, segments
from jacl.arithmetic.steps.float32 import ordered_sum
from jacl.arithmetic.steps.logarithm import logarithm
from jacl.arithmetic.steps.multipliers import round_half_away, split_multiplier
from jacl.arithmetic.values import AWAY, EVEN, INT32_MAX, Value
from jacl.core.errors import require
from jacl.core.pytree import pytree, static
from jacl.core.quantization import Quantization
from jacl.core.sharding import reshape

_FRACTION_BITS = 26  # The exponential's argument is Q5.26.
_SUM_INTEGER_BITS = 12  # The sum of the exponentials is Q12.19.
LANES = 16
_DISTANCES = np.arange(256)


class Order(enum.Enum):
    """How a row's terms are added up.

    Integers take `ANY` order. Floats go `SEQUENTIAL`ly from the first to the last, or `IN_LANES`: down each of 16
    lanes, across the lanes at the distances `LANE_DISTANCES`, and then through the rest of the row in turn.
    """

    ANY = enum.auto()
    SEQUENTIAL = enum.auto()
    IN_LANES = enum.auto()


LANE_DISTANCES = (4, 8, 1, 2)

Normalizer = Partial
"""Takes a stored value's distance below the peak and its exponential, and gives its int32 result.

The arguments that it has already are all that depends on the row, so that a kernel can compute those for many rows.
"""


class Softmax(abc.ABC):
    """A rule for a whole row.

    Attributes:
        order: That of the sum.
        largest_term: A bound on an integer term, by which a back end may sum short rows in int32.
        exponentials: The entry for each distance below the row's peak.
    """

    order: ClassVar[Order]
    largest_term: ClassVar[int] = 0
    exponentials: Table

    def exponential(self, distance: Value, in_tail: bool = False) -> Value:
        """`in_tail` tells that the value comes after the row's last whole group of `LANES`."""
        return distance.look_up(self.exponentials)

    def term(self, exponential: Value) -> Value:
        """Return what the total adds for an exponential."""
        return exponential

    @abc.abstractmethod
    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        """Do the work that a row's results share. An integer total is int64."""


def apply_to_rows(rule: Softmax, rows: jax.Array) -> jax.Array:
    """Return a rule's int32 results along the last axis of an array."""
    loaded, peak = load(rule), ArrayValue.of(rows.max(-1, keepdims=True))
    distances = peak - ArrayValue.of(rows)
    whole = rows.shape[-1] - rows.shape[-1] % LANES if rule.order is Order.IN_LANES else rows.shape[-1]
    exponentials = loaded.exponential(ArrayValue(distances.array[..., :whole]))
    if rule.order is Order.IN_LANES:
        rest = loaded.exponential(ArrayValue(distances.array[..., whole:]), in_tail=True).array
        total = ArrayValue(_sum_in_lanes(exponentials.array, rest)[..., None])
        exponentials = ArrayValue(jnp.concatenate([exponentials.array, rest], -1))
    elif rule.order is Order.SEQUENTIAL:
        total = ArrayValue(ordered_sum(jnp.moveaxis(exponentials.array, -1, 0))[..., None])
    else:
        with jax.enable_x64(True):
            wide = np.int32 if rows.shape[-1] * rule.largest_term < 2**31 else np.int64
            total = ArrayValue(loaded.term(exponentials).array.sum(-1, wide, keepdims=True)).astype(np.int64)
    return loaded.normalizer(total, peak)(distances, exponentials).array


def _sum_in_lanes(body: jax.Array, rest: jax.Array) -> jax.Array:
    *leading, whole = body.shape
    lanes = ordered_sum(jnp.moveaxis(reshape(body, (*leading, whole // LANES, 4, 4)), -3, 0))
    quarters = (lanes[..., 0, :] + lanes[..., 1, :]) + (lanes[..., 2, :] + lanes[..., 3, :])
    start = (quarters[..., 0] + quarters[..., 1]) + (quarters[..., 2] + quarters[..., 3])
    return ordered_sum(jnp.moveaxis(rest, -1, 0), start)


@dataclasses.dataclass(frozen=True)
class Logits:
    """The input of a softmax, or with `logarithmic` of a log-softmax.

    Attributes:
        beta: The factor on its real values.
        output_scale: The scale of an 8-bit softmax's result, if that is not 1/256.
    """

    dtype: np.dtype
    scale: float
    beta: float
    logarithmic: bool
    output_scale: float | None = None

    @property
    def in_float32(self) -> tuple[np.float32, np.float32]:
        """The scale and `beta`, as the runtimes store them."""
        return np.float32(self.scale), np.float32(self.beta)


class _GemmlowpTotal(Softmax):
    """Sums gemmlowp's Q0.31 exponentials in Q12.19. From 4,096 up, where LiteRT's sum wraps, it stays just below."""

    order, largest_term = Order.ANY, 2 ** (31 - _SUM_INTEGER_BITS)

    def term(self, exponential: Value) -> Value:
        return ((exponential.view(np.uint32) + 2 ** (_SUM_INTEGER_BITS - 1)) >> _SUM_INTEGER_BITS).view(np.int32)

    def reciprocal(self, total: Value, result_bits: int) -> tuple[Value, Value]:
        """Return the multiplier and the right shift that give a quotient with `result_bits` fraction bits."""
        multiplier, shift = (part.astype(np.int32) for part in gemmlowp.reciprocal(total.minimum(INT32_MAX)))
        return multiplier, shift + (_SUM_INTEGER_BITS - result_bits)


@pytree
class GemmlowpSoftmax(_GemmlowpTotal):
    """A fixed-point exponential, and a reciprocal or a logarithm of the sum. `arguments` is None for softmax."""

    exponentials: Table
    arguments: Table | None

    @classmethod
    def of(cls, logits: Logits) -> Self:
        scale, beta = logits.in_float32
        step = float(beta) * float(scale)
        require(step > 2.0**-_FRACTION_BITS, "beta * scale", step, "the fixed-point softmax needs it above 2**-26")
        multiplier, shift = map(int, split_multiplier(min(step * 2**_FRACTION_BITS, 2**31 - 1)))
        near = (31 << _FRACTION_BITS) >> -shift >= _DISTANCES
        arguments = gemmlowp.multiply(-_DISTANCES * near << -shift, multiplier)
        exponentials = (gemmlowp.exp_of_negative(arguments, 31 - _FRACTION_BITS) * near).astype(np.int32)
        # Every argument below -16 gives the smallest logarithm.
        bounded = np.where(near, np.maximum(arguments, -(2**30)), -(2**30)).astype(np.int32)
        return cls(Table(exponentials), Table(bounded) if logits.logarithmic else None)

    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        if (arguments := self.arguments) is not None:
            return Partial(
                lambda offset, distance, _: (distance.look_up(arguments) - offset).rounding_shift(_FRACTION_BITS - 4),
                gemmlowp.logarithm(total.minimum(INT32_MAX)).astype(np.int32),
            )
        multiplier, shift = self.reciprocal(total, result_bits=8)
        # From a sum of 512 up, LiteRT aborts on its own shift. Every probability is then below half a step.
        return _quotient((shift > 31).select(0, multiplier), shift.minimum(31))


def _quotient(multiplier: Value, shift: Value, offset: int = 0) -> Normalizer:
    """Apply gemmlowp's two roundings to exponentials, for a shift from 2 to 31. Nothing is negative."""

    def normalize(multiplier: Value, addend: Value, shift: Value, _: Value, exponential: Value) -> Value:
        return (exponential.high_word_of_sum(multiplier, addend) >> shift) + offset

    return Partial(normalize, multiplier, 2**30 + (1 << (shift + 30).astype(np.int64)), shift - 1)


def _scaled(factor: Value) -> Normalizer:
    return Partial(lambda factor, _, exponential: (factor * exponential).to_integers(AWAY), factor)


@pytree
class WideGemmlowpSoftmax(_GemmlowpTotal):
    """gemmlowp's rule with 16 bits of the quotient. It fills int16, whatever the result's quantization."""

    exponentials: Table

    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        return _quotient(*self.reciprocal(total, result_bits=16), offset=-(2**15))


@pytree
class SegmentSoftmax(Softmax):
    """The int16 rule: an interpolated exponential over [-10, 0], and an interpolated reciprocal."""

    order, largest_term = Order.ANY, 2**15 - 1
    exponentials: Table
    reciprocals: Table

    @classmethod
    def of(cls, logits: Logits, precision: FloatType) -> Self:
        """`precision` is that in which the runtime computes its knots."""
        scale, beta = logits.scale, logits.beta
        real = np.float64(np.float32(scale) * np.float32(beta)) / (10 / 65535)
        require(0 < real < 2**14, "beta * scale", scale * beta, "the 16-bit softmax needs it between 0 and 2.5")
        arguments = gemmlowp.saturate(gemmlowp.scale_by(-np.arange(2**16), real) + 32767, 16)
        exponentials, reciprocals = _knots(precision is np.float64)
        return cls(Table(segments.interpolate(exponentials, arguments).astype(np.int16)), Table(reciprocals))

    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        headroom = total.astype(np.int32).leading_zeros()
        fraction = (((total.astype(np.int32) << (headroom - 1)) >> 13) + 1 >> 1) - 2**16
        reciprocal = fraction.minimum(2**16 - 1).look_up(self.reciprocals)
        return Partial(lambda factor, shift, _, term: ((term * factor >> shift) + 1) >> 1, reciprocal, 30 - headroom)


@functools.cache
def _knots(in_float64: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the exponential's knots, and `1 / (1 + x)` for each of 65,536 fractions."""
    precision = np.float64 if in_float64 else np.float32
    step = precision(1 / 65535), precision(2 / 65535), precision(10 / 65535)
    exponentials = segments.knots(np.exp if in_float64 else functions.exp, step[2], 32767, step[1])
    reciprocals = segments.knots(lambda x: 1 / (1 + x), step[0], -32768, step[1])
    return exponentials, segments.interpolate(reciprocals, np.arange(-32768, 32768)).astype(np.int16)


@pytree
class OrderedSoftmax(Softmax):
    """LiteRT's default kernels: float32 exponentials, summed in order."""

    order = Order.SEQUENTIAL
    exponentials: Table

    @classmethod
    def of(cls, logits: Logits) -> Self:
        scale, beta = logits.in_float32
        require(beta > 0, "beta", beta, "a quantized softmax needs it positive")
        return cls(Table(_without_denormals(functions.exp(-scale * beta * _DISTANCES.astype(np.float32)))))

    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        return _scaled(256 / total)


@pytree
class OrderedLogSoftmax(Softmax):
    """LiteRT's default kernels: `16 * scale * x - 16 * (scale * peak + log(sum))`, of the stored values, in float32.

    Attributes:
        fused: Whether each product and the sum that it joins round once, as on Arm.
    """

    order = Order.SEQUENTIAL
    exponentials: Table
    scale: Parameter
    fused: bool = static()

    @classmethod
    def of(cls, logits: Logits, fused: bool = False) -> Self:
        scale, beta = logits.in_float32
        return cls(OrderedSoftmax.of(logits).exponentials, np.asarray(scale * beta), fused)

    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        offset = -peak.astype(np.float32).multiply_add(self.scale, logarithm(total), self.fused)

        def normalize(peak: Value, offset: Value, distance: Value, _: Value) -> Value:
            logit = (peak - distance).astype(np.float32).multiply_add(self.scale, offset, self.fused)
            return (logit * 16).to_integers(EVEN)

        return Partial(normalize, peak, offset)


@pytree
class ScaledOrderedSoftmax(Softmax):
    """`OrderedSoftmax` for a result whose scale is not 1/256."""

    order = Order.SEQUENTIAL
    exponentials: Table
    output_scale: Parameter

    @classmethod
    def of(cls, logits: Logits) -> Self:
        return cls(OrderedSoftmax.of(logits).exponentials, np.asarray(logits.output_scale, np.float32))

    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        return _scaled(1 / (total * self.output_scale))


@pytree
class Uint16Softmax(Softmax):
    """LiteRT's default kernel on Arm: 16-bit exponentials, rescaled by the float32 reciprocal of their sum."""

    order, largest_term = Order.ANY, 2**16 - 1
    exponentials: Table
    output_scale: float = static()

    @classmethod
    def of(cls, logits: Logits) -> Self:
        exponentials = OrderedSoftmax.of(logits).exponentials.entries * np.float32(65535)
        output_scale = logits.output_scale or 1 / 256
        require(output_scale >= 2**-15, "the output's scale", output_scale, "this softmax needs 2**-15 or more")
        return cls(Table(round_half_away(exponentials).astype(np.int32)), output_scale)

    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        """LiteRT's int32 sum may wrap in rows of more than 32,768 values. This one does not."""
        bits = (1 / (total.astype(np.float32) * self.output_scale)).view(np.int32)
        multiplier, shift = (bits & 0x7FFFFF | 0x800000) << 7, (126 - (bits >> 23)).minimum(31)
        return Partial(
            lambda factor, shift, _, term: term.high_multiply(factor).rounding_shift(shift), multiplier, shift
        )


@pytree
class LaneSoftmax(Softmax):
    """ACL's rule: 16 lanes sum a polynomial exponential, and the C library's takes the rest of a row.

    Only a log-softmax has an `argument_step`.
    """

    order = Order.IN_LANES
    exponentials: Table
    tail_exponentials: Table
    argument_step: Parameter | None

    @classmethod
    def of(cls, logits: Logits) -> Self:
        scale, beta = logits.in_float32
        require(beta > 0, "beta", beta, "a quantized softmax needs it positive")
        arguments = -beta * scale * _DISTANCES.astype(np.float32)
        tables = Table(neon.exp(arguments)), Table(_without_denormals(functions.exp(arguments)))
        return cls(*tables, np.asarray(-beta * scale) if logits.logarithmic else None)

    def exponential(self, distance: Value, in_tail: bool = False) -> Value:
        return distance.look_up(self.tail_exponentials if in_tail else self.exponentials)

    def normalizer(self, total: Value, peak: Value) -> Normalizer:
        if self.argument_step is None:
            return Partial(lambda factor, _, exponential: (factor * exponential).nearest_small_integer(), 256 / total)

        def normalize(offset: Value, distance: Value, _: Value) -> Value:
            return ((distance.astype(np.float32) * self.argument_step - offset) * 16).to_integers(EVEN)

        return Partial(normalize, logarithm(total))


def widened(rule: Softmax, logits: Logits, output: Quantization) -> tuple[Softmax, int]:
    """Return the counterpart of a runtime's 8-bit rule for an int16 result, and the zero point to add to that."""
    if isinstance(rule, GemmlowpSoftmax):
        return WideGemmlowpSoftmax(rule.exponentials), 0
    return ScaledOrderedSoftmax.of(dataclasses.replace(logits, output_scale=output.scale)), output.zero_point


def _without_denormals(values: np.ndarray) -> np.ndarray:
    """Flush denormal numbers to zero. Devices differ on them, and they vanish beside a row's largest term, 1."""
    return np.where(values < np.finfo(np.float32).tiny, np.float32(0), values)
