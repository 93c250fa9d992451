"""The CPU's back end of the scalar operations: scalars, vectors and pointers, whose operators emit LLVM IR.

Besides those operations a vector has shuffles. Half floats can only be moved and converted.
"""

from __future__ import annotations

import dataclasses
import functools
import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from jacl.arithmetic.parameters import Table, lane_dtype
from jacl.arithmetic.values import Arithmetic, ExactFunction, Relation, Value
from jacl.core import dtypes

if TYPE_CHECKING:
    from jacl.kernels.cpu.function import Function

Operand: TypeAlias = "Vector | int | float"
Index: TypeAlias = "Vector | int"  # An int64 scalar, or a number that is known while the kernel is generated.


_FLOAT_NAMES = {2: "half", 4: "float", 8: "double"}  # bfloat16 is held as an integer.
# The instructions for signed, unsigned and float operands.
_INSTRUCTIONS = {
    "add": ("add", "add", "fadd"),
    "subtract": ("sub", "sub", "fsub"),
    "multiply": ("mul", "mul", "fmul"),
    "divide": ("sdiv", "udiv", "fdiv"),
    "remainder": ("srem", "urem", "frem"),
    "left": ("shl",) * 3,
    "right": ("ashr", "lshr", "lshr"),
    **{name: (name,) * 3 for name in ("and", "or", "xor")},
}


@functools.cache
def type_name(dtype: np.dtype, lanes: int | None) -> str:
    """Return LLVM's name of a type.

    >>> type_name(np.dtype("uint8"), 16), type_name(np.dtype("float32"), None)
    ('<16 x i8>', 'float')
    """
    element = _FLOAT_NAMES[dtype.itemsize] if dtype.kind == "f" else f"i{_bits(dtype)}"
    return element if lanes is None else f"<{lanes} x {element}>"


