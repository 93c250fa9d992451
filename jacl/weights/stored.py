"""A `QuantizedWeight` as the source of views: which of its rows they read, and which matrices they multiply by."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.core.sharding import MeshAxis, mesh_axes
from jacl.kernels.blocks import PANEL
from jacl.ops.linear.columns import Columns
from jacl.ops.linear.quantized_weight import QuantizedWeight, Role
from jacl.ops.linear.scaled_matrix import ScaledMatrix
from jacl.weights import matrices
from jacl.weights.views import PICK, Contraction, Offset, Run, View, is_range, positions, size_of, taken

# It is given a matrix's place in the stack, and the rows that meet it.
Observer = Callable[[Any, jax.Array], None]
_KERNEL_DTYPES = dtypes.FLOAT32, dtypes.BFLOAT16, dtypes.FLOAT16
_Place = tuple[int, int]  # An axis of a view, and one of its runs.


@pytree
class Stored:
    """`position` tells the leaves apart. `split` has the explicit mesh axes that shard the outputs and the depth."""

    matrix: ScaledMatrix
    columns: Columns
    position: int = static()
    split: tuple[MeshAxis, ...] = static()
    observer: Observer | None = static()

    @property
    def inspects_products(self) -> bool:
        return self.observer is not None

    def can_gather(self, coordinate: int) -> bool:
        return coordinate != Role.DEPTH

    def replicated(self) -> "Stored":
        return dataclasses.replace(self, split=(None, None))

    def read(self, view: View) -> jax.Array:
        return _read(view)

    def multiply(self, view: View, x: jax.Array, axes: Contraction, dtype: np.dtype) -> jax.Array | None:
        product = _Product.of(view, axes)
        return product.compute(view, x, dtype) if product and {x.dtype, dtype} <= {*_KERNEL_DTYPES} else None


def view_of(weight: QuantizedWeight, position: int = 0, observer: Observer | None = None) -> View:
    """Return the view of a whole leaf."""
    arrangement = weight._arrangement
    remaining = {role: math.prod(arrangement.lengths(role)) for role in Role}

    def run_of(role: Role, length: int) -> Run:
        remaining[role] //= length
        return Run(role, remaining[role], length)

    axes = [[run_of(*factor) for factor in axis] for axis in arrangement.axes]
    source = Stored(weight._matrix, weight.columns, position, mesh_axes(weight.values)[-2:], observer)
    return View.of(source, weight._aval, axes, len(Role))


def _stored(view: View) -> Stored:
    assert isinstance(view.source, Stored)
    return view.source


def _read(view: View) -> jax.Array:
    """Dequantize the rows that a view has, and no others."""
    matrix, runs = _stored(view).matrix, view.runs
    order = sorted(range(len(runs)), key=lambda at: _storage_order(runs[at]))
    columns = [runs[at] for at in order if runs[at].coordinate == Role.DEPTH]
    rows = [runs[at] for at in order if runs[at].coordinate == Role.OUTPUTS]
    others = [runs[at] for at in order[: len(runs) - len(rows) - len(columns)]]
    has_all_rows = size_of(rows) == matrix.layout.outputs and is_range(rows)
    looped = others if has_all_rows else [*others, *rows]
    offsets, valid = view.starts(looped)
    layers, outputs = (jnp.broadcast_to(offsets[role].value, (size_of(looped),)) for role in list(Role)[:2])
    if not has_all_rows:
        values = matrices.rows(matrix, layers, outputs)[:, None]
    elif view.picks is None and is_range(others) and all(run.coordinate == Role.STACK for run in others):
        values = matrices.layer_range(matrix, view.offsets[Role.STACK].value, size_of(others)).dequantize()
    else:
        values = matrices.layers_at(matrix, layers).dequantize()
    values = taken(_stored(view).columns.of_layers(layers).restored(values), columns, offsets[Role.DEPTH])
    values = values if view.gain is None else values * view.gain
    if view.picks and valid is not None:
        values = jnp.where(jnp.reshape(valid, (-1, 1, 1)), values, view.picks.fill)
    split = values.astype(view.aval.dtype).reshape([runs[at].size for at in order])
    return split.transpose(np.argsort(order).tolist()).reshape(view.shape)


def _storage_order(run: Run) -> tuple[int, int]:
    return run.coordinate, 0 if run.coordinate == PICK else -abs(run.stride)


@dataclasses.dataclass(frozen=True)
class _Product:
    """A product as calls of the kernel, one for each position among the `paired` and the `repeated` runs.

    Attributes:
        paired: Runs that pick a matrix and a part of `x`, such as the experts of a batched product.
        repeated: Runs that only pick a matrix.
        rows: The runs that the kernel's outputs follow.
        columns: Those that its sums follow.
    """

    axes: Contraction
    paired: list[_Place]
    repeated: list[_Place]
    rows: list[_Place]
    columns: list[_Place]

    @classmethod
    def of(cls, view: View, axes: Contraction) -> "_Product | None":
        runs = {(axis, at): run for axis, runs in enumerate(view.axes) for at, run in enumerate(runs)}
        product = cls(axes, [], [], [], [])
        for place, run in sorted(runs.items(), key=lambda item: _storage_order(item[1])):
            is_summed, is_free = place[0] in axes.summed, place[0] not in (*axes.summed, *axes.batch)
            if run.coordinate == (Role.OUTPUTS if is_summed else Role.DEPTH):
                return None
            if run.coordinate == Role.DEPTH or (is_free and run.coordinate == Role.OUTPUTS):
                (product.columns if is_summed else product.rows).append(place)
            else:
                (product.repeated if is_free else product.paired).append(place)
        return product if product.columns and size_of(runs[place] for place in product.rows) >= PANEL // 2 else None

    def compute(self, view: View, x: jax.Array, dtype: np.dtype) -> jax.Array:
        looped, rows, columns = (
            [view.axes[axis][at] for axis, at in places]
            for places in (self.paired + self.repeated, self.rows, self.columns)
        )
        parts = self._parts_of(view, x)
        is_one_term = view.gain is None and not any(axis in self.axes.summed for axis, _ in self.paired)
        wide = dtype if is_one_term else dtypes.FLOAT32

        def step(index: Any) -> jax.Array:
            part = parts[index // (size_of(looped) // len(parts)) if len(parts) > 1 else 0]
            return _multiply(view.advanced(looped, index), part, rows, columns, wide)

        y = lax.map(step, jnp.arange(size_of(looped), dtype=np.int32)) if looped else step(0)
        y = y if view.gain is None else y * view.gain
        return self._result(view, y, parts.shape[1:-1]).astype(dtype)

    def _parts_of(self, view: View, x: jax.Array) -> jax.Array:
        """Arrange `x` as `[paired, *its own axes, columns]`."""
        axes = self.axes
        partners = dict(zip((*axes.x_summed, *axes.x_batch), (*axes.summed, *axes.batch), strict=True))
        sizes: dict[Any, int] = {}
        for axis, length in enumerate(x.shape):
            partner = partners.get(axis)
            runs = () if partner is None else view.axes[partner]
            sizes |= {axis: length} if partner is None else {(partner, at): run.size for at, run in enumerate(runs)}
        own = [axis for axis in range(x.ndim) if axis not in partners]
        order = [list(sizes).index(label) for label in (*self.paired, *own, *self.columns)]
        paired, columns = (math.prod(sizes[place] for place in places) for places in (self.paired, self.columns))
        return x.reshape([*sizes.values()]).transpose(order).reshape(paired, *(x.shape[at] for at in own), columns)

    def _result(self, view: View, y: jax.Array, own_shape: Sequence[int]) -> jax.Array:
        """Arrange `[looped, *the axes of x, rows]` as a `Contraction` says."""
        own, axes = list(range(len(own_shape))), self.axes
        labels: list[Any] = [*self.paired, *self.repeated, *own, *self.rows]
        y = y.reshape([own_shape[label] if label in own else view.axes[label[0]][label[1]].size for label in labels])
        free = [axis for axis in range(len(view.axes)) if axis not in (*axes.summed, *axes.batch)]
        first, last = ([(axis, at) for axis in of for at in range(len(view.axes[axis]))] for of in (axes.batch, free))
        summed = [place for place in self.paired if place[0] in axes.summed]
        y = y.transpose([labels.index(label) for label in (*summed, *first, *own, *last)])
        y = y.sum(range(len(summed))) if summed else y
        return y.reshape([*(view.shape[axis] for axis in axes.batch), *own_shape, *(view.shape[axis] for axis in free)])


def _multiply(view: View, x: jax.Array, rows: list[Run], columns: list[Run], dtype: np.dtype) -> jax.Array:
    """Multiply by the one matrix at which a view starts."""
    source, ((layer, row, column, _), valid) = _stored(view), view.starts()
    spread = _spread(x, columns, column, source.matrix.layout.depth)
    if source.observer:
        source.observer(layer.value, spread)
    own = source.columns.of_layers(layer.value)
    wide = dtype if own.offsets is None else dtypes.FLOAT32
    y = matrices.product_by_rows(source.matrix, own.scaled_input(spread), layer.value, rows, row, wide, source.split)
    y = y if own.offsets is None else (y + own.shared_term(spread)).astype(dtype)
    if view.picks is None or valid is None:
        return y
    return jnp.where(valid, y, (x.sum(-1, np.float32, keepdims=True) * view.picks.fill).astype(dtype))


def _spread(x: jax.Array, columns: list[Run], offset: Offset, depth: int) -> jax.Array:
    """Put each term at its place in the matrix's depth, with zeros where the view has none."""
    if is_range(columns) and size_of(columns) == depth:
        return x
    zeros = jnp.zeros_like(x, shape=(*x.shape[:-1], depth))
    if is_range(columns):
        return lax.dynamic_update_slice_in_dim(zeros, x, offset.value, x.ndim - 1)
    return zeros.at[..., positions(columns, offset)].set(x)
