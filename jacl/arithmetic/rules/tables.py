"""Look-up tables for quantized functions of one value. The host applies a formula to every stored value once.

A formula takes those values less their zero point, as int64, and gives results that lack the output's zero point.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Self

import numpy as np

from jacl.arithmetic.rules.output_stage import stored_range
from jacl.arithmetic.steps import gemmlowp, neon, segments
from jacl.arithmetic.steps.functions import Function
from jacl.arithmetic.steps.math_library import ARM_LIBRARY, C_LIBRARY, CORRECTLY_ROUNDED, MathLibrary
from jacl.arithmetic.steps.multipliers import (
    power_of_two_exponent,
    product_multiplier,
    round_half_away,
    split_multiplier,
)
from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, per_tensor


@dataclasses.dataclass(frozen=True)
class Tabulation:
    """A function of stored values of `dtype`, which move from the quantization `source` to `target`.

    `library` has the functions that LiteRT, tflite-micro and XNNPACK call.
    """

    function: Function
    dtype: np.dtype
    source: Quantization
    target: Quantization
    library: MathLibrary = C_LIBRARY

    @classmethod
    def of(cls, function: Function, x: Spec, output: Spec) -> Self:
        return cls(function, x.dtype, per_tensor("x", x), per_tensor("output", output))

    @property
    def has_natural_output(self) -> bool:
        return self.target == natural_output(self.function, self.dtype)

    @property
    def q12_shift(self) -> int | None:
        """The left shift that brings int16 values to Q3.12, if the runtimes' logistic function or tanh accepts it."""
        exponent = power_of_two_exponent(self.source.scale)
        accepted = (0, 1) if self.function.name == "tanh" else (0,)
        return exponent + 12 if exponent is not None and exponent + 12 in accepted else None

    @property
    def scales(self) -> tuple[np.float32, np.float32]:
        return np.float32(self.source.scale), np.float32(self.target.scale)

    def real_values(self, steps: np.ndarray) -> np.ndarray:
        return steps.astype(np.float32) * self.scales[0]


def natural_output(function: Function, dtype: np.dtype) -> Quantization | None:
    """Return the quantization that fills a dtype with the logistic function's or tanh's range, as runtimes ask."""
    if function not in (Function("logistic"), Function("tanh")):
        return None
    if dtype == dtypes.INT16:
        return Quantization(2**-15)
    low = dtypes.limits(dtype)[0]
    return Quantization(2**-8, low) if function.name == "logistic" else Quantization(2**-7, low + 128)


Formula = Callable[[np.ndarray, Tabulation], np.ndarray]


@dataclasses.dataclass(frozen=True)
class ByPosition:
    """A kernel whose SIMD loop has one formula for each sample's whole groups of `lanes`, and another for the rest."""

    vector: Formula
    scalar: Formula
    lanes: int

    def __call__(self, steps: np.ndarray, job: Tabulation) -> np.ndarray:
        return self.vector(steps, job)


@dataclasses.dataclass(frozen=True)
class OnArm:
    """A formula with correctly rounded functions in place of the host's, and with fused multiply-adds inside them."""

    formula: Formula

    def __call__(self, steps: np.ndarray, job: Tabulation) -> np.ndarray:
        return self.formula(steps, dataclasses.replace(job, library=ARM_LIBRARY))


@functools.lru_cache(maxsize=256)
def tabulate(formula: Formula, job: Tabulation) -> np.ndarray:
    """Return the stored result for each stored input value, from the smallest up."""
    low, high = dtypes.limits(job.dtype)
    with np.errstate(all="ignore"):
        steps = formula(np.arange(low, high + 1) - job.source.zero_point, job)
    if job.function.name == "clamp":
        low, high = map(int, stored_range(Spec((), job.dtype, job.target), (job.function.alpha, job.function.beta)))
    return np.clip(np.nan_to_num(steps) + job.target.zero_point, low, high).astype(job.dtype)


