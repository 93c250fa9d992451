"""The wrapper that turns a planning function into a public operator."""

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal

import jax
import numpy as np
from jax.typing import DTypeLike

from jacl.core import eager
from jacl.core.annotations import AnyArray, DependsOnConfig, LikeInput, PlainArray, TypeForm, members, substitute
from jacl.core.config import Config, Reader
from jacl.core.errors import ValidationError, invalid, naming, require
from jacl.core.explanation import Explanation, Target, explain
from jacl.core.plan import Plan
from jacl.core.primitives import is_eager
from jacl.core.quantization import QuantizedArray, fit
from jacl.core.recording import is_recording, record
from jacl.core.snapshots import snapshot
from jacl.core.spec import Spec, abstract, describe, leaves_of, spec_of, values_of, wrap
from jacl.core.types import require_type

REGISTRY: dict[str, "Operator"] = {}
_MOST_PLANS = 1024
_NUMPY_VALUES = (np.ndarray, np.generic)
Platform = Literal["cpu", "cuda", "rocm", "tpu"]


class Operator:
    """The type of every operator: a pure, jitted function of arrays and a static config.

    Attributes:
        config_type: The class of the operator's `config` argument.
    """

    __name__: str

    def __init__(
        self,
        planner: Callable[..., Plan],
        types: Sequence[str],
        rounding: tuple[str, ...] = (),
        static: Mapping[str, Reader] | None = None,
        groups: Mapping[str, type] | None = None,
        returns: TypeForm = LikeInput,
        like: str | None = None,
    ) -> None:
        """Wrap a planner. Plans are cached, so a repeated call costs a dictionary look-up and a jitted call.

        Args:
            planner: A function with the operator's signature, which receives a `Spec` in place of each array,
                checks them, and returns a `Plan`.
            types: The kinds of array that the first argument may be. The manual's table and the tests read them.
            rounding: The operations in the profiles' table by whose rules the operator rounds.
            static: A reader for each parameter that is not an array.
            groups: The tuple type of each parameter that holds several arrays.
            returns: The type of the result, for type checkers. It may hold `LikeInput` and `DependsOnConfig`.
            like: The parameter that those two markers follow, if it is not the first.
        """
        functools.update_wrapper(self, planner)
        signature = inspect.signature(planner)
        self.config_type: type[Config] = signature.parameters["config"].annotation
        self._planner, self._types, self._rounding = planner, types, rounding
        self._static, self._groups = static or {}, groups or {}
        self._defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
        self._array_names = [name for name in self._defaults if name != "config" and name not in self._static]
        self._returns, self._like = returns, like or next(iter(self._array_names), None)
        self.__signature__ = self._public_signature(signature)
        self.__doc__ = f"{self._call_form()}\n\n{inspect.getdoc(planner)}"
        self._cached_plan = functools.lru_cache(maxsize=_MOST_PLANS)(self._make_plan)
        self._valid_forms: set[Hashable] = set()
        REGISTRY[self.__name__] = self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        arguments = self._bind(args, kwargs)
        if not is_eager() or not jax.sharding.get_abstract_mesh().empty:
            plan = self._plan(arguments)
            if is_recording():
                static = {name: arguments[name] for name in (*self._static, "config")}
                return record(self, [arguments[name] for name in self._array_names], static, plan.output)
            values = snapshot(self._values(arguments)) if is_eager() else self._values(arguments)
            return wrap(plan.output, plan.compute(*values, *plan.operands))
        key = self, jax.enable_x64.value, *map(_fingerprint, arguments.values())
        try:
            plan = eager.PLANS[key]
        except (KeyError, TypeError):
            plan = self._plan(arguments)
            eager.remember(key, plan, self._values(arguments))
        function, operands = plan.eager_program
        return wrap(plan.output, function(*map(snapshot, self._values(arguments)), *operands))

    def validate(self, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        """Check a call without computing, and return what `jax.eval_shape` would.

        Arrays may be given as `jax.ShapeDtypeStruct`s, bare or inside a `QuantizedArray`. If `out` is
        given, the result must have its shape, dtype and quantization.
        """
        output = self._plan(self._bind(args, kwargs)).output
        if out is not None:
            with naming(self.__name__):
                expected = describe("out", out)
                if expected != output:
                    given, result = (", ".join(map(str, leaves_of(specs))) for specs in (expected, output))
                    raise ValidationError(f"out is {given}, but the result is {result}")
        return abstract(output)

    def explain(self, *args: Any, platform: Platform | None = None, **kwargs: Any) -> Explanation:
        """Return which kernel a call runs, and why each of the others does not.

        `platform` is "cpu" or "cuda". By default it is that of the first array's device, or JAX's default.
        Kernel names are internal, and may change between releases.
        """
        arguments = self._bind(args, kwargs)
        plan, values = self._plan(arguments), self._values(arguments)
        with naming(self.__name__):
            target = Target.of(next(iter(jax.tree.leaves(values)), None), platform)
        return explain(jax.make_jaxpr(plan.compute)(*values, *plan.operands), target)

    def __repr__(self) -> str:
        return f"<jacl operator {self.__name__}>"

    def _public_signature(self, planner: inspect.Signature) -> inspect.Signature:
        """Replace the planner's annotations, which describe specs, by the types that users pass and receive."""
        parameters = [item.replace(annotation=self._public_type(item)) for item in planner.parameters.values()]
        quantizes = self._like is None or any(kind[0] == "q" for kind in self._types)
        either = jax.Array | QuantizedArray if quantizes else jax.Array
        result = substitute(self._returns, lambda kind: either if kind in (LikeInput, DependsOnConfig) else kind)
        return inspect.Signature(parameters, return_annotation=result)

    def _public_type(self, parameter: inspect.Parameter) -> TypeForm:
        if parameter.annotation is np.dtype:
            return DTypeLike
        if self._groups.get(parameter.name) is tuple:
            return Sequence[AnyArray]
        if Spec not in members(parameter.annotation):
            return parameter.annotation
        is_plain = parameter.name == self._array_names[0] and not any(kind[0] == "q" for kind in self._types)
        array = PlainArray if is_plain else AnyArray
        return array | None if parameter.default is None else array

    def _call_form(self) -> str:
        """Return the docstring's first line. `help()` shows no signature for a callable object before Python 3.13."""
        *arrays, config = self.__signature__.parameters.values()
        names = [item.name if item.default is item.empty else f"{item.name}={item.default!r}" for item in arrays]
        default = "" if config.default is config.empty else f" = {self.config_type.__name__}()"
        return f"{self.__name__}({', '.join([*names, '*', f'config: {self.config_type.__name__}{default}'])})"

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return every argument by name, in the signature's order."""
        form = len(args), *kwargs  # The number of positional arguments, and the keywords.
        if form not in self._valid_forms:  # `Signature.bind` costs as much as a small kernel, so it runs once.
            try:
                self.__signature__.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"{self.__name__}: {error}") from None
            self._valid_forms.add(form)
        return {**self._defaults, **dict(zip(self._defaults, args, strict=False)), **kwargs}

    def _values(self, arguments: dict[str, Any]) -> list[Any]:
        return [values_of(arguments[name]) for name in self._array_names]

    def _plan(self, arguments: dict[str, Any]) -> Plan:
        try:
            described = [self._describe(name, value) for name, value in arguments.items()]
            return self._cached_plan(jax.enable_x64.value, *described)
        except ValidationError:
            with naming(self.__name__):
                raise

    def _describe(self, name: str, value: object) -> Hashable:
        """Return the hashable part of an argument: all that a plan may depend on."""
        if name == "config":
            if not isinstance(value, self.config_type):
                raise invalid(name, value, f"it must be a {self.config_type.__name__}")
            return value
        if name in self._static:
            return self._static[name](name, value)
        if value is None and self._defaults[name] is None:
            return None
        return _describe_group(name, value, self._groups[name]) if name in self._groups else spec_of(name, value)

    def _make_plan(self, x64: bool, *described: Any) -> Plan:
        arguments = dict(zip(self._defaults, described, strict=True))
        for position, name in enumerate(self._array_names):
            is_array = name in self._groups or isinstance(arguments[name], Spec)
            for spec in leaves_of(arguments[name]) if is_array else ():
                self._check_array(name, spec, x64)
                if position == 0:
                    require_type(name, spec, self._types)
        return self._plan_for(arguments)

    def _plan_for(self, arguments: dict[str, Any]) -> Plan:
        return self._planner(**arguments)

    def _check_array(self, name: str, spec: Spec, x64: bool) -> None:
        narrowed = np.dtype(jax.dtypes.canonicalize_dtype(spec.dtype)) if _is_numeric(spec.dtype) else None
        require(narrowed is not None, name, spec, "it must hold numbers in the machine's byte order")
        rule = f"JAX would narrow it to {narrowed} while x64 is off: convert it, or turn x64 on"
        require(x64 or narrowed == spec.dtype, name, spec, rule)
        if spec.quantization is not None:
            with naming(name):  # A transformation may have changed the values since the constructor ran.
                fit(spec.quantization, spec.shape, spec.dtype)


