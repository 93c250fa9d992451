"""A loaded model: a callable pytree that runs a program over a batch."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core.errors import naming, require
from jacl.core.primitives import is_eager
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, spec_of, values_of
from jacl.models.batching import Embedded, run_batch
from jacl.models.program import Program

_MOST_EMBEDDED_BYTES = 2**26
# Only an outermost jit may set options. By default XLA leaves half of an AVX-512 register unused.
_COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


@dataclasses.dataclass(frozen=True)
class TensorInfo:
    """An input or an output of a model. `quantization` is None for floats and plain integers."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    quantization: Quantization | None

    @property
    def _is_batched(self) -> bool:
        return self.shape[:1] == (1,)


@dataclasses.dataclass(frozen=True, eq=False)
class Signature:
    """What a model takes and gives."""

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    profile: str

    @property
    def batched(self) -> tuple[bool, ...]:
        """Which inputs have a batch axis."""
        return tuple(info._is_batched for info in self.inputs)

    def check_dtypes(self, inputs: Sequence[Any]) -> None:
        """Refuse, before jit, what it would narrow or misreport. This is all that a repeated call checks."""
        if [getattr(array, "dtype", None) for array in inputs] != self._dtypes:
            self.read(inputs)

    def read(self, inputs: Sequence[Any]) -> list[Any]:
        """Check a call's inputs, and return their stored values."""
        with naming("model"):
            expected = len(self.inputs)
            require(len(inputs) == expected, "the number of inputs", len(inputs), f"the model takes {expected}")
            for position, (info, array) in enumerate(zip(self.inputs, inputs, strict=True)):
                name = f"input {position} ({info.name!r})"
                _check_input(name, info, spec_of(name, array))
            sizes = [array.shape[0] for info, array in zip(self.inputs, inputs, strict=True) if info._is_batched]
            require(len(set(sizes)) <= 1, "the list of batch sizes", sizes, "all inputs must have the same")
        return [values_of(array) for array in inputs]

    @functools.cached_property
    def _dtypes(self) -> list[np.dtype]:
        return [info.dtype for info in self.inputs]


def _check_input(name: str, info: TensorInfo, given: Spec) -> None:
    if given.dtype != info.dtype:
        can_quantize = info.quantization is not None and jnp.issubdtype(given.dtype, jnp.floating)
        advice = ": convert it with jacl.quantize and the input's quantization" if can_quantize else ""
        require(False, name, given, f"the model takes {info.dtype}{advice}")
    if given.quantization not in (None, info.quantization):
        require(False, name, given, f"the model takes {info.quantization}")
    start = int(info._is_batched)
    if given.ndim != len(info.shape) or given.shape[start:] != info.shape[start:]:
        shape = ", ".join(map(str, ("batch",) * start + info.shape[start:]))
        advice = ": add a batch axis" if start and given.shape == info.shape[1:] else ""
        require(False, name, given, f"the model takes shape [{shape}]{advice}")


@jax.tree_util.register_pytree_node_class
class Model:
    """A network from `load_tflite`: a callable pytree whose leaves are its prepared weights.

    It hashes by identity, so both `jax.jit(model)` and passing it as an argument work. Inputs and outputs
    are plain arrays of the file's dtypes. If the file's batch size is 1, any batch size works and equals
    a loop over the samples; an input without a leading 1 is shared by the batch.
    """

    def __init__(self, signature: Signature, program: Program, constants: Mapping[int, Any]) -> None:
        self._signature, self._program, self._constants = signature, program, constants
        self._compiled: dict[tuple[Callable[..., Any], bool], Callable[..., Any]] = {}

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """Each input's name, shape, dtype and quantization, in the file's order."""
        return self._signature.inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """Each output's name, shape, dtype and quantization, in the file's order."""
        return self._signature.outputs

    @property
    def profile(self) -> str:
        """The runtime whose integer results this model gives."""
        return self._signature.profile

    def __call__(self, *inputs: Any) -> Any:
        """Run the model from its initial state. One output comes as an array, several as a tuple."""
        return self._call(_outputs, inputs)

    def intermediates(self, *inputs: Any) -> collections.OrderedDict[str, jax.Array]:
        """Return the inputs and every activation, by tensor name, in execution order.

        An empty or repeated name gains `#` and the tensor's index in the file.
        """
        return self._call(_intermediates, inputs)

    def initial_state(self, batch_size: int = 1) -> Any:
        """Return the first state for `step`: a pytree, which is empty if the model keeps no state."""
        return ()

    def step(self, state: Any, *inputs: Any) -> tuple[Any, Any]:
        """Run the model from `state`, and return `(next state, outputs)`, as `jax.lax.scan` asks."""
        with naming("model.step"):
            is_state = isinstance(state, tuple) and not state
            require(is_state, "state", state, "it must come from initial_state or from an earlier step")
        return state, self(*inputs)

    def _call(self, function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
        self._signature.check_dtypes(inputs)
        key = function, is_eager()
        if key not in self._compiled:  # The model owns its jitted functions, so their code is freed with it.
            self._compiled[key] = self._jit(*key)
        return self._compiled[key](*inputs)

    def _jit(self, function: Callable[..., Any], outermost: bool) -> Callable[..., Any]:
        """Compile the constants into the program if possible, which makes calls cheaper. Else pass them."""
        leaves = jax.tree.leaves(self._constants)
        if not all(map(_is_free, leaves)) or sum(leaf.nbytes for leaf in leaves) > _MOST_EMBEDDED_BYTES:
            return functools.partial(_with_arguments(function), self._signature, self._program, self._constants)
        bound = functools.partial(function, self._signature, self._program, Embedded(self._constants))
        bound.__name__ = "model"  # type: ignore[attr-defined]
        return jax.jit(bound, compiler_options=_COMPILER_OPTIONS if outermost else None)

    def tree_flatten(self) -> tuple[tuple[Any], tuple[Signature, Program]]:
        return (self._constants,), (self._signature, self._program)

    @classmethod
    def tree_unflatten(cls, structure: tuple[Signature, Program], children: Any) -> Self:
        return cls(*structure, *children)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(str(Spec(info.shape, info.dtype)) for info in side) for side in (self.inputs, self.outputs)
        )
        return f"<jacl.Model {inputs} -> {outputs}, profile {self.profile!r}>"


def _outputs(signature: Signature, program: Program, constants: Any, *inputs: Any) -> Any:
    outputs = run_batch(program, constants, signature.read(inputs), signature.batched, program.outputs)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _intermediates(signature: Signature, program: Program, constants: Any, *inputs: Any) -> Any:
    wanted = tuple(program.activations.values())
    activations = run_batch(program, constants, signature.read(inputs), signature.batched, wanted)
    return collections.OrderedDict(zip(program.activations, activations, strict=True))


@functools.cache
def _with_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, static_argnums=(0, 1))


def _is_free(leaf: Any) -> bool:
    """Tell arrays with known values, which the user has not placed on particular devices."""
    return isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer) and not leaf.committed
