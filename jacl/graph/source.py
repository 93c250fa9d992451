"""What every file format tells about a model: the file's own tensors and layers, and the graph made from them."""

import abc
import collections
import dataclasses
import functools
import warnings
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from jacl.core.errors import ModelError, ModelWarning
from jacl.graph.ir import Deferred, Graph, decoded
from jacl.profiles import ProfileName

_MOST_PLACES_LISTED = 3


@dataclasses.dataclass(frozen=True)
class Blocks:
    """Blockwise quantization: each `size` values along the last axis share a scale, from the tensor `scales`."""

    scales: int
    size: int


@dataclasses.dataclass(frozen=True)
class Tensor:
    """A tensor as its file declares it, even if that is invalid. Readers, writers and reports all use this one form.

    Attributes:
        dtype: The file's name for its type, in lower case. It is NumPy's name if NumPy has the type.
        scales: Its scales, which are empty or zero if it is not quantized.
        quantized_axis: The axis along which its scales run, which a file may set even for a single scale.
        stored: Its values if it is a constant, and otherwise None. Blockwise ones are `Deferred`.
        unsupported: The kind of tensor that it is, if jacl cannot read that kind.
        is_variable: Whether layers update it in place, so that it is part of the model's state.
        blocks: Its blockwise quantization, if it has one.
        sparse_block: If the file stores only some of its values, how many make a block. Otherwise 0.
        free_axes: The axes that take any length, for which `shape` holds placeholders. An input's batch axis is none.
        has_ignored_values: Whether the file stores values for a variable, which starts at zero all the same.
    """

    name: str
    shape: tuple[int, ...]
    dtype: str
    scales: np.ndarray
    zero_points: np.ndarray
    quantized_axis: int
    stored: np.ndarray | Deferred | None
    unsupported: str | None = None
    is_variable: bool = False
    blocks: Blocks | None = None
    sparse_block: int = 0
    free_axes: tuple[int, ...] = ()
    has_ignored_values: bool = False

    @property
    def data(self) -> np.ndarray | None:
        """A constant's values. They are dense, and take at least a byte each."""
        return decoded(self.stored)

    @property
    def is_constant(self) -> bool:
        """Whether the file stores values for it. One that is computed from constants has none."""
        return self.stored is not None or self.has_ignored_values

    @property
    def is_sparse(self) -> bool:
        return self.sparse_block > 0

    @property
    def is_quantized(self) -> bool:
        return bool(self.scales.any())

    @property
    def is_per_channel(self) -> bool:
        return self.scales.size > 1

    @property
    def scale(self) -> np.float32:
        """The first scale, or 0."""
        return np.float32(self.scales[0] if self.scales.size else 0)

    @property
    def zero_point(self) -> int:
        """The first zero point, or 0."""
        return int(self.zero_points[0]) if self.zero_points.size else 0

    def is_quantized_like(self, other: "Tensor") -> bool:
        return (self.scale, self.zero_point) == (other.scale, other.zero_point)


@dataclasses.dataclass(frozen=True)
class Layer:
    """One of a file's operators, under the file's name for it. Tensors are given by index; an omitted one is None."""

    operator: str
    inputs: tuple[int | None, ...]
    outputs: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Metadata:
    """What a file tells its users about a model. A field is None if the file does not have it.

    Attributes:
        labels: The name of each class.
        mean: The model expects the real values `(pixel - mean) / std`. It has one number, or one for each channel.
        std: See `mean`.
    """

    labels: tuple[str, ...] | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    def __repr__(self) -> str:
        labels = None if self.labels is None else f"<{len(self.labels)} names>"
        return f"Metadata(labels={labels}, mean={self.mean}, std={self.std})"


