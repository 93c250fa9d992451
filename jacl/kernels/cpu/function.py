"""The control flow of the kernel language. Running a kernel's Python code writes one function of LLVM IR.

The body of a Python `for` over `Function.range` runs once, and becomes the body of a loop. An ordinary Python loop is
unrolled.

>>> from jacl.kernels.cpu.instruction_sets.x86 import Avx2
>>> function = Function(Avx2(), "double", "pi")
>>> values, count = function.pointer_argument(0), function.index_argument(1)
>>> for at in function.range(0, count, 32):
...     (values + at).store((values + at).load("float32", 8) * 2)
>>> "fmul <8 x float>" in function.text()
True
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from jacl.arithmetic.values import smaller
from jacl.kernels.cpu.vectors import Index, Pointer, Vector, literal, type_name

if TYPE_CHECKING:
    from jacl.kernels.cpu.instruction_sets.base import InstructionSet

LoopBody = Callable[["Index", list[Vector]], list[Vector]]
_ARGUMENT_TYPES = {"p": "ptr", "i": "i64"}


class Function:
    """A function under construction. `arguments` has a letter for each: "p" is a pointer and "i" an index."""

    def __init__(self, isa: InstructionSet, name: str, arguments: str, result: str = "void") -> None:
        self.isa, self.name, self._arguments, self._result = isa, name, arguments, result
        self.declarations: dict[str, str] = {}
        self._allocations: list[str] = []
        self._lines: list[str] = []
        self._names = 0
        self._block = "entry"

    def text(self) -> str:
        """Return the definition, without the `declarations` that it needs. Attribute group 0 must be defined too."""
        arguments = ", ".join(f"{_ARGUMENT_TYPES[kind]} %a{at}" for at, kind in enumerate(self._arguments))
        head = f"define {self._result} @{self.name}({arguments}) #0 {{\nentry:"
        end = "ret void" if self._result == "void" else f"ret {self._result} zeroinitializer"
        return "\n".join([head, *self._allocations, *self._lines, end, "}"])

    def pointer_argument(self, position: int) -> Pointer:
        return Pointer(self, f"%a{position}")

    def index_argument(self, position: int) -> Vector:
        return self.isa.vector_type(self, f"%a{position}", np.dtype(np.int64), None)

    def emit(self, instruction: str) -> None:
        self._lines.append(instruction)

    def value(self, instruction: str, dtype: DTypeLike, lanes: int | None) -> Vector:
        return self.isa.vector_type(self, self._assign(instruction), np.dtype(dtype), lanes)

    def pointer(self, instruction: str) -> Pointer:
        return Pointer(self, self._assign(instruction))

    def constant(self, number: float, dtype: DTypeLike, lanes: int | None = None) -> Vector:
        return self.isa.vector_type(self, literal(number, np.dtype(dtype), lanes), np.dtype(dtype), lanes)

    def vector(self, numbers: Sequence[float], dtype: DTypeLike) -> Vector:
        """Return a constant with a number for each lane."""
        lanes = ", ".join(str(self.constant(number, dtype)) for number in numbers)
        return self.isa.vector_type(self, f"<{lanes}>", np.dtype(dtype), len(numbers))

    def index(self, number: Index) -> Vector:
        return number if isinstance(number, Vector) else self.constant(number, np.int64)

    def stack(self, size: int) -> Pointer:
        """Reserve `size` bytes, aligned to a cache line, until the function returns."""
        name = self._name("%v")
        self._allocations.append(f"{name} = alloca [{size} x i8], align 64")
        return Pointer(self, name)

    def static(self, name: str, size: int) -> Pointer:
        """Reserve `size` bytes that start as zeros, for as long as the code is loaded."""
        self.declarations[name] = f"@{name} = internal global [{size} x i8] zeroinitializer, align 64"
        return Pointer(self, f"@{name}")

    def call(self, name: str, arguments: Sequence[Vector | Pointer], dtype: DTypeLike, lanes: int | None) -> Vector:
        """Call an intrinsic, or a function of the C library."""
        return self.value(self._invocation(name, arguments, type_name(np.dtype(dtype), lanes)), dtype, lanes)

    def run(self, name: str, *arguments: Vector | Pointer) -> None:
        """Call such a function that has no result."""
        self.emit(self._invocation(name, arguments, "void"))

    def call_for_pointer(self, name: str, *arguments: Vector | Pointer) -> Pointer:
        return self.pointer(self._invocation(name, arguments, "ptr"))

    def _invocation(self, name: str, arguments: Sequence[Vector | Pointer], result: str) -> str:
        """Declare an external function, and return the instruction that calls it."""
        types = ", ".join("ptr" if isinstance(argument, Pointer) else argument.type for argument in arguments)
        self.declarations[name] = f"declare {result} @{name}({types})"
        return f"call {result} @{name}({', '.join(map(str, arguments))})"

    def range(self, start: Index, stop: Index, step: int = 1) -> Iterator[Index]:
        """Loop as Python's `range` does. Bounds that are values must give at least one pass."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
            yield from range(start, stop, step)
            return
        with self._loop(start, stop, step, []) as (index, _):
            yield index

    def tiles(self, start: Index, stop: Index, size: int) -> Iterator[Index]:
        """Cover a range of at least `size` with whole tiles, and give each one's start. The last may overlap."""
        divides = size == 1 or (isinstance(start, int) and isinstance(stop, int) and (stop - start) % size == 0)
        for at in self.range(start, stop, size):
            yield at if divides else smaller(at, stop - size)

    def fold(self, start: Index, stop: Index, body: LoopBody, carry: Sequence[Vector]) -> list[Vector]:
        """Run `carry = body(index, carry)` for each index of `range(start, stop)`, and return the last carry."""
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= 1:
            return body(start, list(carry)) if stop > start else list(carry)
        with self._loop(start, stop, 1, carry) as (index, carried):
            carried[:] = body(index, list(carried))
        return carried

    @contextlib.contextmanager
    def when(self, condition: Vector) -> Iterator[None]:
        """Run the block only if a scalar condition holds. Values made inside it are not visible after it."""
        inside, after = self._name("then"), self._name("after")
        self._branch(f"br {condition}, label %{inside}, label %{after}", inside)
        yield
        self._branch(f"br label %{after}", after)

    def if_any(self, condition: Vector, body: Callable[[], list[Vector]], otherwise: Sequence[Vector]) -> list[Vector]:
        """Return what `body` gives if a condition holds in any lane, and else `otherwise`."""
        before, inside, after = self._block, self._name("then"), self._name("after")
        self._branch(f"br {condition.reduce('or')}, label %{inside}, label %{after}", inside)
        results, last = body(), self._block
        self._branch(f"br label %{after}", after)
        return [
            self.value(f"phi {old.type} [{old.name}, %{before}], [{new.name}, %{last}]", old.dtype, old.lanes)
            for old, new in zip(otherwise, results, strict=True)
        ]

    @contextlib.contextmanager
    def forever(self) -> Iterator[Callable[[Vector], None]]:
        """Repeat the block. It receives a function that leaves the loop if a condition holds."""
        head, after = self._name("again"), self._name("after")

        def leave_if(condition: Vector) -> None:
            rest = self._name("rest")
            self._branch(f"br {condition}, label %{after}, label %{rest}", rest)

        self._branch(f"br label %{head}", head)
        yield leave_if
        self._branch(f"br label %{head}", after)

    def leave(self, result: Pointer) -> None:
        """Return from a function whose result is a pointer. Without this, it returns null at its end."""
        self._branch(f"ret {result}", self._name("unreached"))

    @contextlib.contextmanager
    def _loop(
        self, start: Index, stop: Index, step: int, carry: Sequence[Vector]
    ) -> Iterator[tuple[Vector, list[Vector]]]:
        """The block receives the index and the carried values, and replaces those in their list by the next ones."""
        before, head, after = self._block, self._name("loop"), self._name("after")
        firsts = [self.index(start), *carry]
        self._branch(f"br label %{head}", head)
        position = len(self._lines)
        phis = [self.isa.vector_type(self, self._name("%v"), first.dtype, first.lanes) for first in firsts]
        index, *carried = phis
        yield index, carried
        following = self.value(f"add nsw {index}, {step}", np.int64, None)
        self._lines[position:position] = [
            f"{phi.name} = phi {phi.type} [{first.name}, %{before}], [{then.name}, %{self._block}]"
            for phi, first, then in zip(phis, firsts, [following, *carried], strict=True)
        ]
        self._branch(f"br {following < stop}, label %{head}, label %{after}", after)

    def _branch(self, terminator: str, next_block: str) -> None:
        self._lines += [terminator, f"{next_block}:"]
        self._block = next_block

    def _assign(self, instruction: str) -> str:
        name = self._name("%v")
        self._lines.append(f"{name} = {instruction}")
        return name

    def _name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"
