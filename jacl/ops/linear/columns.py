"""A scale and an offset for each column of a quantized matrix. They act on a product's input, outside its kernel."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core.pytree import pytree


@pytree
class Columns:
    """A weight is `integer * block scale * scales / 256 + offsets`. Either array may be None.

    They are uint8 and float32 `[*stack, copies, depth]`. The copies are equal, and let one `PartitionSpec` shard these
    as it does the matrix.
    """

    scales: Any = None
    offsets: Any = None

    def of_layers(self, layers: Any) -> "Columns":
        """Return the columns `[..., 1, depth]` of some matrices of the flattened stack."""
        return jax.tree.map(lambda array: jnp.reshape(array, (-1, *array.shape[-2:]))[layers, :1], self)

    @property
    def factors(self) -> jax.Array:
        return jnp.asarray(self.scales)[..., :1, :].astype(np.float32) / 256

    @property
    def _terms(self) -> jax.Array:
        return jax.lax.stop_gradient(jnp.asarray(self.offsets, np.float32))[..., :1, :]

    def restored(self, matrices: jax.Array) -> jax.Array:
        """Return the weights, given the integers times their block scales `[*stack, outputs, depth]`."""
        scaled = matrices if self.scales is None else matrices * self.factors
        return scaled if self.offsets is None else scaled + self._terms

    def scaled_input(self, x: jax.Array) -> jax.Array:
        """Return the rows that one matrix's kernel takes."""
        if self.scales is None:
            return x
        return (x.astype(np.float32) * jnp.broadcast_to(self.factors[0], x.shape)).astype(x.dtype)

    def shared_term(self, x: jax.Array) -> jax.Array:
        """Return what one matrix's offsets add to every output."""
        return (x.astype(np.float32) * jnp.broadcast_to(self._terms[0], x.shape)).sum(-1, keepdims=True)
