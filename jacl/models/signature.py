"""What a model takes and gives, and the checks of a call."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence, Set
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core import dtypes
from jacl.core.annotations import AnyArray
from jacl.core.errors import invalid, naming, require
from jacl.core.quantization import Quantization
from jacl.core.snapshots import snapshot
from jacl.core.spec import Spec, spec_of, values_of
from jacl.graph.free_axes import has_free_axes
from jacl.graph.ir import Array
from jacl.graph.source import Network
from jacl.profiles import ProfileName


@dataclasses.dataclass(frozen=True)
class TensorInfo:
    """An input or an output of a model.

    Attributes:
        name: Its name in the file. An empty or repeated name gains `#` and the tensor's index.
        shape: Its shape for one sample.
        dtype: The type of its stored values.
        quantization: What the stored values mean, or None for floats and plain integers.
        free_axes: The axes that take any length, or whose length follows from those. For them `shape` holds
            placeholders. The batch axis is not among them.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    quantization: Quantization | None
    free_axes: tuple[int, ...] = ()


def takes_shape(info: TensorInfo, shape: tuple[int, ...], start: int = 0) -> bool:
    """Return whether a shape has a tensor's rank, and its fixed lengths from axis `start` on."""
    fixed = (axis for axis in range(start, len(info.shape)) if axis not in info.free_axes)
    return len(shape) == len(info.shape) and all(shape[axis] == info.shape[axis] for axis in fixed)