def operator(types: Sequence[str], **options: Any) -> Callable[[Callable[..., Plan]], Operator]:
    """Decorate a planner. The arguments are those of `Operator`."""
    return lambda planner: Operator(planner, types, **options)


def named(planner: Callable[..., Plan], name: str, summary: str) -> Callable[..., Plan]:
    """Set the name and the docstring of a planner that a factory function made."""
    planner.__name__ = planner.__qualname__ = name
    planner.__doc__ = summary
    return planner


def _describe_group(name: str, value: Any, kind: type) -> Hashable:
    if kind is not tuple:
        require(isinstance(value, kind), name, f"a {type(value).__name__}", f"it must be a {kind.__name__}")
        return describe(name, value)
    require(isinstance(value, list | tuple), name, f"a {type(value).__name__}", "it must be a list of arrays")
    require(value, name, value, "it must hold at least one array")
    return tuple(spec_of(f"{name}[{position}]", array) for position, array in enumerate(value))


def _fingerprint(argument: object) -> Hashable:
    """Return an argument's cache key for eager calls. It identifies the plan as a `Spec` does, but costs less."""
    if type(argument) is QuantizedArray:
        return _fingerprint(argument.values), argument.quantization
    if isinstance(argument, _NUMPY_VALUES):
        return argument.shape, argument.dtype
    if isinstance(argument, list | tuple):
        return type(argument), *map(_fingerprint, argument)
    return getattr(argument, "aval", None) or getattr(argument, "_fingerprint", argument)


def _is_numeric(dtype: np.dtype) -> bool:
    return dtype.isnative and (dtype == np.bool_ or jax.dtypes.issubdtype(dtype, np.number))
