"""Replaces an 8-bit sum that rounds many times by two products and a shift, where that changes no byte.

There are only 65,536 pairs of operands, and all are compared.
"""

import dataclasses
import itertools

import numpy as np

from jacl.arithmetic.arrays import as_int32
from jacl.arithmetic.host_values import evaluate_on_host
from jacl.arithmetic.rules.batch_norm import AddMulAdd
from jacl.arithmetic.rules.binary import FixedPointSum, Operands, ShiftedSum
from jacl.arithmetic.rules.output_stage import Clamped, Stored
from jacl.core import dtypes

_REACH = 3  # How far from the nearest integers the multipliers are sought.


def with_linear_sum(stored: Clamped, operands: Operands) -> Clamped:
    """Return a rule that gives the same results, and is cheaper if it can be."""
    rule = stored.rule
    is_sum = (isinstance(rule, AddMulAdd) and rule.scale is None) or (
        isinstance(rule, ShiftedSum) and rule.operation != "squared_difference"
    )
    if not is_sum or stored.dtype not in dtypes.BYTES:
        return stored
    a_scale, b_scale, output_scale = map(float, operands.scales)
    reals = a_scale / output_scale, operands.factor * b_scale / output_scale
    return dataclasses.replace(stored, rule=_as_linear(stored, reals) or rule)


def _as_linear(rule: Stored, reals: tuple[float, float]) -> FixedPointSum | None:
    """Return a sum that equals `rule` once it is clamped, if one is found near these real multipliers."""
    low, high = dtypes.limits(rule.dtype)
    a, b = (values.ravel() for values in np.mgrid[low : high + 1, low : high + 1])
    stored = a.astype(rule.dtype), b.astype(rule.dtype)
    results = evaluate_on_host(rule, *stored).astype(np.int64)
    least, most = (limit if bound is None else int(bound) for bound, limit in ((rule.low, low), (rule.high, high)))
    shift = 31 - int(2 * 255 * (abs(reals[0]) + abs(reals[1])) + 256).bit_length()
    nearest = [round(real * 2**shift) for real in reals]
    if shift < 16:
        return None
    # The bias must be at least each of the first, and less than each of the second.
    floors = np.where(results > least, (results << shift) - a * nearest[0] - b * nearest[1], -(2**40))
    ceilings = np.where(results < most, (results + 1 << shift) - a * nearest[0] - b * nearest[1], 2**40)
    above, below = floors > floors.max() - 2**12, ceilings < ceilings.min() + 2**12  # No other pair can decide.
    for first, second in itertools.product(range(-_REACH, _REACH + 1), repeat=2):
        bias = (floors[above] - first * a[above] - second * b[above]).max()
        if abs(bias) < 2**31 and bias < (ceilings[below] - first * a[below] - second * b[below]).min():
            multipliers = as_int32(nearest[0] + first), as_int32(nearest[1] + second)
            found = FixedPointSum(*multipliers, as_int32(bias), as_int32(shift), as_int32(0), None, None)
            return found if np.array_equal(evaluate_on_host(found, *stored).clip(least, most), results) else None
    return None