def stacked_shape(info: TensorInfo, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """Read a shape as one sample or a stack of them, with or without the leading 1. Return `(samples, *a sample's)`."""
    readings = [(1, *shape), shape]
    if has_batch_axis(info):
        readings += [(1, 1, *shape), (*shape[:1], 1, *shape[1:])]
    return next((reading for reading in readings if reading and takes_shape(info, reading[1:])), None)


def has_batch_axis(info: TensorInfo) -> bool:
    """Return whether a tensor has a leading 1 that is no placeholder."""
    return info.shape[:1] == (1,) and 0 not in info.free_axes


def shape_text(shape: Sequence[object], free_axes: Sequence[int]) -> str:
    """Write a shape without brackets.

    >>> shape_text((1, 1, 3), free_axes=(1,))
    '1, ?, 3'
    """
    return ", ".join("?" if axis in free_axes else str(length) for axis, length in enumerate(shape))


@dataclasses.dataclass(frozen=True, eq=False)
class Signature:
    """A model's inputs and outputs, and the profile by which it rounds.

    Attributes:
        shapes: The position of each input that holds a shape, and the only value that the input may have.
        int64: The positions of the inputs that the file declares as int64.
        input_names: The name by which each input is passed: its signature's, or else its tensor's.
        output_names: The same for the outputs. It is None for one that the file's signature leaves out.
    """

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    profile: ProfileName
    shapes: Mapping[int, tuple[int, ...]]
    int64: Set[int]
    input_names: tuple[str, ...]
    output_names: tuple[str | None, ...]

    @classmethod
    def of(cls, network: Network) -> Self:
        """Return the signature of a network that has no unsupported part."""
        source = network.source
        free_axes = [tensor.free_axes for tensor in source.tensors] if has_free_axes(source) else None
        inputs, outputs = (
            tuple(
                TensorInfo(
                    network.names[index], *network.graph.tensors[index].spec, free_axes[index] if free_axes else ()
                )
                for index in indices
            )
            for indices in (source.inputs, source.outputs)
        )
        int64 = {position for position, index in enumerate(source.inputs) if source.tensors[index].dtype == "int64"}
        input_names = tuple(key or info.name for info, key in itertools.zip_longest(inputs, source.input_keys))
        output_names = tuple(key or None for key in source.output_keys)
        output_names = output_names if any(output_names) else tuple(info.name for info in outputs)
        return cls(inputs, outputs, network.profile, network.shape_inputs, int64, input_names, output_names)

    @functools.cached_property
    def has_free_axes(self) -> bool:
        return any(info.free_axes for info in self.inputs)

    def in_order(self, inputs: Sequence[AnyArray], named: Mapping[str, AnyArray]) -> list[AnyArray]:
        """Return inputs that were given by name in the file's order."""
        if inputs or named.keys() != set(self.input_names):
            with naming("model"):
                require(not inputs, "the number of inputs without a name", len(inputs), "all or none must have one")
                raise invalid("the list of names", list(named), f"the model takes {list(self.input_names)}")
        return [named[name] for name in self.input_names]

    def by_name(self, outputs: Any) -> dict[str, Any]:
        """Return a call's one output, or its tuple of them, by name."""
        pairs = zip(self.output_names, outputs if isinstance(outputs, tuple) else [outputs], strict=True)
        return {name: output for name, output in pairs if name is not None}

    def sample_shapes(self, inputs: Sequence[AnyArray]) -> tuple[tuple[int, ...], ...]:
        """Return the shape of one sample of each input, without checking it."""
        shapes = (getattr(array, "shape", ()) for array in inputs)
        pairs = itertools.zip_longest(shapes, self.batched, fillvalue=())
        return tuple((1, *shape[1:]) if is_batched else shape for shape, is_batched in pairs)

    @functools.cached_property
    def batched(self) -> tuple[bool, ...]:
        """Which inputs have a batch axis."""
        return tuple(has_batch_axis(info) and at not in self.shapes for at, info in enumerate(self.inputs))

    def admit(self, inputs: Sequence[AnyArray]) -> list[AnyArray]:
        """Return a call's inputs, checked, and safe from the caller's later writes."""
        return list(map(snapshot, self.check(inputs)))

    def check(self, inputs: Sequence[AnyArray]) -> Sequence[AnyArray]:
        """Make the checks that cannot wait for jit, which narrows 64-bit arrays and hides values.

        These are the only checks that run on every call. `read` makes the others, once for each compilation.
        """
        if [getattr(array, "dtype", None) for array in inputs] != self._dtypes or self.shapes:
            inputs = [self._narrowed(position, array) for position, array in enumerate(inputs)]
            self.read(inputs)
            for position, shape in self.shapes.items():
                _check_shape(self._name(position), values_of(inputs[position]), shape)
        return inputs

    def read(self, inputs: Sequence[AnyArray]) -> list[jax.Array]:
        """Check a call's inputs, and return their stored values."""
        with naming("model"):
            expected = len(self.inputs)
            require(len(inputs) == expected, "the number of inputs", len(inputs), f"the model takes {expected}")
            for position, (info, array) in enumerate(zip(self.inputs, inputs, strict=True)):
                name = self._name(position)
                _check_input(name, info, spec_of(name, array), self.batched[position])
            sizes = self.batch_sizes(inputs)
            require(len(set(sizes)) <= 1, "the list of batch sizes", sizes, "all inputs must have the same")
        return [values_of(array) for array in inputs]

    def split_samples(self, inputs: Sequence[AnyArray]) -> list[list[np.ndarray]]:
        """Check a call's inputs, and return them sample by sample."""
        arrays = [np.asarray(array) for array in self.read(self.check(inputs))]
        count = next(iter(self.batch_sizes(arrays)), 1)
        with naming("model"):
            require(count > 0, "the batch size", count, "there must be at least one sample")
        pairs = list(zip(arrays, self.batched, strict=True))
        return [[array[at : at + 1] if is_batched else array for array, is_batched in pairs] for at in range(count)]

    def batch_sizes(self, inputs: Sequence[AnyArray]) -> list[int]:
        """Return the length of each input that has a batch axis."""
        return [array.shape[0] for array, is_batched in zip(inputs, self.batched, strict=True) if is_batched]

    def _name(self, position: int) -> str:
        return f"input {position} ({self.inputs[position].name!r})"

    def _narrowed(self, position: int, array: AnyArray) -> AnyArray:
        """Accept the file's own int64 from NumPy, where the model holds it in int32."""
        if position not in self.int64 or not isinstance(array, np.ndarray) or array.dtype != dtypes.INT64:
            return array
        narrowed = array.astype(self.inputs[position].dtype)
        with naming("model"):
            require(
                (narrowed == array).all(), self._name(position), "beyond int32", "the model was loaded with x64 off"
            )
        return narrowed

    @functools.cached_property
    def _dtypes(self) -> list[np.dtype]:
        return [info.dtype for info in self.inputs]


def _check_shape(name: str, array: Array, shape: tuple[int, ...]) -> None:
    with naming("model"):
        rule = "it gives a shape, so it must be concrete: close over it"
        require(not isinstance(array, jax.core.Tracer), name, "a traced value", rule)
        require(
            tuple(array.tolist()) == shape, name, array.tolist(), f"it gives a shape, and the file's is {list(shape)}"
        )


def _check_input(name: str, info: TensorInfo, given: Spec, is_batched: bool) -> None:
    if given.dtype != info.dtype:
        can_quantize = info.quantization is not None and jnp.issubdtype(given.dtype, jnp.floating)
        advice = ": convert it with jacl.quantize and the input's quantization" if can_quantize else ""
        if jax.dtypes.canonicalize_dtype(info.dtype) != info.dtype:
            advice = ", which JAX narrows while x64 is off: load and run the model with x64 on"
        require(False, name, given, f"the model takes {info.dtype}{advice}")
    if given.quantization not in (None, info.quantization):
        require(False, name, given, f"the model takes {info.quantization}")
    start = int(is_batched)
    if not takes_shape(info, given.shape, start):
        shape = shape_text(("batch",) * start + info.shape[start:], info.free_axes)
        advice = ": add a batch axis" if start and takes_shape(info, (1, *given.shape)) else ""
        require(False, name, given, f"the model takes shape [{shape}]{advice}")
    lengths = [given.shape[axis] for axis in info.free_axes]
    rule = "each free axis must have a static length of at least 1"
    require(all(isinstance(length, int) and length > 0 for length in lengths), name, given, rule)
