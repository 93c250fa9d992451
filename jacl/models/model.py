"""A model: a callable pytree that runs a graph over a batch."""

import collections
import dataclasses
import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core.annotations import AnyArray
from jacl.core.config import integer
from jacl.core.errors import naming, require
from jacl.core.primitives import is_eager
from jacl.core.recording import is_recording, record_model
from jacl.core.snapshots import snapshot
from jacl.core.spec import Spec, spec_of
from jacl.graph.ir import Array, Graph, Stored
from jacl.graph.pipeline import prepare
from jacl.graph.source import Metadata, Network
from jacl.models.batching import Embedded
from jacl.models.display import network_html
from jacl.models.methods import HostOutputs, ModelState, Outputs, one_or_tuple, run_call, run_intermediates, run_step
from jacl.models.prediction import predict
from jacl.models.program import Method, Program
from jacl.models.pytree_inputs import flat_inputs, flat_named_inputs
from jacl.models.resizing import Resizer, Shapes, remember
from jacl.models.run_errors import checked
from jacl.models.signature import Signature, TensorInfo, shape_text
from jacl.profiles import ProfileName

Pytree: TypeAlias = Mapping[Any, Any] | tuple[Any, ...] | list[Any]
_Result = TypeVar("_Result")

_MOST_EMBEDDED_BYTES = 2**26
# Only an outermost jit may set options. By default XLA leaves half of an AVX-512 register unused.
COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


