"""The snapshot of the public API: one line for each name, parameter, default and flag.

`python -m tools.api` writes it anew, so that any change to the API shows in a commit's diff.
"""

import argparse
import dataclasses
import inspect
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jacl
from jacl import Config, Operator
from jacl.cli import build_parser

SNAPSHOT = Path(__file__).parents[1] / "tests" / "data" / "api.txt"
HEADER = "version 1"
# Users receive these, and never construct them.
_RECEIVED = [
    jacl.Benchmark,
    jacl.Comparison,
    jacl.Difference,
    jacl.Explanation,
    jacl.Fit,
    jacl.LayerTiming,
    jacl.Metadata,
    jacl.Model,
    jacl.PreparedWeights,
    jacl.TensorInfo,
    Operator,
    jacl.WeightedOperator,
]


def api_lines() -> set[str]:
    """Describe the exported names, the objects that they return, and the command's flags."""
    lines = {line for name in jacl.__all__ for line in _describe(name, getattr(jacl, name))}
    return {HEADER, *(f"export {name}" for name in jacl.__all__), *lines, *_flags("jacl", build_parser())}


def _describe(name: str, value: Any) -> Iterator[str]:
    if typing.get_origin(value) is typing.Literal:
        yield from (f"{name} may be {choice}" for choice in typing.get_args(value))
        return
    if isinstance(value, Operator):
        yield f"{name} has a {value.config_type.__name__}"
        yield from (f"{name} takes {kind}" for kind in value._types)
        yield from (f"{name}.{method}" for method in ("validate", "explain", "prepare") if hasattr(value, method))
    if isinstance(value, type):
        yield from _members(name, value)
    if isinstance(value, type) and issubclass(value, Exception):
        yield f"{name} is a {value.__base__ and value.__base__.__name__}"
    elif value not in _RECEIVED:
        yield from _parameters(name, value)


def _members(name: str, kind: type) -> Iterator[str]:
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for member in {*vars(kind), *fields}:
        if member != "__call__" and member.startswith(("_", "tree_")):
            continue
        if inspect.isfunction(method := getattr(kind, member, None)):
            yield from _parameters(f"{name}.{member}", method)
        elif not issubclass(kind, Config):  # A config's fields are its parameters.
            yield f"{name}.{member}"


def _parameters(name: str, function: Any) -> Iterator[str]:
    """Describe each parameter, after one line that names the required ones. `**named_inputs` is never required."""
    parameters = list(inspect.signature(function).parameters.values())
    required = [item.name for item in parameters if item.default is item.empty and item.name != "named_inputs"]
    yield f"{name} needs ({', '.join(required)})"
    for position, item in enumerate(parameters):
        place = "by keyword" if item.kind == item.KEYWORD_ONLY else f"at {position}, {item.kind.description}"
        default = f"{type(item.default).__name__}()" if isinstance(item.default, Config) else repr(item.default)
        yield f"{name}({item.name}{'' if item.default is item.empty else f'={default}'}) {place}"


def _flags(command: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from _flags(f"{command} {name}", subparser)
            continue
        flag = f"{command} {'/'.join(action.option_strings) or action.metavar}"
        yield f"{flag} nargs={action.nargs} default={action.default!r}"
        yield from (f"{flag} {choice}" for choice in action.choices or ())


def stored() -> set[str]:
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines()) if SNAPSHOT.exists() else set()


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join([HEADER, *sorted(api_lines() - {HEADER}), ""]), encoding="utf-8")