def _bits(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "b" else 8 * dtype.itemsize


def literal(number: float, dtype: np.dtype, lanes: int | None) -> str:
    """Spell a constant, with the same number in every lane."""
    if dtype.kind == "f":
        text = "0x" + struct.pack(">d", dtype.type(number)).hex()
    else:
        number = int(np.asarray(number, dtype).view(np.int16)) if dtype == dtypes.BFLOAT16 else number
        half = 2 ** (_bits(dtype) - 1)
        text = str((int(number) + half) % (2 * half) - half)
    return text if lanes is None else f"splat ({type_name(dtype, None)} {text})"


@functools.lru_cache(maxsize=1024)
def _mask(positions: tuple[int, ...]) -> str:
    return f"<{len(positions)} x i32> <{', '.join(f'i32 {position}' for position in positions)}>"


@dataclasses.dataclass(eq=False, slots=True)
class Vector(Value):
    """A scalar, if `lanes` is None, or a vector. An instruction set's subclass replaces compound steps."""

    function: Function
    name: str
    dtype: np.dtype
    lanes: int | None
    skips_rare_work = True

    def __str__(self) -> str:
        return f"{type_name(self.dtype, self.lanes)} {self.name}"

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.lanes)

    @property
    def size(self) -> int:
        return self.lanes or 1

    @property
    def suffix(self) -> str:
        """How the names of LLVM's intrinsics spell this type."""
        return f"{f'v{self.lanes}' if self.lanes else ''}{'f' if self.dtype.kind == 'f' else 'i'}{_bits(self.dtype)}"

    def constant(self, number: float, dtype: DTypeLike) -> Any:
        return self.function.constant(number, dtype, self.lanes)

    def like(self, other: Any) -> Any:
        """A scalar is repeated in every lane."""
        if not isinstance(other, Vector):
            return self.constant(other, self.dtype)
        return other.broadcast(self.lanes) if self.lanes and other.lanes is None else other

    def combine(self, operation: Arithmetic, other: Vector) -> Any:
        own = other.like(self)
        if operation == "divide" and own.lanes and not own.is_float:
            return own._quotient(own.like(other))
        return own._instruction(operation, other)

    def _quotient(self, divisor: Vector) -> Vector:
        """No CPU divides vectors of integers. In floats that hold both operands, the truncated quotient is exact."""
        wide = np.float32 if self.dtype.itemsize < 4 else np.float64
        above, below = self.astype(wide), divisor.astype(wide)
        quotient = (above / below).astype(self.dtype)
        if self.dtype.itemsize < 8:
            return quotient
        is_long = abs(above).maximum(abs(below)) >= 2.0**52
        return is_long.select_rarely(lambda: self._instruction("divide", divisor), quotient)

    def _instruction(self, operation: Arithmetic, other: Vector) -> Vector:
        instruction = _INSTRUCTIONS[operation][{"u": 1, "f": 2}.get(self.dtype.kind, 0)]
        return self.function.value(f"{instruction} {self}, {other.name}", self.dtype, self.lanes)

    def compare(self, relation: Relation, other: Vector) -> Any:
        own, order = other.like(self), "" if relation == "eq" else "s" if self.dtype.kind == "i" else "u"
        instruction = f"fcmp o{relation}" if self.dtype.kind == "f" else f"icmp {order}{relation}"
        return self.function.value(f"{instruction} {own}, {other.name}", bool, own.lanes)

    def choose(self, chosen: Vector, otherwise: Vector) -> Any:
        chosen = self.like(otherwise.like(chosen))
        return self.function.value(f"select {self}, {chosen}, {chosen.like(otherwise)}", chosen.dtype, chosen.lanes)

    def astype(self, dtype: DTypeLike) -> Any:
        source, target = self.dtype, np.dtype(dtype)
        if source != target and dtypes.BFLOAT16 in (source, target):
            return self._from_bfloat16().astype(target) if source == dtypes.BFLOAT16 else self.to_bfloat16()
        if type_name(source, None) == type_name(target, None):
            return type(self)(self.function, self.name, target, self.lanes)
        if "f" in (source.kind, target.kind):
            wider = "fpext" if target.itemsize > source.itemsize else "fptrunc"
            instruction = {"ff": wider, "fi": "fptosi", "fu": "fptoui", "if": "sitofp"}.get(
                source.kind + target.kind, "uitofp"
            )
        else:
            instruction = "trunc" if _bits(target) < _bits(source) else "sext" if source.kind == "i" else "zext"
        return self.function.value(f"{instruction} {self} to {type_name(target, self.lanes)}", target, self.lanes)

    def _from_bfloat16(self) -> Vector:
        return (self.view(np.uint16).astype(np.uint32) << 16).view(np.float32)

    def to_bfloat16(self) -> Vector:
        """Round to the nearest, with ties to even. A NaN stays one."""
        floats = self.astype(np.float32)
        bits = floats.view(np.uint32)
        rounded = floats.equals(floats).select(bits + ((bits >> 16) & 1) + 0x7FFF, 0x7FC00000)
        return (rounded >> 16).astype(np.uint16).view(dtypes.BFLOAT16)

    def view(self, dtype: DTypeLike) -> Any:
        """A vector's number of lanes changes with their width."""
        target = np.dtype(dtype)
        lanes = self.lanes and self.lanes * self.dtype.itemsize // target.itemsize
        return self.function.value(f"bitcast {self} to {type_name(target, lanes)}", target, lanes)

    def fused_multiply_add(self, factor: Vector, term: Vector) -> Any:
        return term.like(factor.like(self)).intrinsic("fma", factor, term)

    def nearest_integer(self) -> Any:
        return self.intrinsic("roundeven").astype(np.int32)

    def nearest_small_integer(self) -> Any:
        return self.nearest_integer()

    def apply(self, function: ExactFunction) -> Any:
        return self.intrinsic(function)

    def select_rarely(self, chosen: Callable[[], Any], otherwise: Vector) -> Any:
        if self.lanes is None:
            return self.select(chosen(), otherwise)
        return self.function.if_any(self, lambda: [self.select(chosen(), otherwise)], [otherwise])[0]

    def fold(
        self, numbers: Sequence[float], body: Callable[[Any, list[Any]], list[Any]], carry: list[Any]
    ) -> list[Any]:
        table, size = self.function.stack(len(numbers) * self.dtype.itemsize), self.dtype.itemsize
        table.store(self.function.vector(numbers, self.dtype))
        return self.function.fold(
            0, len(numbers), lambda at, carry: body(self.like((table + at * size).load(self.dtype)), carry), carry
        )

    def leading_zeros(self) -> Any:
        arguments = [self, self.function.constant(0, bool)]
        return self.function.call(f"llvm.ctlz.{self.suffix}", arguments, self.dtype, self.lanes)

    def look_up(self, table: Table) -> Any:
        isa = self.function.isa
        if table.segments is not None and self.lanes and isa.permutes_shorts and not isa.gathers:
            return self._interpolate(table.segments.pointer)
        return self.gather(table).astype(lane_dtype(table.entries.dtype))

    def gather(self, table: Table) -> Vector:
        """Return each lane's entry in the table's own dtype."""
        dtype = table.entries.dtype
        return (table.entries.pointer + -table.first * dtype.itemsize).gather(dtype, self)

    def _interpolate(self, segments: Pointer) -> Vector:
        """Do as `steps.segments.interpolate`, with tables of 512 knots and of 512 slopes."""
        isa, shorts = self.function.isa, self.astype(np.int16)

        def on_register(values: Vector) -> Vector:
            indices = (values.astype(np.uint16) ^ 0x8000) >> 7
            knots, slopes = (isa.look_up_shorts(segments + start, indices) for start in (0, 2 * 512))
            return knots + isa.high_multiply_shorts(slopes, (values & 127) << 8)

        registers = [on_register(shorts.part(at, 2 * isa.lanes)) for at in range(0, self.size, 2 * isa.lanes)]
        return concatenate(registers).part(0, self.size).astype(np.int32)

    def minimum(self, other: Any) -> Any:
        return Value.minimum(self, other) if self.is_float else self._on_integers("min", other)

    def maximum(self, other: Any) -> Any:
        return Value.maximum(self, other) if self.is_float else self._on_integers("max", other)

    def ieee_minimum(self, other: Vector) -> Any:
        return self.intrinsic("minimum", other)

    def ieee_maximum(self, other: Vector) -> Any:
        return self.intrinsic("maximum", other)

    def saturating_add(self, other: Any) -> Any:
        return self._on_integers("add.sat", other)

    def rounding_shift(self, shift: Any) -> Any:
        """The size with half a step added cannot wrap as an unsigned number."""
        count = self.like(shift).astype(np.uint32)
        size = ((abs(self).astype(np.uint32) + ((1 << count) >> 1)) >> count).astype(np.int32)
        return (self < 0).select(-size, size)

    def _on_integers(self, name: str, other: Any) -> Vector:
        return self.like(other).like(self).intrinsic(("s" if self.dtype.kind == "i" else "u") + name, other)

    @property
    def is_register(self) -> bool:
        """Whether this is one whole register of 32-bit lanes."""
        return self.lanes == self.function.isa.lanes and self.dtype.itemsize == 4

    def intrinsic(self, name: str, *others: Operand) -> Vector:
        """Call one of LLVM's functions whose operands and result all have this value's type."""
        return self.function.call(f"llvm.{name}.{self.suffix}", [self, *map(self.like, others)], self.dtype, self.lanes)

    def reduce(self, operation: str) -> Vector:
        """Combine a vector's lanes with "add", "smax", "umax", "fmax" or "fmin"."""
        return self.function.call(f"llvm.vector.reduce.{operation}.{self.suffix}", [self], self.dtype, None)

    def broadcast(self, lanes: int) -> Vector:
        """Repeat a scalar in every lane."""
        return self.function.constant(0, self.dtype, lanes).with_lane(0, self).shuffle([0] * lanes)

    def lane(self, position: int) -> Vector:
        return self.function.value(f"extractelement {self}, i32 {position}", self.dtype, None)

    def with_lane(self, position: int, scalar: Vector) -> Vector:
        return self.function.value(f"insertelement {self}, {scalar}, i32 {position}", self.dtype, self.lanes)

    def shuffle(self, positions: Sequence[int], second: Vector | None = None) -> Vector:
        """Pick lanes. Those of `second`, which has this value's type and is zero by default, follow this one's."""
        if list(positions) == list(range(self.size)):
            return self
        mask = _mask(tuple(positions))
        other = self.like(0) if second is None else second
        return self.function.value(f"shufflevector {self}, {other}, {mask}", self.dtype, len(positions))

    def part(self, start: int, lanes: int) -> Vector:
        """Return `lanes` consecutive lanes. Those past the end are zero."""
        return self.shuffle([min(position, self.size) for position in range(start, start + lanes)])