@jax.tree_util.register_pytree_node_class
class Model:
    """A network from `load_tflite`: a callable pytree whose leaves are its prepared weights.

    It hashes by identity, so both `jax.jit(model)` and passing it as an argument work. Inputs and outputs
    are plain arrays of the file's dtypes. If the file's batch size is 1, any batch size works and equals
    a loop over the samples; an input without a leading 1 is shared by the batch.

    >>> import importlib.resources, jacl
    >>> data = importlib.resources.files("jacl") / "data"
    >>> model, images = jacl.load_tflite(data / "digits.tflite"), np.load(data / "digits.npz")["images"]
    >>> model
    <jacl.Model int8[1, 8, 8, 1] -> int8[1, 10], profile 'litert'>
    >>> model(images[:3]).shape
    (3, 10)
    """

    def __init__(self, signature: Signature, program: Program, constants: Mapping[int, Stored]) -> None:
        self._signature, self._program, self._constants = signature, program, constants
        self._compiled: dict[tuple[Callable[..., Any], bool], Callable[..., Any]] = {}
        self._sizes: dict[Shapes, Model] = {}

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """Each input's name, shape, dtype and quantization, in the file's order."""
        return self._signature.inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """Each output's name, shape, dtype and quantization, in the file's order."""
        return self._signature.outputs

    @property
    def profile(self) -> ProfileName:
        """The runtime whose integer results this model gives."""
        return self._signature.profile

    @property
    def signatures(self) -> tuple[str, ...]:
        """The keys of all the file's signatures. `load_tflite` chooses among them."""
        return tuple(self._program.network.source.signatures)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The keyword for each of `Model.inputs`: its name in the signature, or its tensor's if there is none."""
        return self._signature.input_names

    @property
    def output_names(self) -> tuple[str, ...]:
        """The keys of the dict that a call by name returns."""
        return tuple(name for name in self._signature.output_names if name is not None)

    @property
    def metadata(self) -> Metadata:
        """The labels, mean and std that the file carries."""
        return self._program.network.source.metadata

    def __call__(self, *inputs: AnyArray | Pytree, **named_inputs: AnyArray | Pytree) -> Outputs:
        """Run the model from its initial state.

        Args:
            inputs: One array for each of `Model.inputs`, of its dtype. A `QuantizedArray` must have its quantization.
                A traced model also takes the pytrees that its function took.
            named_inputs: The same arrays by `Model.input_names`, in place of `inputs`.

        Returns:
            The stored values of the output, or a tuple of them if the model has several. A call by name gives a dict.

        Raises:
            ValidationError: If an input has the wrong dtype, shape or quantization.
            ModelError: On values for which the runtime stops with an error, such as an index out of range.
        """
        arrays = flat_inputs(self.input_names, inputs)
        if named_inputs:
            return self._signature.by_name(self(*self._signature.in_order(arrays, flat_named_inputs(named_inputs))))
        if self._signature.has_free_axes:
            return sized_for(self, arrays)(*arrays)
        if is_recording():
            return record_model(self, self, self._signature.admit(arrays), self._signature.batched, takes_state=False)
        return self._compiled_as(run_call, self._program.call)(*self._signature.admit(arrays))

    def predict(
        self, *inputs: AnyArray | Pytree, batch_size: int = 256, **named_inputs: AnyArray | Pytree
    ) -> HostOutputs:
        """Stream host arrays of any length through all local devices, and return what one call would, in NumPy.

        Copies overlap with compute, and only a few batches are in memory at once, so an input may be a memory-mapped
        file. The last batch is filled up, and needs no compilation of its own.

        Args:
            inputs: As for a call of the model.
            batch_size: The most samples on one device at once.
            named_inputs: As for a call of the model.
        """
        with naming("model.predict"):
            batch_size = integer(1)("batch_size", batch_size)
            require(is_eager(), "the caller", "a JAX transformation", "predict works on the host: call the model")
        arrays: Sequence[Any] = flat_inputs(self.input_names, inputs)
        arrays = self._signature.in_order(arrays, flat_named_inputs(named_inputs)) if named_inputs else arrays
        model = sized_for(self, arrays)
        outputs = one_or_tuple(predict(model, model._signature, arrays, batch_size))
        return self._signature.by_name(outputs) if named_inputs else outputs

    def intermediates(self, *inputs: AnyArray | Pytree) -> collections.OrderedDict[str, jax.Array]:
        """Return the inputs and every activation, by tensor name, in execution order.

        It takes the inputs of a call. An empty or repeated name gains `#` and the tensor's index in the file.
        """
        model = sized_for(self, arrays := flat_inputs(self.input_names, inputs))
        return model._compiled_as(run_intermediates, model._program.intermediates)(*model._signature.admit(arrays))

    def initial_state(self, batch_size: int = 1) -> ModelState:
        """Return the first state for `step`: arrays with a batch axis. There are none if the model keeps no state."""
        with naming("model.initial_state"):
            batch_size = integer(0)("batch_size", batch_size)
        parts = jax.tree.leaves([self._constants[state.initial.id] for state in self._program.prepared.states])
        return tuple(jnp.broadcast_to(part, (batch_size, *part.shape[1:])).copy() for part in parts)

    def step(self, state: Sequence[Array], *inputs: AnyArray) -> tuple[ModelState, Outputs]:
        """Run the model from a given state. `jax.lax.scan(model.step, model.initial_state(), frames)` runs a stream.

        Args:
            state: The result of `initial_state`, or the state that an earlier step returned.
            inputs: As for a call of the model.

        Returns:
            The next state, and the outputs as a call of the model gives them.
        """
        if self._signature.has_free_axes:
            return sized_for(self, inputs).step(state, *inputs)
        inputs = tuple(self._signature.admit(inputs))
        self._signature.read(inputs)
        with naming("model.step"):
            self._check_state(state, self._signature.batch_sizes(inputs))
        if is_recording():
            batched = (*[True] * len(state), *self._signature.batched)
            return record_model(self, self.step, (tuple(state), *inputs), batched, takes_state=True)
        return self._compiled_as(run_step, self._program.step)(tuple(map(snapshot, state)), *inputs)

    def unchecked(self) -> Self:
        """Return the model without its checks of values, such as that of each index.

        Its calls need not wait for their results, and it can always be exported. On values for which this model raises,
        its results mean nothing.
        """
        return type(self)(self._signature, dataclasses.replace(self._program, is_checked=False), self._constants)

    def _check_state(self, state: Sequence[Array], batch_sizes: list[int]) -> None:
        parts = [part.current.spec for part in self._program.prepared.states]
        is_state = isinstance(state, tuple | list) and len(state) == len(parts)
        require(
            is_state, "state", f"a {type(state).__name__}", "it must come from initial_state or from an earlier step"
        )
        for position, (array, part) in enumerate(zip(state, parts, strict=True)):
            given = spec_of(f"state[{position}]", array)
            batch_sizes = batch_sizes or [*given.shape[:1], 1]
            expected = Spec((batch_sizes[0], *part.shape[1:]), part.dtype)
            require(given == expected, f"state[{position}]", given, f"a batch of {batch_sizes[0]} needs {expected}")

    def _compiled_as(self, function: Callable[..., _Result], method: Method) -> Callable[..., _Result]:
        key = function, is_eager()
        if key not in self._compiled:  # The model owns its jitted functions, so their code is freed with it.
            jitted: Callable[..., Any] = self._jit(*key)
            requirements = method.requirements
            self._compiled[key] = jitted if requirements is None else functools.partial(checked, jitted, requirements)
        return self._compiled[key]

    def _jit(self, function: Callable[..., _Result], outermost: bool) -> Callable[..., _Result]:
        """Compile the constants into the program if possible, which makes calls cheaper. Else pass them."""
        leaves = jax.tree.leaves(self._constants)
        if not all(map(_can_embed, leaves)) or sum(leaf.nbytes for leaf in leaves) > _MOST_EMBEDDED_BYTES:
            jitted = self._program.jitted
            if function not in jitted:
                jitted[function] = jax.jit(functools.partial(function, self._signature, self._program))
            return functools.partial(jitted[function], self._constants)
        bound = functools.partial(function, self._signature, self._program, Embedded(self._constants))
        bound.__name__ = "model"  # type: ignore[attr-defined]
        return jax.jit(bound, compiler_options=COMPILER_OPTIONS if outermost else None)

    def tree_flatten(self) -> tuple[tuple[Mapping[int, Stored]], tuple[Signature, Program]]:
        return (self._constants,), (self._signature, self._program)

    @classmethod
    def tree_unflatten(cls, structure: tuple[Signature, Program], children: tuple[Mapping[int, Stored]]) -> Self:
        return cls(*structure, *children)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{info.dtype}[{shape_text(info.shape, info.free_axes)}]" for info in side)
            for side in (self.inputs, self.outputs)
        )
        return f"<jacl.Model {inputs} -> {outputs}, profile {self.profile!r}>"

    def _repr_html_(self) -> str:
        return network_html(self._program.network)


