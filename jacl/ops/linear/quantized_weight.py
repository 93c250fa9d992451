"""The leaf that `quantize_weights` puts in the place of a float array."""

import copy
import dataclasses
import enum
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes
from jacl.core.errors import ValidationError, require
from jacl.core.sharding import MeshAxis, mesh_axes, with_automatic_axes
from jacl.kernels.blocks import DEPTH_STEP, PANEL, BlockPanels
from jacl.ops.linear.columns import Columns
from jacl.ops.linear.scaled_matrix import ScaledMatrix


class Role(enum.IntEnum):
    """What an axis counts in a stack of matrices `[stack, outputs, depth]`."""

    STACK = 0
    OUTPUTS = 1
    DEPTH = 2


class Factor(NamedTuple):
    """An axis of a leaf, or one of several into which a reshape splits it."""

    role: Role
    length: int


@dataclasses.dataclass(frozen=True)
class Arrangement:
    """How the axes of a leaf become a stack of matrices. Factors of one role keep their order."""

    axes: tuple[tuple[Factor, ...], ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(math.prod(factor.length for factor in axis) for axis in self.axes)

    @property
    def factors(self) -> list[Factor]:
        return [factor for axis in self.axes for factor in axis]

    @property
    def stacked_shape(self) -> tuple[int, ...]:
        """The shape `[*stack, outputs, depth]`."""
        return *self.lengths(Role.STACK), math.prod(self.lengths(Role.OUTPUTS)), math.prod(self.lengths(Role.DEPTH))

    def lengths(self, role: Role) -> list[int]:
        return [factor.length for factor in self.factors if factor.role == role]

    def to_matrices(self, leaf: Any) -> Any:
        split = leaf.reshape([factor.length for factor in self.factors])
        return split.transpose(self._order()).reshape(self.stacked_shape)

    def to_leaf(self, matrices: Any) -> Any:
        split = matrices.reshape([self.factors[at].length for at in self._order()])
        return split.transpose(np.argsort(self._order()).tolist()).reshape(self.shape)

    def stored_axes(self) -> list[int | None]:
        """Return, for each axis of the leaf, the axis of `stacked_shape` that a shard of it cuts, if there is one."""
        seen: list[Role] = []
        found: list[int | None] = []
        stacked = len(self.lengths(Role.STACK))
        for axis in self.axes:
            role = axis[0].role
            found.append(seen.count(role) if role == Role.STACK else None if role in seen else stacked + role - 1)
            seen += [factor.role for factor in axis]
        return found

    def _order(self) -> list[int]:
        return sorted(range(len(self.factors)), key=lambda at: self.factors[at].role)


@dataclasses.dataclass(frozen=True)
class WeightFormat:
    """The static part of a `QuantizedWeight`.

    Its arrangement leaves out the axes that stack matrices in front. Those are read from the arrays, so that `scan`,
    `vmap` and `jnp.stack` may remove and add them.
    """

    arrangement: Arrangement
    dtype: np.dtype
    bits: int
    block: int

    @classmethod
    def of(cls, arrangement: Arrangement, dtype: Any, bits: int, block: int) -> Self:
        axes = arrangement.axes
        while [factor.role for factor in axes[0]] == [Role.STACK]:
            axes = axes[1:]
        return cls(Arrangement(axes), np.dtype(dtype), bits, min(block, arrangement.stacked_shape[-1]))

    def describe(self) -> dict[str, Any]:
        """Return the fields as JSON's types. Files, pickles and exports hold these."""
        axes = [[[factor.role.name.lower(), factor.length] for factor in axis] for axis in self.arrangement.axes]
        return {"axes": axes, "dtype": self.dtype.name, "bits": self.bits, "block": self.block}

    @classmethod
    def described(cls, fields: Mapping[str, Any]) -> Self:
        axes = tuple(tuple(Factor(Role[role.upper()], length) for role, length in axis) for axis in fields["axes"])
        arrangement, dtype, bits, block = Arrangement(axes), np.dtype(fields["dtype"]), fields["bits"], fields["block"]
        has_blocks = block == arrangement.stacked_shape[-1] or (block > 0 and block % DEPTH_STEP == 0)
        if not (has_blocks and bits in (4, 8) and dtypes.is_float(dtype)):
            raise ValueError(f"no quantized weight is {dtype} with {bits} bits in blocks of {block}")
        return cls(arrangement, dtype, bits, block)


@jax.tree_util.register_pytree_with_keys_class
class QuantizedWeight:
    """An int8 or int4 array with float scales: a pytree that `quantize_weights` makes of a float leaf.

    `with_quantized_weights`, `fully_connected` and `matmul` compute with it. Its arrays are packed for the kernels,
    alike on every device, and one `PartitionSpec` fits them all. The packing may change between releases, so store
    the leaf with `save_weights`.

    Attributes:
        values: The packed integers, as uint8 `[*stack, outputs / 16, bytes]`.
        scales: The scales, as floats `[*stack, outputs / 16, blocks * 16]`.
        columns: A pytree of at most two arrays `[*stack, copies, depth]`, with a scale and an offset for each column.
    """

    __slots__ = ("_format", "columns", "scales", "values")

    def __init__(self, values: Any, scales: Any, columns: Columns, format: WeightFormat) -> None:
        self.values, self.scales, self.columns, self._format = values, scales, columns, format

    @classmethod
    def _packed(cls, matrix: ScaledMatrix, columns: Columns, format: WeightFormat) -> Self:
        """Make a leaf of a matrix and its columns `[*stack, depth]`. Those get a copy for each of up to 8 shards."""
        copies = jax.tree.map(lambda array: array[..., None, :].repeat(math.gcd(matrix.layout.panels, 8), -2), columns)
        return cls(matrix.values, matrix.scales, copies, format)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the float array that it stands for."""
        return self._arrangement.shape

    @property
    def ndim(self) -> int:
        """The number of axes of that array."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype:
        """The dtype of that array."""
        return self._format.dtype

    @property
    def bits(self) -> int:
        """The width of each integer: 4 or 8."""
        return self._format.bits

    @property
    def block(self) -> int:
        """How many consecutive terms of a sum share a scale."""
        return self._format.block

    @property
    def contracted_axes(self) -> tuple[int, ...]:
        """The axes along which blocks run. Products that sum over these have a kernel."""
        return tuple(at for at, axis in enumerate(self._arrangement.axes) if Role.DEPTH in dict(axis))

    @property
    def nbytes(self) -> int:
        """The bytes of the integers and the scales."""
        return sum(math.prod(array.shape) * array.dtype.itemsize for array in jax.tree.leaves(self))

    def dequantize(self) -> jax.Array:
        """Return the float array: each integer times its scales, plus any offset."""

        def expand(weight: QuantizedWeight) -> jax.Array:
            matrices = weight.columns.restored(jnp.asarray(weight._matrix.dequantize()))
            return weight._arrangement.to_leaf(matrices).astype(weight.dtype)

        return with_automatic_axes(expand, self._aval)(self)

    @property
    def _fingerprint(self) -> tuple[Any, ...]:
        return self._format, *((array.shape, array.dtype) for array in jax.tree.leaves(self))

    @property
    def _arrangement(self) -> Arrangement:
        """The arrangement of the arrays as they are now, which inside `shard_map` is that of a shard."""
        inner, shape = self._format.arrangement, self.values.shape
        leading = len(shape) - len(inner.stacked_shape)
        if self.values.dtype != dtypes.UINT8 or leading < 0:
            raise ValidationError(f"the values of a QuantizedWeight are {self.values.dtype}{list(shape)}: {_CHANGED}")
        whole = self._layout_of(inner)
        stack = iter(shape[leading:-2])
        shares = {Role.OUTPUTS: (shape[-2], whole.panels), Role.DEPTH: (shape[-1], whole.panel_bytes)}
        steps = {Role.OUTPUTS: PANEL, Role.DEPTH: self.block if whole.blocks > 1 else DEPTH_STEP}

        def fitted(role: Role, length: int) -> Factor:
            if role == Role.STACK:
                return Factor(role, next(stack))
            part, total = shares.pop(role, (1, 1))
            size = math.prod(inner.lengths(role))
            if part != total and (length * part % total or size * part % (total * steps[role])):
                raise ValidationError(f"{role.name.lower()} of {size} cannot be cut into parts of {part}/{total}")
            return Factor(role, length * part // total)

        axes = [tuple(fitted(*factor) for factor in axis) for axis in inner.axes]
        return Arrangement((*((Factor(Role.STACK, length),) for length in shape[:leading]), *axes))

    @property
    def _matrix(self) -> ScaledMatrix:
        layout = self._layout_of(self._arrangement)
        expected = (*self.values.shape[:-1], layout.blocks * PANEL)
        rule = f"its values need the shape {expected}: {_CHANGED}"
        require(self.scales.shape == expected, "the shape of a QuantizedWeight's scales", self.scales.shape, rule)
        return ScaledMatrix(self.values, self.scales, layout)

    @property
    def _aval(self) -> jax.core.ShapedArray:
        """The type of the float array, with the explicit sharding that the values imply."""
        stored, axes = jax.typeof(self.values), mesh_axes(self.values)
        spec: list[MeshAxis] = [None if at is None else axes[at] for at in self._arrangement.stored_axes()]
        sharding = stored.sharding.update(spec=jax.P(*spec))
        return stored.update(shape=self.shape, dtype=jax.dtypes.canonicalize_dtype(self.dtype), sharding=sharding)

    def _layout_of(self, arrangement: Arrangement) -> BlockPanels:
        outputs, depth = arrangement.stacked_shape[-2:]
        return BlockPanels.of(outputs, depth, self.bits, self.block)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], WeightFormat]:
        names = "values", "scales", "columns"
        return [(jax.tree_util.GetAttrKey(name), getattr(self, name)) for name in names], self._format

    @classmethod
    def tree_unflatten(cls, format: WeightFormat, children: Any) -> Self:
        return cls(children[0], children[1], children[2], format)

    def __copy__(self) -> Self:
        return jax.tree.map(lambda array: array, self)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return jax.tree.map(lambda array: copy.deepcopy(array, memo), self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        raise TypeError("a QuantizedWeight is no array: use jacl.with_quantized_weights, or its dequantize()")

    def __repr__(self) -> str:
        if getattr(self.values, "dtype", None) != dtypes.UINT8:  # JAX puts other things in a tree's leaves.
            return f"QuantizedWeight(values={self.values!r}, scales={self.scales!r})"
        options = f"int{self.bits}, block={self.block}, contracted_axes={self.contracted_axes}"
        return f"QuantizedWeight({self.dtype}{list(self.shape)}, {options})"


_CHANGED = "something changed its arrays. Give jax.tree.map an is_leaf that stops at a QuantizedWeight"


def is_quantized(node: object) -> bool:
    return isinstance(node, QuantizedWeight)


# An export's code reads the packed arrays, so a new packing needs a new name.
jax.export.register_pytree_node_serialization(
    QuantizedWeight,
    serialized_name="jacl.QuantizedWeight.1",
    serialize_auxdata=lambda format: json.dumps(format.describe()).encode(),
    deserialize_auxdata=lambda content: WeightFormat.described(json.loads(content)),
)
jax.export.register_pytree_node_serialization(
    Columns, serialized_name="jacl.Columns.1", serialize_auxdata=lambda _: b"", deserialize_auxdata=lambda _: ()
)
