"""Writes `jacl/__init__.pyi`, which type checkers and editors read: `python -m tools.stubs`.

No annotation can say that an operator takes arrays where its planner takes specs, or that a config's field accepts
`2` and stores `(2, 2)`. So the stub spells out each operator and config. Other names are re-exported from the source.
"""

import ast
import dataclasses
import inspect
import textwrap
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax

import jacl
from jacl.core.annotations import DependsOnConfig, LikeInput, TypeForm, literal, members, stored_type, union
from tools.signatures import Docstring, attribute_descriptions, parameter_list, type_text

STUB = Path(jacl.__file__).with_suffix(".pyi")

_PREAMBLE = '''\
# `python -m tools.stubs` writes this file from the source. Run it again in place of editing or merging the file.
# mypy: disable-error-code="misc, override"
# pyright: reportIncompatibleMethodOverride=false, reportIncompatibleVariableOverride=false

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar, overload, type_check_only

import jax
import numpy as np
from jax.typing import DTypeLike

from jacl.core.annotations import PlainArray
from jacl.core.operator import Platform
{imports}

__version__: str

__all__ = [
{names}
]

_Int: TypeAlias = int | np.integer
_Float: TypeAlias = float | np.floating | np.integer
_Bool: TypeAlias = bool | np.bool_
_Item = TypeVar("_Item")
_Sequence: TypeAlias = Sequence[_Item] | np.ndarray
_Quantized = TypeVar("_Quantized", bound=QuantizedArray)
_Accepted = TypeVar("_Accepted")
_Stored = TypeVar("_Stored")

@type_check_only
class _QuantizedOrPlain(QuantizedArray, jax.Array):
    """A `QuantizedArray` if the config has an `output`, and otherwise a plain array. It passes for either."""

@type_check_only
class _Field(Generic[_Accepted, _Stored]):
    """A config's field. Its `__set__` gives the type that `dataclasses.replace` accepts."""
    def __get__(self, instance: object, owner: type | None = None) -> _Stored: ...
    def __set__(self, instance: object, value: _Accepted) -> None: ...
'''
# Configs also take NumPy's scalars and vectors.
_LOOSE = {int: "_Int", float: "_Float", bool: "_Bool", Sequence: "_Sequence"}


def text() -> str:
    """Return the whole stub."""
    exports = {name: getattr(jacl, name) for name in jacl.__all__}
    configs = {name: _config(value) for name, value in exports.items() if _is_config(value)}
    operators = {name: _operator(value) for name, value in exports.items() if isinstance(value, jacl.Operator)}
    imports = [
        f"from {module} import {name} as {name}" for module, name in _imports() if name not in configs | operators
    ]
    preamble = _PREAMBLE.format(imports="\n".join(imports), names="\n".join(f'    "{name}",' for name in exports))
    return "\n".join([preamble, *configs.values(), *operators.values()])


def _is_config(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, jacl.Config) and value is not jacl.Config


def _imports() -> Iterator[tuple[str | None, str]]:
    """Yield the module and the name of each export, as `jacl/__init__.py` imports it."""
    for statement in ast.parse(STUB.with_suffix(".py").read_text(encoding="utf-8")).body:
        if isinstance(statement, ast.ImportFrom):
            yield from ((statement.module, alias.name) for alias in statement.names if alias.name in jacl.__all__)


def _quoted(docstring: str) -> str:
    escaped = docstring.replace("\\", "\\\\").replace('"""', '\\"""')
    return f'"""{escaped}\n"""' if "\n" in escaped or escaped.endswith('"') else f'"""{escaped}"""'


def _block(header: str, body: Sequence[str]) -> str:
    return "\n".join([header, *(textwrap.indent(part, "    ") for part in body)])


def _method(name: str, parameters: Sequence[str], result: str, docstring: str | None = None) -> str:
    header = f"def {name}({', '.join(['self', *parameters])}) -> {result}:"
    return _block(header, [_quoted(docstring)]) if docstring else f"{header} ..."


def _config(kind: type[jacl.Config]) -> str:
    docstring, descriptions = Docstring.of(kind).text, attribute_descriptions(kind)
    accepted = {field.name: type_text(_in_both_cases(field.type), _LOOSE) for field in dataclasses.fields(kind)}
    body = [_quoted(docstring)]
    for field in dataclasses.fields(kind):
        stored = type_text(stored_type(field.metadata["reader"]))
        body.append(f"{field.name}: _Field[{accepted[field.name]}, {stored}] = ...")
        body += [_quoted(descriptions[field.name])] if field.name in descriptions else []
    body.append(_method("__init__", parameter_list(inspect.signature(kind), accepted), "None"))
    decorator = "@dataclass(frozen=True, kw_only=True, eq=False, init=False)"
    return _block(f"{decorator}\nclass {kind.__name__}({kind.__mro__[1].__name__}):", body) + "\n"