def float32_times_reciprocal(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply the function in float32, multiply by the reciprocal of the output's scale. Ties go away from zero.

    The logarithm of a negative value saturates, like that of zero.
    """
    results = round_half_away(job.function.on_host(job.real_values(steps), job.library) * (1 / job.scales[1]))
    return np.where(steps > 0, results, -np.inf) if job.function.name == "log" else results


def elu_by_expm1(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Do as `float32_times_reciprocal` does for ELU, with `expm1(x)` in place of `exp(x) - 1`."""
    x = job.real_values(steps)
    return round_half_away(
        np.where(x < 0, np.float32(job.function.alpha) * job.library.expm1(x), x) * (1 / job.scales[1])
    )


def float32_over_scale(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply the function in float32, divide by the output's scale. Ties go away from zero."""
    return round_half_away(job.function.on_host(job.real_values(steps), CORRECTLY_ROUNDED) / job.scales[1])


def float32_biased(steps: np.ndarray, job: Tabulation, fused: bool = False) -> np.ndarray:
    """Round `f(x) * (1 / scale) + zero_point` in float32, with ties to even. `f` is rounded only once.

    With `fused` the product and the sum are one multiply-add, as compilers for Arm arrange.
    """
    results = job.function.rounded_once(job.real_values(steps), job.library)
    reciprocal, zero_point = 1 / job.scales[1], np.float32(job.target.zero_point)
    stored = neon.multiply_add(results, reciprocal, zero_point) if fused else results * reciprocal + zero_point
    return np.rint(stored) - zero_point


def neon_polynomials(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply the function in float32, with ACL's polynomial logistic function and tanh. Ties go to even."""
    x, function = job.real_values(steps), job.function
    if function.name == "tanh":
        results = np.float32(function.alpha) * neon.tanh(x * np.float32(function.beta))
    else:
        results = neon.logistic(x) if function.name == "logistic" else function.on_host(x, CORRECTLY_ROUNDED)
    return np.rint(results * (1 / job.scales[1]))


def float32_truncated(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply the function in float32, divide by the output's scale, and truncate."""
    return np.trunc(job.function.on_host(job.real_values(steps), job.library) / job.scales[1])


def piecewise_linear(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply a clamp, abs or leaky ReLU, each of whose slopes is a multiplier of gemmlowp's rule."""

    def scaled(values: np.ndarray, slope: float) -> np.ndarray:
        real = product_multiplier(np.float64, job.scales[0], np.float32(slope), job.scales[1])
        require(abs(real) < 2**14, "output", job.target, "the ratio of scales must be below 2**14")
        return gemmlowp.scale_by(values, real)

    upper = scaled(abs(steps) if job.function.name == "abs" else steps, 1)
    return (
        np.where(steps >= 0, upper, scaled(steps, job.function.alpha)) if job.function.name == "leaky_relu" else upper
    )


def leaky_relu_slopes(job: Tabulation) -> tuple[np.float32, np.float32]:
    """Return the real multipliers of a leaky ReLU's positive and negative values."""
    upper = job.scales[0] / job.scales[1]
    return upper, upper * np.float32(job.function.alpha)


def leaky_relu_in_q8(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply a leaky ReLU whose slopes have 8 fraction bits, with ties rounded up."""
    upper, lower = leaky_relu_slopes(job)
    return (steps * np.rint(256 * np.where(steps > 0, upper, lower)).astype(np.int64) + 128) >> 8


def hard_swish_in_16_bits(steps: np.ndarray, job: Tabulation, in_neon: bool = False) -> np.ndarray:
    """Apply LiteRT's hard swish, which multiplies `x` by its gate `relu6(x + 3) / 6` in 16-bit fixed point.

    Its NEON loop floors the product instead of truncating it, and rounds the ties of its shifts up.
    """
    halve = _halve_with_ties_up if in_neon else gemmlowp.halve

    def multiplier(real: np.float32) -> tuple[int, int]:
        wide, shift = map(int, split_multiplier(real))
        return min((wide + 2**15) >> 16, 2**15 - 1), shift

    fine, scale = steps << 7, job.scales[0] / 128
    (to_output, shift), (to_gate, gate_shift) = multiplier(scale / job.scales[1]), multiplier(scale / (3 / 32768))
    require(shift >= 0, "output", job.target, "hard_swish needs a scale of at least 1/128 of the input's")
    gate = gemmlowp.multiply(gemmlowp.saturate(fine << min(max(-gate_shift - 1, 0), 16), 16), to_gate, 16)
    gate = gemmlowp.saturate(gate << 1, 16) if gate_shift < 0 else halve(gate, gate_shift)
    product = ((gate + 2**15) >> 1) * gemmlowp.multiply(fine, to_output, 16)
    return halve(product >> 15 if in_neon else np.sign(product) * (abs(product) >> 15), shift)


def _halve_with_ties_up(values: np.ndarray, times: int) -> np.ndarray:
    return (values + ((1 << times) >> 1)) >> times


def gemmlowp_in_32_bits(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply gemmlowp's 32-bit logistic function or tanh to 8-bit values."""
    multiplier, shift = map(int, split_multiplier(job.source.scale * 2.0**27))
    radius = int(15 * 2.0 ** (27 + shift))
    argument = gemmlowp.shift_and_multiply(np.clip(steps, -radius, radius), multiplier, shift)
    if job.function.name == "tanh":
        results = gemmlowp.halve(gemmlowp.tanh(argument, 4, 32), 24)
    else:
        results = gemmlowp.halve(gemmlowp.logistic(argument, 4, 32), 23)
    return np.select([steps <= -radius, steps >= radius], [-256, 256], results)


def gemmlowp_in_16_bits(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply gemmlowp's 16-bit logistic function or tanh. The job must have a `q12_shift`."""
    assert job.q12_shift is not None
    function = gemmlowp.tanh if job.function.name == "tanh" else gemmlowp.logistic
    return function(gemmlowp.saturate(steps << job.q12_shift, 16), 3, 16)


def interpolated_sigmoid(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Interpolate the int16 logistic function or tanh in LiteRT's table of 256 knots."""
    if job.q12_shift is not None:
        argument = steps * (3 << job.q12_shift)
    else:
        multiplier, shift = job.source.scale * 3 * 4096, 0
        while multiplier <= 32767 / 2 and shift <= 30:
            multiplier, shift = 2 * multiplier, shift + 1
        argument = (steps * int(min(multiplier, 2**31)) + ((1 << shift) >> 1)) >> shift
    return segments.tanh(argument) if job.function.name == "tanh" else segments.logistic(argument)


def rsqrt_by_newton(steps: np.ndarray, job: Tabulation) -> np.ndarray:
    """Apply gemmlowp's inverse square root. Zero saturates, and negative values give real zero."""
    multiplier, shift = gemmlowp.inverse_square_root(np.maximum(steps, 1))
    fine = gemmlowp.shift_and_multiply(np.ones_like(steps), multiplier, shift - 20)
    multiplier, shift = split_multiplier(1 / (job.source.scale**0.5 * job.target.scale))
    results = gemmlowp.shift_and_multiply(fine, multiplier, shift + 20)
    return np.select([steps == 0, steps < 0], [2**16, 0], results)


def interpolated_segments(steps: np.ndarray, job: Tabulation, fused: bool = False) -> np.ndarray:
    """Interpolate an int16 function between 513 knots. Outside their domain, rsqrt and log saturate."""
    input_scale, output_scale = job.scales
    beyond_domain = {"rsqrt": 32767, "log": -32768}.get(job.function.name)

    def function(x: np.ndarray) -> np.ndarray:
        results = job.function.on_host(x, job.library)
        return results if beyond_domain is None else np.where(x > 0, results, beyond_domain * output_scale)

    return segments.interpolate(segments.knots(function, input_scale, 0, output_scale, fused), steps)