def by_register(method: Callable[..., Vector]) -> Callable[..., Any]:
    """Let a method for one register of 32-bit lanes take a vector that fills several."""

    def split(*operands: Any, **options: Any) -> Vector:
        size, lanes = operands[0].size, operands[0].function.isa.lanes
        if size <= lanes:
            return method(*operands, **options)

        def on_register(start: int) -> Vector:
            def cut(operand: Any) -> Any:
                return operand.part(start, lanes) if isinstance(operand, Vector) and operand.lanes else operand

            return method(*map(cut, operands), **{name: cut(option) for name, option in options.items()})

        return concatenate([on_register(start) for start in range(0, size, lanes)]).part(0, size)

    return split


def concatenate(vectors: Sequence[Vector]) -> Vector:
    """Join vectors of one type."""
    if len(vectors) == 1:
        return vectors[0]
    half = (len(vectors) + 1) // 2
    first, second = concatenate(vectors[:half]), concatenate(vectors[half:])
    return first.shuffle(range(first.size + second.size), second.part(0, first.size))


@dataclasses.dataclass(eq=False, slots=True)
class Pointer:
    """An address. Offsets count bytes, and no access needs to be aligned."""

    function: Function
    name: str

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def __add__(self, offset: Index) -> Pointer:
        if isinstance(offset, int) and offset == 0:
            return self
        return self.function.pointer(f"getelementptr i8, {self}, {self.function.index(offset)}")

    def load(self, dtype: DTypeLike, lanes: int | None = None) -> Vector:
        return self.function.value(f"load {type_name(np.dtype(dtype), lanes)}, {self}, align 1", dtype, lanes)

    def load_pointer(self) -> Pointer:
        return self.function.pointer(f"load ptr, {self}, align 1")

    def store(self, value: Vector | Pointer) -> None:
        self.function.emit(f"store {value}, {self}, align 1")

    def store_in_stream(self, values: Vector, one_of_many: bool = False) -> None:
        """Store part of a long run, and prefetch a later part: a nearer one if many runs share the cache."""
        size, ahead = values.size * values.dtype.itemsize, 128 if one_of_many else 1024
        if self.function.isa.prefetches_stores and size >= 32:
            for line in range(0, size, 64):
                (self + (ahead + line)).prefetch()
        self.store(values)

    def load_first(self, dtype: DTypeLike, count: int, lanes: int) -> Vector:
        """Read exactly `count` values into a vector whose other lanes are zero."""
        if count.bit_count() == 1 or not self.function.isa.masks_memory:
            return self.load(dtype, count).part(0, lanes)
        stored, size = np.dtype(f"i{np.dtype(dtype).itemsize}"), 1 << count.bit_length()
        zero, mask = self.function.constant(0, stored, size), [at < count for at in range(size)]
        arguments = self, self.function.constant(1, np.int32), self.function.vector(mask, bool), zero
        loaded = self.function.call(f"llvm.masked.load.{zero.suffix}.p0", arguments, stored, size)
        return loaded.view(dtype).part(0, lanes)

    def prefetch(self, level: int = 1) -> None:
        """Ask for a line in the first- or the second-level cache. The address need not be valid."""
        for_reading, keep, data = (self.function.constant(number, np.int32) for number in (0, 4 - level, 1))
        self.function.run("llvm.prefetch.p0", self, for_reading, keep, data)

    def is_null(self) -> Vector:
        return self.function.value(f"icmp eq {self}, null", bool, None)

    def gather(self, dtype: DTypeLike, indices: Vector) -> Vector:
        """Read a table of `dtype` at each lane's index."""
        size = np.dtype(dtype).itemsize
        if indices.lanes is None:
            return (self + indices.astype(np.int64) * size).load(dtype)
        entries = self.function.constant(0, dtype, indices.lanes)
        for position in range(indices.size):
            entries = entries.with_lane(position, self.gather(dtype, indices.lane(position)))
        return entries
