"""Operators whose second operand may be a `QuantizedWeight`. They run as their float forms do on such a leaf."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import jax

from jacl.core import dtypes
from jacl.core.annotations import TypeForm
from jacl.core.errors import naming, require
from jacl.core.operator import Operator
from jacl.core.plan import Plan, compiled
from jacl.core.recording import is_recording
from jacl.core.spec import Spec, require_plain
from jacl.ops.linear.quantized_weight import QuantizedWeight, is_quantized
from jacl.ops.linear.weighted import WeightedOperator


@dataclasses.dataclass(frozen=True)
class _Described:
    shape: tuple[int, ...]


class MatrixOperator(Operator):
    """`interpreter` is `with_quantized_weights`, which its own package sets, since that is built on this one."""

    interpreter: ClassVar[Callable[[Callable[..., jax.Array]], Callable[..., jax.Array]]]

    def _public_type(self, parameter: inspect.Parameter) -> TypeForm:
        kind = super()._public_type(parameter)
        return kind | QuantizedWeight if parameter.name == self._array_names[1] else kind

    def _describe(self, name: str, value: Any) -> Any:
        if name != self._array_names[1] or not is_quantized(value):
            return super()._describe(name, value)
        require(not is_recording(), name, "a QuantizedWeight", "trace takes floats: pass its dequantize()")
        return _Described(value.shape)

    def _plan_for(self, arguments: dict[str, Any]) -> Plan:
        x_name, name = self._array_names[:2]
        x, w = arguments[x_name], arguments[name]
        if not isinstance(w, _Described):
            return super()._plan_for(arguments)
        require_plain(x_name, x, dtypes.FLOATS)
        floats = super()._plan_for(arguments | {name: Spec(w.shape, x.dtype)})
        return Plan(floats.output, compiled(_on_quantized_weight, operator=self, config=arguments["config"]))


class FullyConnectedOperator(MatrixOperator, WeightedOperator):
    def prepare(self, x: Any, w: Any, bias: Any = None, **kwargs: Any) -> Any:
        with naming(f"{self.__name__}.prepare"):
            require(not is_quantized(w), "w", w, "it is packed already: pass it to the operator itself")
        return super().prepare(x, w, bias, **kwargs)


def _on_quantized_weight(*arrays: Any, operator: Operator, config: Any) -> jax.Array:
    def on_floats(x: jax.Array, w: jax.Array, *bias: jax.Array | None) -> jax.Array:
        return operator(x, w.astype(x.dtype), *bias, config=config)

    return MatrixOperator.interpreter(on_floats)(*arrays)
