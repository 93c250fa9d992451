"""GEMMLowp's offset contribution, on plain int32 or float32 accumulators."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.rules.elementwise import AddScaledSum
from jacl.arithmetic.rules.output_stage import Clamped
from jacl.core import dtypes
from jacl.core.config import Config, Count, Int32, Real, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_plain
from jacl.kernels.dispatch import formula_plan, map_plan


@config
class OffsetContributionConfig(Config):
    """Options of `offset_contribution`.

    Attributes:
        depth: The length `K` of the contracted axis.
        a_offset: What is added to each value of `a`: minus its zero point.
        b_offset: What is added to each value of `b`.
        scale: The factor that a float32 accumulator holds already, and that the contribution gets too.
    """

    depth: Count
    a_offset: Int32 = 0
    b_offset: Int32 = 0
    scale: Real = 1.0


@operator(("int32", "float32"))
def offset_contribution(
    acc: Spec, col_sums: Spec | None = None, row_sums: Spec | None = None, *, config: OffsetContributionConfig
) -> Plan:
    """Turn `acc = a @ b` into `(a + a_offset) @ (b + b_offset)`, wrapping in int32.

    `y[i, j] = acc[i, j] + a_offset * col_sums[j] + b_offset * row_sums[i] + a_offset * b_offset * depth`

    A float32 `acc` holds `scale * (a @ b)`. The three terms are summed in int32, and then multiplied by `scale`.

    `col_sums` are the column sums of `b`: `[N]`, or `[batches..., N]`. `row_sums` are the row sums of `a`:
    `[batches..., M]` for `acc` of shape `[batches..., M, N]`, or `[batches..., D * H]` for
    `[batches..., D, H, N]`. A vector may be None if its offset is 0. To work in place, call this under
    `jax.jit` and donate `acc`.

    >>> import jacl, jax.numpy as jnp
    >>> config = jacl.OffsetContributionConfig(depth=2, a_offset=-128, b_offset=-3)
    >>> acc, col_sums, row_sums = (jnp.array(v, jnp.int32) for v in ([[1035]], [8], [255]))
    >>> jacl.offset_contribution(acc, col_sums, row_sums, config=config).tolist()
    [[14]]
    """
    require(acc.ndim >= 2, "acc", acc, "it must have rank 2 or more")
    require(col_sums is not None or config.a_offset == 0, "col_sums", None, f"a_offset is {config.a_offset}")
    require(row_sums is not None or config.b_offset == 0, "row_sums", None, f"b_offset is {config.b_offset}")
    require(acc.dtype == dtypes.FLOAT32 or config.scale == 1, "scale", config.scale, "it is for a float32 acc")
    batches = _batch_shapes(acc, row_sums)
    col_shape = None if col_sums is None else _column_shape(acc, col_sums, batches)
    offsets = (np.asarray(config.a_offset, np.int32), np.asarray(config.b_offset, np.int32))
    columns, rows = Spec(col_shape or (), dtypes.INT32), Spec((*acc.shape[:-1], 1) if row_sums else (), dtypes.INT32)
    if acc.dtype == dtypes.INT32:
        plan = formula_plan(acc, _add_to_integers, [acc, columns, rows])
    else:
        rule = Clamped(AddScaledSum(np.asarray(config.scale, np.float32)), acc.dtype)
        plan = map_plan(acc, rule, [acc, columns, rows])
    compute = compiled(_contribute, add=plan.compute, depth=config.depth, col_shape=col_shape)
    return Plan(acc, compute, (*offsets, *plan.operands))


def _batch_shapes(acc: Spec, row_sums: Spec | None) -> list[tuple[int, ...]]:
    """Return the readings of `acc`'s leading axes, as `[..., M, N]` or `[..., D, H, N]`, that `row_sums` allows."""
    readings = [acc.shape[:-rank] for rank in (2, 3) if acc.ndim >= rank]
    if row_sums is None:
        return readings
    require_plain("row_sums", row_sums, [dtypes.INT32])
    allowed = {(*batch, math.prod(acc.shape[len(batch) : -1])): batch for batch in readings}
    matching = [batch for shape, batch in allowed.items() if _same_vectors(shape, row_sums.shape)]
    require(matching, "row_sums", row_sums, f"for acc ({acc}) its shape must be {dtypes.either(allowed)}")
    return matching


def _column_shape(acc: Spec, col_sums: Spec, batches: list[tuple[int, ...]]) -> tuple[int, ...]:
    """Return the shape in which `col_sums` broadcasts against `acc`."""
    require_plain("col_sums", col_sums, [dtypes.INT32])
    allowed = list(dict.fromkeys((*batch, acc.shape[-1]) for batch in [(), *batches]))
    matching = [shape for shape in allowed if _same_vectors(shape, col_sums.shape)]
    require(matching, "col_sums", col_sums, f"for acc ({acc}) its shape must be {dtypes.either(allowed)}")
    return (*matching[0][:-1], *[1] * (acc.ndim - len(matching[0])), acc.shape[-1])


def _same_vectors(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Compare two stacks of vectors as ACL does: by their length and their number."""
    return first[-1:] == second[-1:] and math.prod(first[:-1]) == math.prod(second[:-1])


def _contribute(
    acc: jax.Array, *operands: Any, add: Callable[..., jax.Array], depth: int, col_shape: tuple[int, ...] | None
) -> jax.Array:
    """Find what is added to each column and to each row, in shapes that broadcast against `acc`, and add it."""
    (col_sums, row_sums, a_offset, b_offset, *rule), zero = operands, np.zeros((), np.int32)
    columns = zero if col_sums is None else a_offset * (col_sums.reshape(col_shape) + b_offset * depth)
    rows = zero if row_sums is None else b_offset * row_sums.reshape(*acc.shape[:-1], 1)
    return add(acc, columns, rows, *rule)


def _add_to_integers(acc: jax.Array, columns: jax.Array, rows: jax.Array) -> jax.Array:
    return acc + columns + rows
