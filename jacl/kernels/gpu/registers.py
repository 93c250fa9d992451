"""The GPU's back end of the scalar operations: a thread's values, whose operators append PTX to a listing."""

import collections
import contextlib
import dataclasses
import math
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from jacl.arithmetic.parameters import Table
from jacl.arithmetic.values import AWAY, EVEN, SATURATION, Arithmetic, ExactFunction, Relation, Rounding, Value
from jacl.core import dtypes

# A 32-bit integer: a thread's own, or one that is known when the kernel is written.
Word: TypeAlias = "Register | int"
# A thread's condition, or one that is known when the kernel is written.
Where: TypeAlias = "Register | bool"

_REGISTER_TYPES = {"c": "pred", "w": "b32", "d": "b64"}
_IDENTITIES = {"add": 0, "subtract": 0, "multiply": 1, "left": 0, "right": 0, "and": -1, "or": 0, "xor": 0}
_NAMES = {"subtract": "sub", "multiply": "mul", "divide": "div", "remainder": "rem", "left": "shl", "right": "shr"}
_TO_WHOLE = {"floor": "rmi", "ceil": "rpi", "trunc": "rzi", "roundeven": "rni"}
_ROUNDING_TERM = 1.5 * 2**23


def type_name(dtype: np.dtype) -> str:
    """Return PTX's name of a type.

    >>> type_name(dtypes.UINT8), type_name(dtypes.INT32), type_name(dtypes.BFLOAT16)
    ('u8', 's32', 'bf16')
    """
    if dtype in (dtypes.BOOL, dtypes.BFLOAT16):
        return "pred" if dtype == dtypes.BOOL else "bf16"
    return f"{'s' if dtype.kind == 'i' else dtype.kind}{8 * dtype.itemsize}"


def _is_narrow(dtype: np.dtype) -> bool:
    return dtype.kind in "iu" and dtype.itemsize < 4


def _held_as(dtype: np.dtype) -> np.dtype:
    """Return the dtype of the register that holds a value."""
    return dtypes.INT32 if _is_narrow(dtype) else dtype


def _bits_name(dtype: np.dtype) -> str:
    return "pred" if dtype == dtypes.BOOL else f"b{8 * _held_as(dtype).itemsize}"


class Listing:
    """PTX instructions in order, and the virtual registers that they use. NVIDIA's assembler allocates real ones."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._counts: collections.Counter[str] = collections.Counter()
        self._computed: dict[tuple[str, ...], Register] = {}

    def __str__(self) -> str:
        used = ((prefix, kind) for prefix, kind in _REGISTER_TYPES.items() if self._counts[prefix])
        return "\n".join([*(f".reg .{kind} %{prefix}<{self._counts[prefix]}>;" for prefix, kind in used), *self._lines])

    def new_name(self, prefix: str) -> str:
        """Return an unused name: "c" for a condition, "w" for a word, "d" for 64 bits, or "L" for a label."""
        self._counts[prefix] += 1
        return f"{'$' if prefix == 'L' else '%'}{prefix}{self._counts[prefix] - 1}"

    def new_register(self, dtype: DTypeLike = np.int32) -> "Register":
        prefix = {1: "c", 4: "w", 8: "d"}[_held_as(np.dtype(dtype)).itemsize]
        return Register(self, self.new_name(prefix), np.dtype(dtype))

    def line(self, text: str) -> None:
        """Append a label or a declaration."""
        self._lines.append(text)

    def instruction(self, name: str, *operands: object, where: Where = True) -> None:
        """Append an instruction that the threads run for which `where` holds. A list of operands is a vector."""
        if where is not False:
            guard = "" if where is True else f"@{where} "
            self._lines.append(f"{guard}{name} {', '.join(map(_spelled, operands))};")

    def value(self, dtype: DTypeLike, name: str, *operands: object) -> "Register":
        """Return the result of an instruction that depends on its operands alone. It is appended only once."""
        key = name, *map(_spelled, operands)
        if key not in self._computed:
            self._computed[key] = self.new_register(dtype)
            self.instruction(name, self._computed[key], *operands)
        return self._computed[key].relabelled(dtype)

    def word(self, name: str, *operands: object) -> "Register":
        return self.value(np.int32, name, *operands)

    def hidden_zero(self) -> "Register":
        """Return a zero that the assembler cannot fold: the grid has one row, but it does not know that."""
        return self.word("mov.u32", "%ctaid.y")

    def variable(self, first: Word) -> "Register":
        """Return a register of its own, which later instructions may write to."""
        register = self.new_register(getattr(first, "dtype", np.int32))
        self.instruction(f"mov.{_bits_name(register.dtype)}", register, first)
        return register

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Forget, after a loop or a branch, what was computed inside it."""
        before = dict(self._computed)
        yield
        self._computed = before

    def constant(self, number: float, dtype: DTypeLike) -> "Register":
        """Return an immediate operand."""
        stored = np.asarray(number).astype(dtype)
        if stored.dtype.kind == "f":
            text = ("0f" if stored.itemsize == 4 else "0d") + stored.tobytes()[::-1].hex()
        else:
            text = str(int(stored))
        return Register(self, text, stored.dtype, stored)


