"""What an operator's validation produces: the result's spec, and how to compute it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax

from jacl.core.spec import Spec


@dataclasses.dataclass(frozen=True)
class Plan:
    """A validated call: `compute(*stored values of the arrays, *operands)` gives `output`'s values.

    `operands` hold what is derived from scales and zero points, as NumPy arrays. They are arguments
    of the compiled function, so that layers that differ only in quantization compile once.
    """

    output: Spec
    compute: Callable[..., Any]
    operands: tuple[Any, ...] = ()

    @functools.cached_property
    def compute_eagerly(self) -> Callable[..., Any]:
        """`compute` with the operands flattened, on the device, and bound. A trace would leak into this copy."""
        if not self.operands:
            return self.compute
        leaves, structure = jax.tree.flatten(self.operands)
        return functools.partial(
            compiled(_with_flat_operands, compute=self.compute, structure=structure), jax.device_put(leaves)
        )


def _with_flat_operands(leaves: list[Any], *values: Any, compute: Callable[..., Any], structure: Any) -> Any:
    return compute(*values, *structure.unflatten(leaves))


@functools.lru_cache(maxsize=4096)
def compiled(function: Callable[..., Any], /, **options: Any) -> Callable[..., Any]:
    """Return `function`, jitted, with static keyword `options`. Equal options share one function."""
    bound = functools.partial(function, **options)
    bound.__name__ = function.__name__.lstrip("_")  # type: ignore[attr-defined]
    return jax.jit(bound)