@dataclasses.dataclass(frozen=True, eq=False)
class Source(abc.ABC):
    """A model as its file lists it. Each format has a subclass.

    Attributes:
        layers: The layers in execution order. They refer to tensors by index, as do `inputs` and `outputs`.
        refusal: Why the file as a whole cannot run, or None.
        signatures: The names of the inputs and of the outputs of each of the file's signatures, by its key.
        signature: The key of the one that this is, or None.
        input_keys: The name of each input in that signature, or "" if it has none. It is empty without a signature.
        output_keys: The same for the outputs.
        stored_metadata: The file's whole metadata and its archive, which may also hold a licence or a vocabulary.
        cautions: What a loader warns of.
    """

    tensors: Sequence[Tensor]
    layers: Sequence[Layer]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    refusal: str | None
    _: dataclasses.KW_ONLY
    signatures: Mapping[str, tuple[Sequence[str], Sequence[str]]] = dataclasses.field(default_factory=dict)
    signature: str | None = None
    input_keys: tuple[str, ...] = ()
    output_keys: tuple[str, ...] = ()
    metadata: Metadata = dataclasses.field(default_factory=Metadata)
    stored_metadata: tuple[bytes, bytes] = dataclasses.field(default=(b"", b""), repr=False)
    cautions: tuple[str, ...] = ()

    @property
    def is_quantized(self) -> bool:
        """Whether any tensor has a scale."""
        return any(tensor.is_quantized or tensor.blocks for tensor in self.tensors)

    @abc.abstractmethod
    def translate(self, profile: ProfileName) -> "Network":
        """Build the graph that computes what a profile's runtime does. Unsupported parts are listed, not raised."""


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """A source, translated under one profile.

    Attributes:
        graph: The graph before any pass, with the file's constants. Each tensor in `graph.tensors` has its own id.
        final_variables: For a layer's position, the variable tensors that it is the last to use.
        shape_inputs: The position of each input that holds a shape, and the only value that the input may have.
        problems: Each reason why the graph cannot run, and the places in the file to which it applies.
        layer_problems: The reason for each layer that cannot run, by its position.
        departures: Each reason why the results may not be the runtime's, and the places to which it applies.
    """

    source: Source
    profile: ProfileName
    graph: Graph
    final_variables: Mapping[int, Sequence[int]]
    shape_inputs: Mapping[int, tuple[int, ...]]
    problems: Mapping[str, Sequence[str]]
    layer_problems: Mapping[int, str]
    departures: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def names(self) -> dict[int, str]:
        """A distinct name for each of the graph's tensors. An empty or repeated name gains `#` and the index."""
        tensors = self.source.tensors
        # Variables are hidden from `Model.intermediates`, so they must not change the names that it shows.
        shown = [index for index in self.graph.tensors if not tensors[index].is_variable]
        return _distinct_names(tensors, self.graph.tensors) | _distinct_names(tensors, shown)

    def decoded_graph(self) -> Graph:
        """Return the graph with an array in the place of each `Deferred` constant. `prepare` has no need of that."""
        constants = {id: decoded(constant) for id, constant in self.graph.constants.items()}
        return dataclasses.replace(self.graph, constants=constants)

    def results(self, position: int) -> list[int]:
        """Return the tensors that a layer writes, then the variables that hold their final value after it."""
        outputs = [index for index in self.source.layers[position].outputs if index in self.graph.tensors]
        return [*outputs, *self.final_variables.get(position, ())]

    def require_supported(self) -> None:
        """Raise a `ModelError` that lists every part that jacl cannot run, if there is any."""
        if self.problems:
            lines = [f"  {problem} ({_abridged(places)})" for problem, places in self.problems.items()]
            raise ModelError("\n".join(["the model has parts that jacl cannot run:", *lines]))

    def warn_of_departures(self, stacklevel: int) -> None:
        """Issue a `ModelWarning` that lists the departures, if there are any. `stacklevel` counts from the caller."""
        if self.departures:
            lines = [f"  {reason} ({_abridged(places)})" for reason, places in self.departures.items()]
            heading = f"the model runs, but its results may not be those of the runtime of {self.profile!r}:"
            warnings.warn("\n".join([heading, *lines]), ModelWarning, stacklevel=stacklevel + 1)


def _distinct_names(tensors: Sequence[Tensor], indices: Collection[int]) -> dict[int, str]:
    names = {index: tensors[index].name for index in indices}
    uses = collections.Counter(names.values())
    return {index: name if name and uses[name] == 1 else f"{name}#{index}" for index, name in names.items()}


def _abridged(places: Sequence[str]) -> str:
    more = f" and {len(places) - _MOST_PLACES_LISTED} more" if len(places) > _MOST_PLACES_LISTED else ""
    return ", ".join(places[:_MOST_PLACES_LISTED]) + more
