"""The three ways to support a primitive: an expansion into others, a pattern of several, or its own translation."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jacl.formats.jaxpr.terms import Term


class Step(NamedTuple):
    """`emit(editor, *views of the operands)` adds calls to a `ViewEditor`, and returns the view of the result."""

    operands: Sequence[Term]
    emit: Callable[..., Any]


# It recognizes a term, with any of the terms before it, or returns None.
Pattern = Callable[[Term], Step | None]
# `translate(term, editor, *views of the operands)` returns a view, or a list of them for a call.
Translation = Callable[..., Any]
# `expand(term, *operands)` is a JAX function of simpler primitives. Its results are reshaped to the term's.
Expansion = Callable[..., Any]

_PATTERNS: list[Pattern] = []
_TRANSLATIONS: dict[str, Translation] = {}
_EXPANSIONS: dict[str, list[tuple[Expansion, Callable[[Term], object]]]] = {}


def pattern(recognize: Pattern) -> Pattern:
    """Register a compound function. Patterns are tried before the translation of a single primitive."""
    _PATTERNS.append(recognize)
    return recognize


def translates(*names: str) -> Callable[[Translation], Translation]:
    """Register the decorated function for these primitives."""

    def register(translate: Translation) -> Translation:
        _TRANSLATIONS.update(dict.fromkeys(names, translate))
        return translate

    return register


def expands(*names: str, when: Callable[[Term], object] = bool) -> Callable[[Expansion], Expansion]:
    """Register the decorated function for these primitives, wherever a condition holds. Patterns see only its parts."""

    def register(expand: Expansion) -> Expansion:
        for name in names:
            _EXPANSIONS.setdefault(name, []).append((expand, when))
        return expand

    return register


def expansion_for(term: Term) -> Expansion | None:
    """Return the first expansion whose condition holds."""
    return next((expand for expand, applies in _EXPANSIONS.get(term.primitive, ()) if applies(term)), None)


def step_for(term: Term) -> Step | None:
    """Return the first way to compute a term, or None if there is none."""
    found = next(filter(None, (recognize(term) for recognize in _PATTERNS)), None)
    if found is None and term.primitive in _TRANSLATIONS:
        return Step(term.operands, functools.partial(_TRANSLATIONS[term.primitive], term))
    return found
