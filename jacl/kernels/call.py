"""A problem together with its operands and its target: what a kernel is chosen for, and then runs."""

import dataclasses
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

import jax

from jacl.core import dtypes
from jacl.core.explanation import Target
from jacl.kernels.problems import Contraction, Convolution, Matmul, Problem, as_convolution

_Problem = TypeVar("_Problem", bound=Problem, covariant=True)
_Packed = TypeVar("_Packed", covariant=True)


@dataclasses.dataclass(frozen=True)
class Call(Generic[_Problem, _Packed]):
    """All that the choice of a kernel may depend on. A choice reads only the arrays' shapes and dtypes."""

    problem: _Problem
    inputs: tuple[Any, ...]
    packed: _Packed
    target: Target
    backend: str

    @property
    def x(self) -> Any:
        """The first input. Any others are further operands of a map, or of the rules of an epilogue."""
        return self.inputs[0]

    @property
    def result(self) -> jax.ShapeDtypeStruct:
        result = self.problem.result_for(self.x, self.packed)
        assert result is not None
        return result

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


AnyCall = Call[Any, Any]
# Returns None if it holds for a call, and otherwise the reason why not.
Condition = Callable[[AnyCall], str | None]


def as_nhwc(call: Call[Contraction, _Packed]) -> Call[Convolution, _Packed]:
    """Return a product as a convolution of NHWC images. Inputs that are only specs stay so."""
    convolution = dataclasses.replace(as_convolution(call.problem, call.x)[0], channels_first=False)

    def arranged(x: Any) -> Any:
        shape = as_convolution(call.problem, x)[1]
        if not isinstance(x, jax.Array):
            return x if shape == x.shape else jax.ShapeDtypeStruct(shape, x.dtype)
        if isinstance(call.problem, Matmul):
            return jax.lax.expand_dims(x, [2])
        return x.transpose(0, 2, 3, 1) if getattr(call.problem, "channels_first", False) else x

    return Call(convolution, tuple(map(arranged, call.inputs)), call.packed, call.target, call.backend)


def on_nhwc(run: Callable[[AnyCall], jax.Array], writes_planes: bool = False) -> Callable[[AnyCall], jax.Array]:
    """Let a kernel for NHWC convolutions take any product. XLA rearranges its input and its result.

    With `writes_planes`, the kernel itself can give NCHW floats.
    """

    def rearranged(call: AnyCall) -> jax.Array:
        own = as_nhwc(call)
        if isinstance(call.problem, Matmul):
            return jax.lax.squeeze(run(own), [2])
        # Many channels of half floats fill too little of each sector at a time.
        dtype = call.result.dtype
        is_faster = dtype == dtypes.FLOAT32 or (dtypes.is_float(dtype) and call.problem.outputs <= 64)
        if call.problem.channels_first and writes_planes and is_faster:
            return run(own.replace(problem=dataclasses.replace(own.problem, result_channels_first=True)))
        return run(own).transpose(0, 3, 1, 2) if call.problem.channels_first else run(own)

    return rearranged
