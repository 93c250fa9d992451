"""The table of what `quantize_weights` did."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jacl.ops.linear.quantized_weight import is_quantized


def table(names: Sequence[str], before: Sequence[Any], after: Sequence[Any], reasons: Sequence[str]) -> str:
    """Return a line for each array, and the total bytes."""
    rows = [("leaf", "array", "bytes", "result")]
    leaves = [leaf for leaf in zip(names, before, after, reasons, strict=True) if hasattr(leaf[1], "shape")]
    for name, old, new, reason in leaves:
        result = f"left: {reason}" if new is old else "; ".join(filter(None, [_described(old, new), reason]))
        rows.append((name, f"{old.dtype}{list(old.shape)}", f"{_bytes(new):,}", result))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    lines = [f"{a:{widths[0]}}  {b:{widths[1]}}  {c:>{widths[2]}}  {d}" for a, b, c, d in rows]
    old_bytes, new_bytes = (sum(_bytes(leaf[column]) for leaf in leaves) for column in (1, 2))
    return "\n".join([*lines, f"{old_bytes:,} bytes became {new_bytes:,}"])


def _bytes(leaf: Any) -> int:
    return leaf.nbytes if is_quantized(leaf) else math.prod(leaf.shape) * leaf.dtype.itemsize


def _described(old: Any, new: Any) -> str:
    text = f"int{new.bits} in blocks of {new.block} along axis {' and '.join(map(str, new.contracted_axes))}"
    if not hasattr(new.values, "addressable_shards"):
        return text
    exact, rounded = (np.asarray(array, np.float32).ravel() for array in (old, new.dequantize()))
    return f"{text}, error {jnp.linalg.norm(rounded - exact) / (jnp.linalg.norm(exact) or 1):.2%}"
