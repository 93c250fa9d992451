"""How deltas move a box, as one formula for each of its sides: left, top, right and bottom."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.rules.formula import Formula, formula_of
from jacl.core import dtypes
from jacl.core.plan import compiled
from jacl.core.spec import Spec, quantization_of


@dataclasses.dataclass(frozen=True)
class Motion:
    """The options of `bounding_box_transform`. `last` is the last column and row of the unscaled image.

    Quantized boxes move in float64, so that the order of the steps does not reach the stored result. Their deltas
    look their factors up in a table.
    """

    scale: float
    apply_scale: bool
    correct_coordinates: bool
    last: tuple[float, ...]
    weights: Sequence[float]
    largest_growth: float

    def by_side(self, deltas: np.dtype) -> np.ndarray:
        """Return the last arguments of `side` as rows, with a column for each side."""
        correction, weights = self.correct_coordinates, 1 / np.array(self.weights)
        rows = (-1, -1, 1, 1), (0, 0, correction, correction), 2 * self.last, *np.tile(weights.reshape(2, 2), 2)
        return np.array(rows, dtypes.accumulator(deltas))

    def side(self, first: Any, last: Any, move: Any, growth: Any, *by_side: Any, are_factors: bool) -> jax.Array:
        """Move one side, given the box's two values and its two deltas along the same axis of the image."""
        sign, correction, limit, *weights = by_side
        first, last, move, growth = (each.astype(sign.dtype) for each in (first, last, move, growth))
        centre, reach = (move, growth) if are_factors else self._factors(jnp, move * weights[0], growth * weights[1])
        size = last / self.scale - first / self.scale + 1
        moved = first / self.scale + centre * size + sign * (reach * size) - correction
        return jnp.minimum(jnp.maximum(moved, 0), limit) * (self.scale if self.apply_scale else 1)

    def formula(self, boxes: np.dtype, deltas: np.dtype) -> Formula | None:
        """Return `side` as a rule, for deltas that are floats or that a table has replaced."""
        are_factors = deltas in dtypes.BYTES
        given, result = (dtypes.FLOAT64, dtypes.FLOAT32) if are_factors else (deltas, deltas)
        function = compiled(_stored_side, motion=self, are_factors=are_factors, dtype=result)
        return formula_of(function, (boxes, boxes, given, given, *[dtypes.accumulator(given)] * 5), result)

    def table(self, deltas: Spec) -> np.ndarray:
        """Return the `[256, 4]` factors for each byte of quantized deltas, in each of a box's four places."""
        quantization, stored = quantization_of("deltas", deltas), np.arange(256).astype(deltas.dtype)
        reals = (stored.astype(np.float32) - quantization.zero_point) * np.float32(quantization.scale)
        with np.errstate(over="ignore"):
            return np.hstack(self._factors(np, *np.hsplit(reals[:, None] / np.array(self.weights), 2)))

    def _factors(self, module: Any, move: Any, growth: Any) -> tuple[Any, Any]:
        """Return where the centre lies, and how far the sides lie from it, in sizes of the box."""
        return 0.5 + move, 0.5 * module.exp(module.minimum(growth, self.largest_growth))


def _stored_side(*arguments: jax.Array, motion: Motion, are_factors: bool, dtype: np.dtype) -> jax.Array:
    return motion.side(*arguments, are_factors=are_factors).astype(dtype)