def _in_both_cases(form: TypeForm) -> TypeForm:
    """Add "SAME" to a choice that has "same", and "nhwc" to one that has "NHWC"."""
    if len(members(form)) > 1:
        return union(map(_in_both_cases, members(form)))
    if typing.get_origin(form) is not typing.Literal:
        return form
    return literal([*typing.get_args(form), *(name.swapcase() for name in typing.get_args(form))])


def _operator(operator: jacl.Operator) -> str:
    name, docstring = operator.__name__, Docstring.of(operator).text
    signature = operator.__signature__
    body = [f"config_type: type[{operator.config_type.__name__}]"]
    body += _overloads("__call__", operator, docstring)
    body += _overloads("validate", operator)
    explained = parameter_list(signature, _types(operator, abstract=True))
    body.append(_method("explain", [*explained, "platform: Platform | None = None"], "Explanation"))
    if isinstance(operator, jacl.WeightedOperator):
        types = _types(operator) | {"x": _types(operator, abstract=True)["x"], "w": "PlainArray | QuantizedArray"}
        body.append(_method("prepare", parameter_list(signature, types), "PreparedWeights"))
    kind = f"_{name.title().replace('_', '')}Operator"
    base = next(parent.__name__ for parent in type(operator).__mro__ if parent.__name__ in jacl.__all__)
    declaration = _block(f"@type_check_only\nclass {kind}({base}):", body)
    return f"{declaration}\n\n{name}: {kind}\n{_quoted(docstring)}\n"


def _types(operator: jacl.Operator, *, abstract: bool = False) -> dict[str, str]:
    """Return each parameter's type. `validate` and `explain` are `abstract`: they also take an array's spec."""
    plain = "PlainArray | jax.ShapeDtypeStruct" if abstract else "PlainArray"
    parameters = operator.__signature__.parameters
    return {name: type_text(item.annotation).replace("PlainArray", plain) for name, item in parameters.items()}


def _overloads(method: str, operator: jacl.Operator, docstring: str | None = None) -> list[str]:
    """Declare `__call__` or `validate`: once, or once for each kind of input if the result depends on that."""
    abstract = method == "validate"
    types = _types(operator, abstract=abstract)
    methods: list[str] = []
    for given, result in _results(operator, abstract).items():
        narrowed = {operator._like: _narrowed(types[operator._like], given)} if operator._like and given else {}
        parameters = parameter_list(operator.__signature__, types | narrowed) + ["out: object = None"] * abstract
        methods.append(_method(method, parameters, result, None if methods else docstring))
    return methods if len(methods) == 1 else [f"@overload\n{declaration}" for declaration in methods]


def _narrowed(array_type: str, given: str) -> str:
    return f"Sequence[{given}]" if array_type.startswith("Sequence") else given


def _results(operator: jacl.Operator, abstract: bool) -> dict[str | None, str]:
    """Return the result's type for each type of the array that it follows. None stands for all of them."""
    plain = "jax.ShapeDtypeStruct" if abstract else "jax.Array"
    either = f"QuantizedArray | {plain}"

    def result(like_input: str, by_config: str) -> str:
        return type_text(operator._returns, {jax.Array: plain, LikeInput: like_input, DependsOnConfig: by_config})

    # The type variable passes `_QuantizedOrPlain` on.
    quantized = "QuantizedArray" if abstract or "LikeInput" not in type_text(operator._returns) else "_Quantized"
    of_plain, of_quantized = result(plain, plain), result(quantized, either if abstract else "_QuantizedOrPlain")
    if operator._like is None:
        return {None: of_quantized}
    given = _types(operator, abstract=abstract)[operator._like]
    if "QuantizedArray" not in given or of_plain == of_quantized:
        return {None: of_plain}
    # A checker tries each member of a union in turn, but not those of a sequence's items.
    mixed: dict[str | None, str] = {None: result(either, either)} if given.startswith("Sequence") else {}
    return {quantized: of_quantized, f"PlainArray | {plain}" if abstract else "PlainArray": of_plain, **mixed}


if __name__ == "__main__":
    STUB.write_text(text(), encoding="utf-8")