def _spelled(operand: object) -> str:
    return "{" + ",".join(map(str, operand)) + "}" if isinstance(operand, list) else str(operand)


@dataclasses.dataclass(frozen=True, eq=False)
class Register(Value):
    """A thread's bool or number. A narrow integer is held as an int32. An immediate operand also has its `number`.

    `//` and `%` by a Python number take no negative values. Shifts by the width or more leave only zeros or the sign.
    """

    listing: Listing
    name: str
    dtype: np.dtype
    number: np.ndarray | None = None

    def __str__(self) -> str:
        return self.name

    def _apply(self, name: str, *others: object, dtype: DTypeLike | None = None) -> Any:
        return self.listing.value(dtype or self.dtype, f"{name}.{type_name(_held_as(self.dtype))}", self, *others)

    def constant(self, number: float, dtype: DTypeLike) -> Any:
        return self.listing.constant(number, dtype)

    def combine(self, operation: Arithmetic, other: "Register") -> Any:
        if self.is_float:
            return self._apply(f"{_NAMES.get(operation, operation)}.rn", other)
        if _is_narrow(self.dtype):
            wide = self.astype(np.int32).combine(operation, other.astype(np.int32))
            stays_in_range = operation in ("and", "or", "right") or (operation == "xor" and other.number is None)
            return (self.constant(wide, np.int32) if isinstance(wide, int) else wide)._narrowed(
                self.dtype, stays_in_range
            )
        if self.dtype == dtypes.BOOL and other.number is not None:
            return self._with_known_truth(operation, bool(other.number))
        if other.number is not None and other.number == _IDENTITIES.get(operation):
            return self
        if other.number is not None and operation in ("divide", "remainder") and self.dtype == dtypes.INT32:
            return (self._quotient if operation == "divide" else self._remainder)(int(other.number))
        if self.dtype == dtypes.INT32 and (negated := _negated(operation, self, other)) is not None:
            return self.listing.word("sub.s32", self.listing.hidden_zero(), negated)
        name = _NAMES.get(operation, operation)
        if operation in ("left", "right"):
            other = other.astype(np.int32)
        if operation in ("left", "and", "or", "xor"):
            return self.listing.value(self.dtype, f"{name}.{_bits_name(self.dtype)}", self, other)
        return self._apply("mul.lo" if operation == "multiply" else name, other)

    def _with_known_truth(self, operation: Arithmetic, truth: bool) -> Where:
        if operation == "xor":
            return self._apply("not") if truth else self
        return self if truth == (operation == "and") else truth

    def _quotient(self, divisor: int) -> "Register":
        """Multiply by the reciprocal, rounded up, which is exact below 2**31. The assembler would not do so."""
        bits = (divisor - 1).bit_length()
        if divisor == 1 << bits:
            return self >> bits
        return self.listing.word("mul.hi.u32", self, -(-(2 ** (31 + bits)) // divisor)) >> (bits - 1)

    def _remainder(self, divisor: int) -> Word:
        if divisor.bit_count() > 1:
            return self // divisor * -divisor + self
        return 0 if divisor == 1 else self & (divisor - 1)

    def compare(self, relation: Relation, other: "Register") -> Any:
        return self._apply(f"setp.{relation}", other, dtype=bool)

    def choose(self, chosen: "Register", otherwise: "Register") -> Any:
        return chosen._apply("selp", otherwise, self)

    def astype(self, dtype: DTypeLike) -> Any:
        source, target = self.dtype, np.dtype(dtype)
        if self.number is not None:
            return self.constant(self.number, target)  # type: ignore[arg-type]
        if source == dtypes.BOOL:
            return self.choose(self.constant(1, target), self.constant(0, target))
        if source == target or (_is_narrow(source) and target == dtypes.INT32):
            return self.relabelled(target)
        if _is_narrow(source) or _is_narrow(target):
            return (
                self.astype(np.int32)._narrowed(target) if _is_narrow(target) else self.astype(np.int32).astype(target)
            )
        if source.itemsize == target.itemsize and (source.kind == "f") == (target.kind == "f"):
            return self.view(target)
        is_exact = source.kind == target.kind and source.itemsize < target.itemsize
        rounding = (
            ".rzi" if self.is_float and target.kind != "f" else ".rn" if target.kind == "f" and not is_exact else ""
        )
        return self._apply(f"cvt{rounding}.{type_name(target)}", dtype=target)

    def view(self, dtype: DTypeLike) -> Any:
        if self.number is not None:
            return self.constant(self.number.view(dtype), dtype)  # type: ignore[arg-type]
        return self.astype(dtype) if _is_narrow(self.dtype) else self.relabelled(dtype)

    def relabelled(self, dtype: DTypeLike) -> "Register":
        """Return the same register with another dtype. A narrow one must hold its value."""
        return self if self.dtype == dtype else Register(self.listing, self.name, np.dtype(dtype))

    def _narrowed(self, dtype: np.dtype, is_in_range: bool = False) -> Any:
        """Wrap an int32 to a narrow dtype."""
        if self.number is not None:
            return self.astype(dtype)
        selector = {"i": (0x8880, 0x9910), "u": (0x4440, 0x4410)}[dtype.kind][dtype.itemsize - 1]
        return self.relabelled(dtype) if is_in_range else self.listing.value(dtype, "prmt.b32", self, 0, selector)

    def fused_multiply_add(self, factor: "Register", term: "Register") -> Any:
        return self._apply("fma.rn", factor, term)

    def nearest_integer(self) -> Any:
        return self._apply("cvt.rni.s32", dtype=np.int32)

    def apply(self, function: ExactFunction) -> Any:
        return self._apply("sqrt.rn" if function == "sqrt" else f"cvt.{_TO_WHOLE[function]}.{type_name(self.dtype)}")

    def leading_zeros(self) -> Any:
        return self.listing.word("clz.b32", self)

    def look_up(self, table: Table) -> Any:
        entries = table.entries
        size = entries.dtype.itemsize
        source = entries + -table.first * size + self * size
        entry = self.listing.new_register(entries.dtype if size == 4 else np.int32)
        self.listing.instruction(f"ld.{source.space_for_loads}.{type_name(entries.dtype)}", entry, source)
        return entry

    def minimum(self, other: Any) -> Any:
        return super().minimum(other) if self.dtype == dtypes.FLOAT64 else self._extreme("min", other)

    def maximum(self, other: Any) -> Any:
        return super().maximum(other) if self.dtype == dtypes.FLOAT64 else self._extreme("max", other)

    def ieee_minimum(self, other: Any) -> Any:
        return super().ieee_minimum(other) if self.dtype == dtypes.FLOAT64 else self._extreme("min", other)

    def ieee_maximum(self, other: Any) -> Any:
        return super().ieee_maximum(other) if self.dtype == dtypes.FLOAT64 else self._extreme("max", other)

    def _extreme(self, name: str, other: Any) -> Any:
        """The instructions for float64 would drop a NaN."""
        return self._apply(f"{name}.NaN" if self.is_float else name, self.like(other))

    def to_integers(self, rounding: Rounding) -> Any:
        """From float32, the conversion saturates and turns NaN into 0 by itself."""
        if rounding is AWAY or self.dtype != dtypes.FLOAT32:
            return super().to_integers(rounding)
        whole = self._apply(f"cvt.{'rni' if rounding is EVEN else 'rmi'}.s32", dtype=np.int32)
        return whole.clip(-int(SATURATION), int(SATURATION))

    def truncated(self) -> Any:
        """The conversion saturates by itself, and integers are the cheaper to clamp."""
        return self.astype(np.int32).clip(-int(SATURATION), int(SATURATION))

    def small_to_float32(self) -> Any:
        """This is several times as fast as the instruction that converts."""
        return (self + self.constant(_ROUNDING_TERM, np.float32).view(np.int32)).view(np.float32) - _ROUNDING_TERM

    def less_where_negative(self, sign: "Register", amount: "Register") -> Any:
        return (sign >> 31) * amount + self

    def _wide_product(self, other: Any) -> "Register":
        return self._apply("mul.wide", self.like(other), dtype=np.int64)

    def high_word(self, other: Any, doublings: int = 0, plus: Any = 0) -> Any:
        """A doubled product ends in zeros, so any bits there will do. A zero would be moved in for each value."""
        low = self.like(other) & (2**doublings - 1) if doublings else self.like(0)
        addend = self.listing.value(
            np.int64, "mov.b64", [self.listing.word("mov.b32", half) for half in (low, self.like(plus))]
        )
        return (self << doublings).high_word_of_sum(other, addend)

    def high_word_of_sum(self, other: Any, addend: "Register") -> Any:
        """In this spelling it is one machine instruction."""
        return ((self._wide_product(other) + addend).view(np.uint64) >> 32).astype(np.int32)

    def high_multiply(self, other: Any) -> Any:
        return ((self._wide_product(other) + 2**30) >> 31).astype(np.int32)


def _negated(operation: Arithmetic, a: Register, b: Register) -> Register | None:
    """Return the operand that an operation only negates. CUDA 13.0's assembler loses the sign in `max(-a, b, c)`."""
    if (operation, a.number) in (("subtract", 0), ("multiply", -1)):
        return b
    return a if (operation, b.number) == ("multiply", -1) else None


@dataclasses.dataclass(frozen=True, eq=False)
class Pointer:
    """An address, to which `+` adds bytes. Adding an `int` is free: it becomes part of the load or the store."""

    space: Literal["global", "shared"]
    base: Register
    displacement: int

    def __str__(self) -> str:
        return f"[{self.base}+{self.displacement}]"

    def __add__(self, offset: Word) -> "Pointer":
        if isinstance(offset, int):
            return Pointer(self.space, self.base, self.displacement + offset)
        if self.space == "shared":
            return Pointer(self.space, self.base + offset, self.displacement)
        return Pointer(
            self.space, offset.listing.value(np.int64, "mad.wide.s32", offset, 1, self.base), self.displacement
        )

    @property
    def space_for_loads(self) -> str:
        """No kernel reads what it writes, so global loads may take the read-only path."""
        return "global.nc" if self.space == "global" else "shared"


@dataclasses.dataclass(frozen=True, eq=False)
class Buffer(Pointer):
    """The address of an array in row-major order."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize
