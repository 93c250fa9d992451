"""An int4 or int8 matrix whose float scales are arrays, and its product with float rows."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike

from jacl.core import dtypes
from jacl.core.config import Activation
from jacl.core.pytree import pytree, static
from jacl.kernels import formats
from jacl.kernels.blocks import PANEL, BlockPanels
from jacl.kernels.dispatch import dispatch
from jacl.kernels.layouts import Weights
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Matmul
from jacl.ops.linear.layer_shape import RowLayout


@pytree
class ScaledMatrix:
    """A matrix `[outputs, depth]`, or a stack of them along the arrays' leading axes, alike on every device."""

    values: Any
    scales: Any
    layout: BlockPanels = static()

    @classmethod
    def of(cls, integers: Any, scales: Any, bits: int, block: int) -> Self:
        """Pack int8 values `[..., outputs, depth]` that fit `bits`, with scales `[..., outputs, blocks]`.

        `block` is a multiple of 32, or at least the depth. The last block may be short. NumPy arrays stay on the host.
        """
        layout = BlockPanels.of(integers.shape[-2], integers.shape[-1], bits, block)
        return cls(layout.pack(integers), layout.pack_scales(scales), layout)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        return self.values.shape[:-2]

    def unpack(self) -> tuple[Any, Any]:
        """Return the values and the scales that `of` took."""
        return self.layout.integers(self.values), self.layout.unpack_scales(self.scales)

    def dequantize(self) -> Any:
        """Return the float32 values `[..., outputs, depth]`."""
        return self.layout.scaled(*self.unpack())

    def rows(self, indices: jax.Array) -> jax.Array:
        """Return the float32 rows of a single matrix at some indices, which must be in range."""
        layout, panel, place = self.layout, indices // PANEL, indices % PANEL
        words = jnp.reshape(self.values, (layout.panels, -1, PANEL, 4))[panel, :, place]
        return layout.scaled(layout.terms(words), jnp.reshape(self.scales, (layout.panels, -1, PANEL))[panel, :, place])

    def multiply(
        self,
        x: jax.Array,
        layer: jax.Array | int | None = None,
        bias: jax.Array | None = None,
        activation: Activation = None,
        dtype: DTypeLike | None = None,
    ) -> jax.Array:
        """Return `x @ matrix.T + bias` for float rows `[..., depth]`, in their dtype or in float32.

        `layer` picks a matrix of the flattened stack, and is clamped to it. Kernels read that matrix where it lies.
        They may round `x` to int8 in blocks of 32, or to bfloat16.
        """
        layout, rows = self.layout, RowLayout(x.shape[:-1])
        problem = Matmul(
            x=formats.Floats(np.dtype(x.dtype)),
            w=formats.Blocks(dtypes.INT4 if layout.bits == 4 else dtypes.INT8, layout.block),
            outputs=layout.outputs,
            activation=activation,
            keeps_float32=dtype is not None and np.dtype(dtype) == dtypes.FLOAT32,
        )
        index = None if layer is None else jnp.clip(jnp.asarray(layer, np.int32), 0, math.prod(self.stack_shape) - 1)
        parameters = Parameters(Weights(self.values, layout), bias, scales=self.scales, layer=index)
        return rows.to_user(dispatch(problem, [rows.to_kernel(x)], parameters))
