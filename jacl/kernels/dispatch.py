"""The entry to the kernels: a problem becomes a formulation only when it is lowered for a device."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jacl.core.explanation import Explanation, Target
from jacl.core.primitives import late_call
from jacl.kernels import selection
from jacl.kernels.backend import current_backend
from jacl.kernels.problems import Convolution


@dataclasses.dataclass(frozen=True)
class _KernelRequest:
    """Its operands are `x` and the leaves of the packed weights."""

    problem: Any
    packing: Any = dataclasses.field(repr=False)
    backend: str

    @property
    def maps_samples(self) -> bool:
        return isinstance(self.problem, Convolution)

    def implementation(self, target: Target) -> Callable[..., list[jax.Array]]:
        return lambda *operands: [selection.run(self._call(operands, target))]

    def explain(self, operands: Sequence[Any], target: Target) -> Explanation:
        return selection.explain(self._call(operands, target))

    def _call(self, operands: Sequence[Any], target: Target) -> selection.Call:
        backend = "xla" if target.platform is None else self.backend
        return selection.Call(self.problem, operands[0], self.packing.unflatten(operands[1:]), target, backend)


def dispatch(problem: Any, x: jax.Array, packed: Any) -> jax.Array:
    """Compute `problem` on `x`, with the formulation that suits the device that runs it."""
    leaves, packing = jax.tree.flatten(packed)
    (y,) = late_call(_KernelRequest(problem, packing, current_backend()), x, *leaves)
    return y
