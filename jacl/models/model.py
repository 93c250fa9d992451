"""A loaded model: a callable pytree that runs a program over a batch."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jacl.core.errors import naming, require
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, spec_of, values_of
from jacl.models.program import Program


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

    def read(self, inputs: Sequence[Any]) -> list[Any]:
        """Check a call's inputs, and return their stored values."""
        with naming("model"):
            expected = len(self.inputs)
            require(len(inputs) == expected, "the number of inputs", len(inputs), f"the model takes {expected}")
            self._check(tuple(spec_of("an input", array) for array in inputs))
        return [values_of(array) for array in inputs]

    def _check(self, specs: tuple[Spec, ...]) -> None:
        for position, (info, given) in enumerate(zip(self.inputs, specs, strict=True)):
            _check_input(f"input {position} ({info.name!r})", info, given)
        sizes = [given.shape[0] for info, given in zip(self.inputs, specs, strict=True) if info._is_batched]
        require(len(set(sizes)) <= 1, "the list of batch sizes", sizes, "all inputs must have the same")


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
        outputs = self._run(inputs, self._program.outputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def intermediates(self, *inputs: Any) -> collections.OrderedDict[str, jax.Array]:
        """Return the inputs and every activation, by tensor name, in execution order.

        An empty or repeated name gains `#` and the tensor's index in the file.
        """
        activations = self._program.activations
        return collections.OrderedDict(zip(activations, self._run(inputs, tuple(activations.values())), strict=True))

    def initial_state(self, batch_size: int = 1) -> Any:
        """Return the first state for `step`: a pytree, which is empty if the model keeps no state."""
        return ()

    def step(self, state: Any, *inputs: Any) -> tuple[Any, Any]:
        """Run the model from `state`, and return `(next state, outputs)`, as `jax.lax.scan` asks."""
        with naming("model.step"):
            is_state = isinstance(state, tuple) and not state
            require(is_state, "state", state, "it must come from initial_state or from an earlier step")
        return state, self(*inputs)

    def _run(self, inputs: Sequence[Any], wanted: tuple[int, ...]) -> list[jax.Array]:
        values = self._signature.read(inputs)
        return _run_batch(self._constants, values, signature=self._signature, program=self._program, wanted=wanted)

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


@functools.partial(jax.jit, static_argnames=("signature", "program", "wanted"))
def _run_batch(
    constants: Any, inputs: list[jax.Array], *, signature: Signature, program: Program, wanted: tuple[int, ...]
) -> list[jax.Array]:
    """Map the one-sample program over the batch, so that no batch size built into the graph matters."""
    batched = [info._is_batched for info in signature.inputs]
    if all(array.shape[0] == 1 for array, mapped in zip(inputs, batched, strict=True) if mapped):
        return program.run(constants, inputs, wanted)
    samples = [array[:, None] if mapped else array for array, mapped in zip(inputs, batched, strict=True)]
    axes = [0 if mapped else None for mapped in batched]
    results = jax.vmap(lambda sample: program.run(constants, sample, wanted), (axes,))(samples)
    return [result[:, 0] if result.shape[1:2] == (1,) else result for result in results]
