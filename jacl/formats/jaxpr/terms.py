"""The terms of a traced function: its jaxpr as one flat expression."""

import dataclasses
import itertools
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn

from jacl.core import dtypes

Shape = tuple[int, ...]
Params = Mapping[str, Any]

_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib")), f"{Path(__file__).parents[2]}/")


class Unsupported(Exception):
    """A part of a function that has no counterpart in a graph. The importer reports all of them together."""


@dataclasses.dataclass(frozen=True, eq=False)
class Term:
    """One array of a traced function. All floats are held in float32.

    Attributes:
        primitive: JAX's name for what computes it, or one of these: "input", "constant", "broadcast", "take",
            "round_floats", "unfolded" for a constant that follows from a free length, "operator" and "model" for
            calls of jacl's own, and "result" for one result of a call.
        position: It is larger than that of each operand.
        value: The values of a constant, and otherwise None.
        equation: The equation that it comes from.
        rounds_to: The float dtype that the function gives it, if that is narrower than float32 and its values need it.
        problem: Why it cannot be translated, if that is known already. It matters only if a result needs the term.
    """

    primitive: str
    operands: tuple["Term", ...] = dataclasses.field(repr=False)
    params: Params
    shape: Shape
    dtype: np.dtype
    position: int
    value: Any = None
    equation: JaxprEqn | None = dataclasses.field(default=None, repr=False)
    rounds_to: np.dtype | None = None
    problem: str | None = None

    @property
    def scalar(self) -> float | None:
        """The value of a constant that has only one, and otherwise None."""
        return self.value.item() if self.value is not None and self.value.size == 1 else None

    @property
    def reads_narrow_floats(self) -> bool:
        """Whether an operand is a float narrower than float32 in the function itself."""
        return self.equation is not None and any(is_narrow_float(dtype_of(atom)) for atom in self.equation.invars)

    @property
    def place(self) -> str:
        """The innermost line of the user's own source that led to it, or else of a library other than JAX."""
        traceback = self.equation and self.equation.source_info.traceback
        frames: Sequence[Any] = traceback.frames if traceback else []
        own = (frame for frame in frames if not frame.file_name.startswith(_LIBRARIES))
        other = (frame for frame in frames if "/jax/" not in frame.file_name)
        frame = next(itertools.chain(own, other), None)
        return f"{frame.file_name}:{frame.line_num}" if frame else "an unknown line"


def dtype_of(atom: Any) -> np.dtype:
    """Return the dtype of a jaxpr's variable or literal."""
    return atom.aval.dtype


def held_dtype(dtype: Any) -> np.dtype:
    """Return the dtype in which a term holds values. That of random keys is not NumPy's, and stays."""
    if not isinstance(dtype, np.dtype):
        return dtype
    return dtypes.FLOAT32 if dtypes.is_float(dtype) else np.dtype(jax.dtypes.canonicalize_dtype(dtype))


def is_narrow_float(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtypes.is_float(dtype) and dtype.itemsize < 4


def unreshaped(term: Term) -> Term:
    return term.operands[0] if term.primitive == "reshape" else term


def either_order(term: Term, primitive: str) -> Iterator[tuple[Term, Term]]:
    """Yield both orders of a term's two operands, if it is of this primitive."""
    if term.primitive == primitive:
        yield term.operands[0], term.operands[1]
        yield term.operands[1], term.operands[0]


def argument_of(term: Term, *primitives: str) -> Term | None:
    """Return `x` if a term is `first(second(... x))`, for these primitives of one operand."""
    for primitive in primitives:
        if term.primitive != primitive:
            return None
        term = term.operands[0]
    return term
