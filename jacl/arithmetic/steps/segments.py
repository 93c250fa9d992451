"""LiteRT's 16-bit functions, which interpolate between knots. They run in NumPy, to fill tables."""

from collections.abc import Callable

import numpy as np

from jacl.arithmetic.steps.multipliers import round_half_away
from jacl.arithmetic.steps.neon import multiply_add


def knots(
    function: Callable[[np.ndarray], np.ndarray],
    scale: np.floating,
    zero_point: int,
    output_scale: np.floating,
    fused: bool = False,
) -> np.ndarray:
    """Sample `function` at 513 points across int16, in the precision of the scales.

    Each knot moves by half of the error at the middle of its segment. With `fused`, float32 products and sums are
    rounded together, as compilers for Arm arrange.
    """
    first, last = scale * (-32768 - zero_point), scale * (32767 - zero_point)
    step = (last - first) / 512
    counts = np.arange(513).astype(step.dtype)
    points = multiply_add(counts, step, first) if fused else first + counts * step
    to_stored = 65536 / (output_scale * 32767 - output_scale * -32768)
    values, middles = function(points), function(points[:-1] + step / 2) * to_stored
    samples = round_half_away(values[:-1] * to_stored)
    ends = multiply_add(values[1:], to_stored, samples) if fused else values[1:] * to_stored + samples
    errors = round_half_away(ends / 2) - round_half_away(middles)
    shifted = np.where(np.isfinite(errors), samples - round_half_away(errors / 2), samples)
    end = round_half_away(function(np.array([last])) * to_stored)
    return np.clip(np.nan_to_num(np.concatenate([shifted, end])), -32768, 32767).astype(np.int64)


def interpolate(samples: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate between 513 knots, at int16 `values`. Slopes and results wrap in int16."""
    index = 256 + (values >> 7)
    slopes = (samples[index + 1] - samples[index]).astype(np.int16)
    return (samples[index] + ((slopes * (values & 127) + 64) >> 7)).astype(np.int16).astype(np.int64)


def segments_of(entries: np.ndarray) -> np.ndarray | None:
    """Return the 512 knots and the 512 slopes from which `interpolate` gives a table of int16 entries, if any do."""
    rows = entries.reshape(512, 128)
    rises = rows - rows[:, :1]
    slopes = (np.rint(rises[:, -1] * (128 / 127)) + np.array([[0], [1], [-1]])).clip(-32768, 32767).astype(np.int32)
    fits = np.all((slopes[..., None] * np.arange(128) + 64) >> 7 == rises, -1)
    return np.array([rows[:, 0], np.choose(fits.argmax(0), slopes)], np.int16) if fits.any(0).all() else None


def _sigmoid(argument: np.ndarray, fraction_bits: int, beyond: int) -> np.ndarray:
    """Interpolate the logistic function of `abs(argument)` between 256 knots, which are 1/24 apart."""

    def exact(steps: np.ndarray) -> np.ndarray:
        return 65536 / (1 + np.exp(-steps / 24))

    steps = np.arange(256)
    sag = exact(steps + 0.5) - (exact(steps) + exact(steps + 1)) / 2
    samples = np.append(np.rint(exact(steps) + sag / 2)[:-1], 65535).astype(np.int64)
    index, fraction = np.divmod(abs(argument), 2**fraction_bits)
    inside = np.minimum(index, 254)
    results = (samples[inside] << fraction_bits) + fraction * (samples[inside + 1] - samples[inside])
    return np.where(index >= 255, beyond, results)


def logistic(argument: np.ndarray) -> np.ndarray:
    """Return the logistic function in Q0.15, for an argument in steps of `2**-12 / 3`."""
    upper = _sigmoid(argument, 9, 0x7FFF << 10)
    return np.where(argument >= 0, upper + 2**9, 2**25 - upper + 2**9 - 1) >> 10


def tanh(argument: np.ndarray) -> np.ndarray:
    """Return tanh in Q0.15, for an argument in steps of `2**-12 / 3`."""
    upper = _sigmoid(argument, 8, 0xFFFF << 8) - 2**23
    return np.where(argument >= 0, upper + 2**7, 2**7 - 1 - upper) >> 8
