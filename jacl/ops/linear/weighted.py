"""Operators with weights and a bias, which can be prepared once."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jacl.arithmetic.steps.multipliers import split_words
from jacl.core import dtypes
from jacl.core.annotations import DependsOnConfig, TypeForm
from jacl.core.config import Config
from jacl.core.errors import naming, require
from jacl.core.operator import Operator
from jacl.core.plan import Plan
from jacl.core.pytree import pytree, static
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec, spec_of, values_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class WeightedPlan(Plan):
    """A plan whose `compute(x, w, bias, ...)` equals `apply(x, pack(w, bias))`. Blockwise scales follow `w`."""

    pack: Callable[..., Any]
    apply: Callable[[Any, Any], Any]


class _Preparation(NamedTuple):
    """The call for which weights were prepared."""

    operator: str
    config: Config
    x_dtype: np.dtype
    x_quantization: Quantization | None
    w: Spec
    bias: Spec | None
    scales: Spec | None = None


@pytree
class PreparedWeights:
    """Weights and bias in the form that kernels read: a pytree made by an operator's `prepare`.

    It is packed for one device, and serves any batch size and image size. Another device unpacks it on each call. It
    is no storage format: its leaves may change from one release to the next.
    """

    _packed: Any
    _preparation: _Preparation = static()

    @property
    def _fingerprint(self) -> _Preparation:
        return self._preparation

    def __repr__(self) -> str:
        return f"PreparedWeights({self._preparation.operator}, w={self._preparation.w})"


class WeightedOperator(Operator):
    """An operator `(x, w, bias=None, *, config)`, in which `w` may be `PreparedWeights`."""

    def prepare(self, x: Any, w: Any, *others: Any, **kwargs: Any) -> PreparedWeights:
        """Do once the work that depends on the weights and the bias alone.

        Pass the result in place of `w`, with no bias and the same config. `x` may be a spec: only its dtype and
        quantization are fixed, and its shape and device say what to pack for. Outside jit, the weights' values also
        prove bounds on the accumulators, which permit faster kernels.
        """
        arguments = self._bind((x, w, *others), kwargs)
        with naming(f"{self.__name__}.prepare"):
            require(not isinstance(w, PreparedWeights), "w", w, "it is prepared already")
        plan = self._plan(arguments)
        assert isinstance(plan, WeightedPlan)
        (values, *constants), given = self._values(arguments), spec_of("x", x)
        specs = {name: self._describe(name, arguments[name]) for name in self._array_names[1:]}
        preparation = _Preparation(self.__name__, arguments["config"], given.dtype, given.quantization, **specs)
        with _for_device_of(values):
            packed = plan.pack(*constants)
        return PreparedWeights(jax.tree.map(_on_device, packed), preparation)

    @property
    def _takes_blocks(self) -> bool:
        return "scales" in self._array_names

    def _public_type(self, parameter: inspect.Parameter) -> TypeForm:
        kind = super()._public_type(parameter)
        return kind | PreparedWeights if parameter.name == "w" else kind

    def _describe(self, name: str, value: Any) -> Any:
        if name == "w" and isinstance(value, PreparedWeights):
            return value._preparation
        described = super()._describe(name, value)
        if name == "w" and isinstance(described, Spec) and described.dtype == dtypes.INT4 and not self._takes_blocks:
            return described._replace(dtype=dtypes.INT8)  # `_values` widens them, for the int8 kernels.
        return described

    def _check_array(self, name: str, spec: Spec, x64: bool) -> None:
        if (name, spec.dtype) != ("bias", dtypes.INT64):  # That one enters jit as pairs of words.
            super()._check_array(name, spec, x64)

    def _values(self, arguments: dict[str, Any]) -> list[Any]:
        x, w, bias = values_of(arguments["x"]), arguments["w"], values_of(arguments["bias"])
        if isinstance(w, PreparedWeights):
            return [x, w._packed]
        if self._takes_blocks:
            return super()._values(arguments)
        return [x, _widened(values_of(w)), _as_words(bias) if bias is not None and bias.dtype == dtypes.INT64 else bias]

    def _plan_for(self, arguments: dict[str, Any]) -> Plan:
        prepared = arguments["w"]
        if not isinstance(prepared, _Preparation):
            return super()._plan_for(arguments)
        x, config = arguments["x"], arguments["config"]
        require(prepared.operator == self.__name__, "w", f"prepared by {prepared.operator}", "this is another operator")
        for name in self._array_names[2:]:
            require(arguments[name] is None, name, arguments[name], f"prepared weights hold their {name} already")
        require(config == prepared.config, "config", config, f"w was prepared for {prepared.config}")
        require(x.dtype == prepared.x_dtype, "x", x, f"w was prepared for {prepared.x_dtype}")
        require(x.quantization == prepared.x_quantization, "x", x, f"w was prepared for {prepared.x_quantization}")
        plan = super()._plan_for(arguments | {name: getattr(prepared, name) for name in self._array_names[1:]})
        assert isinstance(plan, WeightedPlan)
        return Plan(plan.output, plan.apply, kernel=plan.kernel)


def weighted_operator(types: Sequence[str], **options: Any) -> Callable[[Callable[..., Plan]], WeightedOperator]:
    """Decorate the planner of an operator that has weights. The arguments are those of `Operator`."""
    options.setdefault("returns", DependsOnConfig)
    return lambda planner: WeightedOperator(planner, types, **options)


def concrete(*arrays: Any) -> Any:
    """Return NumPy arrays, which pack without compiling, unless one of these is traced. Then all are JAX's."""
    is_traced = any(isinstance(values, jax.core.Tracer) for values in arrays)
    return jax.tree.map(jax.numpy.asarray if is_traced else np.asarray, arrays)


def _widened(w: Any) -> Any:
    if w.dtype != dtypes.INT4:
        return w
    return jax.ShapeDtypeStruct(w.shape, np.int8) if isinstance(w, jax.ShapeDtypeStruct) else w.astype(np.int8)


def _as_words(bias: Any) -> Any:
    if isinstance(bias, jax.ShapeDtypeStruct):
        return jax.ShapeDtypeStruct((*bias.shape, 2), np.int32)
    return jax.lax.bitcast_convert_type(bias, np.int32) if isinstance(bias, jax.Array) else split_words(bias)


def _for_device_of(x: Any) -> contextlib.AbstractContextManager[object]:
    is_placed = isinstance(x, jax.Array) and not isinstance(x, jax.core.Tracer) and x.committed
    if not is_placed:
        return contextlib.nullcontext()
    return jax.default_device(min(x.sharding.addressable_devices, key=lambda device: device.id))


def _on_device(leaf: Any) -> jax.Array:
    """The copy keeps the result apart from NumPy arrays that the caller may change later."""
    return leaf if isinstance(leaf, jax.Array) else jax.device_put(np.array(leaf, order="C"))
