"""The discrete Fourier transforms of a few points, in registers, from which longer ones are made."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from jacl.kernels.cpu.vectors import Vector

RADICES = (8, 4, 2, 3, 5, 7, 11, 13)


class Complex(NamedTuple):
    real: Vector
    imaginary: Vector

    def plus(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imaginary + other.imaginary)

    def minus(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imaginary - other.imaginary)

    def times(self, other: "Complex") -> "Complex":
        real = self.real.multiply_add(other.real, -(self.imaginary * other.imaginary))
        return Complex(real, self.real.multiply_add(other.imaginary, self.imaginary * other.real))

    def plus_scaled(self, other: "Complex", factor: float) -> "Complex":
        return Complex(*(term.multiply_add(factor, own) for own, term in zip(self, other, strict=True)))

    def turned(self, turns: float) -> "Complex":
        """Multiply by `exp(2j * pi * turns)`."""
        if turns == 0:
            return self
        if abs(turns) == 0.25:
            return Complex(-self.imaginary, self.real) if turns > 0 else Complex(self.imaginary, -self.real)
        return self.times(Complex(*(self.real.like(part(math.tau * turns)) for part in (math.cos, math.sin))))


def radices(length: int) -> list[int]:
    """Split a length into the sizes of its butterflies. What remains has only larger prime factors.

    >>> radices(96), radices(34)
    ([8, 4, 3], [2, 17])
    """
    first = next((radix for radix in RADICES if length % radix == 0), length)
    return [first] if first == length else [first, *radices(length // first)]


def butterfly(points: Sequence[Complex], sign: int) -> list[Complex]:
    """Return the sums of `points[n] * exp(sign * 2j * pi * k * n / len(points))`, for each `k`."""
    if len(points) % 2:
        return _of_odd_count(points, sign)
    evens, odds = butterfly(points[::2], sign), butterfly(points[1::2], sign)
    pairs = [(even, odds[k].turned(sign * k / len(points))) for k, even in enumerate(evens)]
    return [even.plus(odd) for even, odd in pairs] + [even.minus(odd) for even, odd in pairs]


def _of_odd_count(points: Sequence[Complex], sign: int) -> list[Complex]:
    """Points `n` and `-n` share a cosine, and have opposite sines. So do results `k` and `-k`."""
    count, half = len(points), range(1, len(points) // 2 + 1)
    sums, differences = [points[n].plus(points[-n]) for n in half], [points[n].minus(points[-n]) for n in half]
    results = [points[0]] * count
    for k in half:
        results[0] = results[0].plus(sums[k - 1])
        angles = [sign * math.tau * k * n / count for n in half]
        even, odd = points[0], Complex(*(part * math.sin(angles[0]) for part in differences[0]))
        for term, angle in zip(sums, angles, strict=True):
            even = even.plus_scaled(term, math.cos(angle))
        for term, angle in zip(differences[1:], angles[1:], strict=True):
            odd = odd.plus_scaled(term, math.sin(angle))
        results[k], results[-k] = even.plus(odd.turned(0.25)), even.minus(odd.turned(0.25))
    return results
