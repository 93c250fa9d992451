"""The pages of the API reference, in MyST Markdown, from the exported names' signatures and docstrings."""

import collections
import dataclasses
import functools
import inspect
import re
import typing
from collections.abc import Iterator

import jacl
from tools.signatures import Docstring, attribute_descriptions, parameter_list, type_text, value_text

# A name's page is that of the first package here that holds it. Other folders of `jacl.ops` get a page each.
_TITLES = {
    "jacl.core": "Arrays and common types",
    "jacl.kernels": "Arrays and common types",
    "jacl.models": "Models",
    "jacl.formats": "Models",
    "jacl.loading": "Models",
    "jacl.analysis": "Comparing runs",
    "jacl.benchmarking": "Timing",
    "jacl.quantizing": "Choosing quantizations",
}
_DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def pages() -> dict[str, str]:
    """Return each page's text by its file's stem."""
    names = collections.defaultdict(list)
    for name in sorted(jacl.__all__, key=lambda name: (name.endswith("Config"), name.lower())):
        names[_title(getattr(jacl, name))].append(name)
    titles = sorted(names, key=lambda title: (title not in _TITLES.values(), title))
    return {title.lower().replace(" ", "-"): _page(title, names[title]) for title in titles}


def link_exports(text: str) -> str:
    """Turn code such as `jacl.conv2d` or `Conv2dConfig` into a link to its entry."""

    def link(match: re.Match[str]) -> str:
        prefix, name = match.groups()
        is_export = name in jacl.__all__ and (prefix or name[0].isupper())  # A bare `mean` may be a parameter.
        return f"{{py:obj}}`{match[0].strip('`')} <jacl.{name}>`" if is_export else match[0]

    return re.sub(r"(?<!\[)`(jacl\.)?(\w+)`", link, text)


def _title(value: object) -> str:
    module = value.__module__
    if module.startswith("jacl.ops.") and value not in (jacl.WeightedOperator, jacl.PreparedWeights):
        return f"{module.split('.')[2].title()} operators"
    return next((title for package, title in _TITLES.items() if module.startswith(package)), _TITLES["jacl.core"])


def _page(title: str, names: list[str]) -> str:
    return "\n\n".join([f"# {title}", ":::{py:currentmodule} jacl\n:::", *map(_entry, names)]) + "\n"


def _entry(name: str) -> str:
    value = getattr(jacl, name)
    if typing.get_origin(value) is typing.Literal:
        return _directive("data", name, [f"`{type_text(value)}`"])
    if isinstance(value, jacl.Operator):
        methods = ["validate", "explain", *["prepare"] * isinstance(value, jacl.WeightedOperator)]
        links = ", ".join(f"{{py:meth}}`~jacl.{'Weighted' * (item == 'prepare')}Operator.{item}`" for item in methods)
        return _directive("function", name + _signature(value), [*_prose(value), f"Methods: {links}."])
    if not isinstance(value, type):
        return _directive("function", name + _signature(value), _prose(value))
    if issubclass(value, Exception):
        return _directive("exception", name, _prose(value))
    if issubclass(value, jacl.Config):
        return _directive("class", name + _signature(value, typed=False), [_text(value), *_fields(value)])
    signature = _signature(value) if _users_construct(value) else ""
    return _directive("class", name + signature, [_text(value), *_attributes(value), *_members(value)])


def _users_construct(kind: type) -> bool:
    return not dataclasses.is_dataclass(kind) and not issubclass(kind, jacl.Model | jacl.Operator)


def _directive(kind: str, signature: str, body: list[str]) -> str:
    fence = ":::" if kind in ("attribute", "method", "property") else "::::"  # An outer fence must be longer.
    return "\n\n".join([f"{fence}{{py:{kind}}} {signature}", *body, fence])


def _signature(function: typing.Callable[..., object], *, typed: bool = True) -> str:
    signature = inspect.signature(function)
    parameters = [item for item in signature.parameters.values() if item.name != "self"]
    types = {item.name: type_text(item.annotation) for item in parameters if item.annotation is not item.empty}
    text = f"({', '.join(parameter_list(signature.replace(parameters=parameters), types if typed else {}))})"
    has_result = signature.return_annotation not in (signature.empty, None)
    return f"{text} -> {type_text(signature.return_annotation)}" if has_result else text


def _text(value: object) -> str:
    return link_exports(_DOCTEST.sub(r"```pycon\n\g<0>\n```", Docstring.of(value).without_sections))


def _prose(value: object) -> list[str]:
    """Return a docstring's text, then each of its sections as a list."""
    parts = [_text(value)]
    for title, entries in Docstring.of(value).sections.items():
        items = (re.sub(r"^(\*{0,2}\w+): ", r"`\1`: ", entry) for entry in entries)
        parts.append(link_exports(f"{title}\n: " + "\n  ".join(f"- {item}" for item in items)))
    return parts


def _fields(kind: type[jacl.Config]) -> Iterator[str]:
    descriptions = attribute_descriptions(kind)
    for field in dataclasses.fields(kind):
        default = "" if field.default is dataclasses.MISSING else f"\n:value: {value_text(field.default)!r}"
        options = f"\n:type: {type_text(field.type)!r}{default}"
        yield _directive("attribute", field.name + options, [link_exports(descriptions.get(field.name, ""))])


def _attributes(kind: type) -> Iterator[str]:
    descriptions, annotations = attribute_descriptions(kind), inspect.get_annotations(kind)
    for name in {**annotations, **descriptions}:
        if not name.startswith("_") and not isinstance(getattr(kind, name, None), property):
            options = f"\n:type: {type_text(annotations[name])!r}" if name in annotations else ""
            yield _directive("attribute", name + options, [link_exports(descriptions.get(name, ""))])


def _members(kind: type) -> Iterator[str]:
    for name, member in vars(kind).items():
        if name.startswith(("_", "tree_")) and not (name == "__call__" and member.__doc__):
            continue
        if isinstance(member, property | functools.cached_property):
            getter = member.func if isinstance(member, functools.cached_property) else member.fget
            result = type_text(typing.get_type_hints(getter)["return"])
            yield _directive("property", f"{name}\n:type: {result!r}", _prose(member))
        elif inspect.isfunction(member):
            yield _directive("method", name + _signature(member), _prose(member))
