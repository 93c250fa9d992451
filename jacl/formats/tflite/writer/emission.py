"""The context in which one node of a graph becomes operators of a file."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tflite
from jax.typing import ArrayLike

from jacl.core import types
from jacl.core.quantization import FixedPoint
from jacl.core.spec import Spec
from jacl.formats.tflite.runtimes import common, runtime_of
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.translators import TRANSLATORS
from jacl.formats.tflite.writer.contents import FileOperator
from jacl.formats.tflite.writer.scope import Scope
from jacl.graph.ir import Node

_HIGHEST_RANK = 6
# The dtypes that LiteRT takes, apart from those that `TRANSLATORS` lists.
_MORE_DTYPES = common.by_operator(
    {
        "bool int64": "TRANSPOSE BROADCAST_TO TILE STRIDED_SLICE SLICE CONCATENATION GATHER GATHER_ND SELECT_V2 "
        "REVERSE_V2 PAD PADV2 EQUAL NOT_EQUAL",
        "int64": "ADD SUB MUL NEG MINIMUM MAXIMUM GREATER GREATER_EQUAL LESS LESS_EQUAL SUM MEAN REDUCE_PROD "
        "REDUCE_MAX REDUCE_MIN PACK SPLIT_V STABLEHLO_SCATTER",
        "uint16 uint32 int64 float16 bfloat16 float64 complex64": "CAST",
        "uint16 uint32": "BITWISE_XOR RIGHT_SHIFT",
        "uint16 uint32 int64 uint64 float16 bfloat16 float64": "BITCAST",
        "int4": "EMBEDDING_LOOKUP",
        "bool": "IF STABLEHLO_PAD",
    }
)
_TAKE_ANY_DTYPE = ("RESHAPE", "WHILE")


class Emission:
    """What an emitter sees of its node.

    Attributes:
        x: The spec of the first operand, and `y` that of the first result.
    """

    def __init__(self, scope: Scope, node: Node, name: str) -> None:
        self.scope, self.node, self.name = scope, node, name
        self.config: Any = node.config
        self.x, self.y = (node.operands or node.outputs)[0].spec, node.outputs[0].spec
        for value in (*node.operands, *node.outputs):
            refuse_if(isinstance(value.spec.quantization, FixedPoint), "FixedPoint values")
            refuse_if(value.spec.dtype.name.upper() not in vars(tflite.TensorType), f"{value.spec.dtype} values")
        self.limit_rank(_HIGHEST_RANK)

    @property
    def is_for_micro(self) -> bool:
        return runtime_of(self.scope.file.profile).is_for_microcontrollers

    def limit_rank(self, highest: int) -> None:
        refuse_if(max(self.x.ndim, self.y.ndim) > highest, f"a rank above {highest} here")

    def input(self, position: int = 0, role: str = "constant") -> int:
        return self.scope.read(self.node.operands[position], f"{self.name}/{role}")

    def inputs(self) -> list[int]:
        return [self.input(position) for position in range(len(self.node.operands))]

    def known(self, position: int) -> np.ndarray | None:
        """Return an operand's values if it is a constant."""
        values = self.scope.graph.constants.get(self.node.operands[position].id)
        return None if values is None else np.asarray(values)

    def constant(self, role: str, values: ArrayLike | Sequence[object], like: Spec | None = None) -> int:
        """Add a constant with the dtype and quantization of `like`, or one of int32."""
        like = like or Spec((), np.dtype(np.int32))
        data = np.asarray(values, like.dtype)
        return self.scope.target.declare(f"{self.name}/{role}", like._replace(shape=data.shape), data)

    def require_one_quantization(self, first_operand: int = 0) -> None:
        """Refuse to rescale in a kernel that only looks at stored values."""
        specs = [value.spec for value in self.node.operands[first_operand:]]
        refuse_if(any(spec.quantization != self.y.quantization for spec in specs), "a change of quantization here")

    @property
    def activation(self) -> dict[str, int]:
        """The option for the fused activation."""
        name = (self.config.activation or "none").upper()
        return {"FusedActivationFunction": getattr(tflite.ActivationFunctionType, name)}

    def emit(self, name: str, inputs: Sequence[int | None], table: str | None = None, **options: object) -> None:
        """Add the operator that writes the node's results."""
        outputs = [self.scope.write(value, self.name) for value in self.node.outputs]
        self.add(FileOperator(name, inputs, outputs, table, options))

    def step(self, name: str, inputs: Sequence[int], spec: Spec, table: str | None = None, **options: object) -> int:
        """Add an operator on the way to the node's results, and return the tensor that it writes."""
        output = self.scope.target.declare(f"{self.name}/{name.lower()}", spec)
        self.add(FileOperator(name, inputs, [output], table, options))
        return output

    def reshaped(self, tensor: int, spec: Spec) -> int:
        """Return a new tensor with the same stored values."""
        return self.scope.reshaped(tensor, spec, f"{self.name}/reshape")

    def add(self, operator: FileOperator) -> None:
        """Add an operator, if runtimes have it for the dtype of its values."""
        name, dtype = operator.name, self.scope.target.layer(operator).x.dtype
        is_taken = name in _TAKE_ANY_DTYPE or dtype in (*TRANSLATORS[name].kinds, *_MORE_DTYPES.get(name, ()))
        refuse_if(not is_taken, f"{name} of {dtype}")
        self.scope.add(operator, self.name)

    def require_real_or_wide(self) -> None:
        """Runtimes take narrow integers in arithmetic only as quantized values."""
        kinds = {types.type_of(value.spec) for value in self.node.operands}
        refuse_if(kinds & set(types.INTEGERS) - {"int32", "int64"}, "arithmetic on plain integers of this width")


def refuse_if(condition: object, what: str) -> None:
    if condition:
        raise Unsupported(f"TFLite cannot express {what}")


Emitter = Callable[[Emission], None]
# By the name of an operator, or the kind of an activation.
EMITTERS: dict[str, Emitter] = {}


def emits(*functions: str) -> Callable[[Emitter], Emitter]:
    """Register the decorated function for nodes that compute these functions."""

    def register(emitter: Emitter) -> Emitter:
        EMITTERS.update(dict.fromkeys(functions, emitter))
        return emitter

    return register