def build_model(network: Network) -> Model:
    """Apply the load-time passes to a network, and put its constants on the default device."""
    network.require_supported()
    graph = prepare(network.graph)
    signature = Signature.of(network)
    resizer = Resizer.of(network, graph) if signature.has_free_axes else None
    constants = _on_device(graph.constants)
    leaves = tuple(map(weakref.ref, jax.tree.leaves(constants)))
    return Model(signature, Program(network, dataclasses.replace(graph, constants={}), resizer, leaves), constants)


def sized_for(model: Model, inputs: Sequence[AnyArray]) -> Model:
    """Return the model whose free axes have the lengths that they have in a call's inputs."""
    signature, resizer = model._signature, model._program.resizer
    if resizer is None:
        return model
    shapes = signature.sample_shapes(inputs)
    if (sized := model._sizes.get(shapes)) is None:
        signature.read(signature.check(inputs))
        planned = resizer.at(shapes)
        graph = dataclasses.replace(planned.graph, constants={})
        program = Program(planned.network, graph, is_checked=model._program.is_checked)
        sized = Model(Signature.of(planned.network), program, _on_device(planned.constants(model._constants)))
        remember(model._sizes, shapes, sized)
    return sized


def network_of(model: Model) -> Network:
    """Return the network from which a model was built."""
    return model._program.network


def graph_of(model: Model, inputs: Sequence[AnyArray]) -> tuple[Graph, tuple[bool, ...]]:
    """Check a call's inputs. Return the graph that it runs, without its guards, and which inputs have a batch axis."""
    sized = sized_for(model, inputs).unchecked()
    sized._signature.read(sized._signature.check(inputs))
    return dataclasses.replace(sized._program.call.graph, constants=sized._constants), sized._signature.batched


def split_samples(model: Model, inputs: Sequence[AnyArray]) -> list[list[np.ndarray]]:
    """Check a call's inputs as the model does, and return them sample by sample."""
    return sized_for(model, inputs)._signature.split_samples(inputs)


def _on_device(constants: Mapping[int, Stored]) -> dict[int, Stored]:
    def placed(array: Array) -> jax.Array:
        return array if isinstance(array, jax.Array) else jax.device_put(np.array(array))

    with jax.core.eval_context():  # A model may be loaded while a function is traced.
        return jax.tree.map(placed, dict(constants))


def _can_embed(leaf: object) -> bool:
    """Return whether a leaf is a concrete array that the user has not placed on particular devices."""
    return isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer) and not leaf.committed
