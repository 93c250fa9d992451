"""Raises the error that a graph's status stands for: in a plain call, under a user's `jit`, or when it is exported."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes
from jacl.core.errors import ModelError
from jacl.core.explanation import Target
from jacl.core.primitives import dispatch_at_lowering, is_eager
from jacl.graph.control_flow import MOST_STEPS, require_success
from jacl.graph.guards import Requirement


def checked(
    function: Callable[..., tuple[object, jax.Array]], requirements: tuple[Requirement, ...], *inputs: object
) -> object:
    """Call a function that returns its results and each sample's status. Check those, and return the results."""
    results, statuses = function(*inputs)
    if is_eager():
        for shard in statuses.addressable_shards:
            require_success(shard.data, requirements)
        return results
    are_floats = all(dtypes.is_float(result.dtype) for result in jax.tree.leaves(results))
    extremes = jnp.stack([statuses.min(initial=0), statuses.max(initial=0)])
    (succeeded,) = dispatch_at_lowering(_Check(requirements, are_floats), extremes[None])

    def after_check(result: jax.Array) -> jax.Array:
        """XLA would drop a check on which no result depends."""
        return jnp.where(succeeded[0], result, np.array(np.nan if are_floats else 0, result.dtype))

    return jax.tree.map(after_check, results)


@dataclasses.dataclass(frozen=True)
class _Check:
    """Tells for each row of statuses whether its call succeeded. Only a callback can raise, and an export has none."""

    requirements: tuple[Requirement, ...]
    results_can_be_nan: bool
    batched_operands = (0,)

    def explain(self, operands: Sequence[object], target: Target) -> None:
        return None

    def implementation(self, target: Target) -> Callable[..., list[jax.Array]]:
        if not target.exported:
            return self._raise_in_callback
        if self.requirements and not self.results_can_be_nan:
            raise ModelError(
                f"an exported program cannot raise the error {self.requirements[0].message!r}, and integer results "
                "cannot show it as NaN: if no input of yours causes it, export model.unchecked()"
            )
        return lambda statuses: [(statuses >= 0).all(1)]  # Exported loops have no limit.

    def _raise_in_callback(self, statuses: jax.Array) -> list[jax.Array]:
        succeeded = ((statuses >= 0) & (statuses <= MOST_STEPS)).all(1)

        def fail() -> jax.Array:
            callback = functools.partial(_raise, self.requirements)
            return succeeded & jax.pure_callback(callback, jax.ShapeDtypeStruct((), bool), statuses)

        return [jax.lax.cond(succeeded.all(), lambda: succeeded, fail)]


def _raise(requirements: Sequence[Requirement], statuses: jax.Array) -> np.bool_:
    require_success(statuses, requirements)
    return np.True_
