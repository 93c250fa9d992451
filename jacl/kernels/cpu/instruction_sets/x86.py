"""x86-64: AVX2 alone and with VNNI, and AVX-512 alone, with VNNI, with bfloat16 products and with AMX.

`vpmaddubsw` would multiply bytes without VNNI, but it saturates. Those CPUs widen both operands to int16, unless one
is a nibble.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from jacl.arithmetic.parameters import Table
from jacl.arithmetic.steps.elementary64 import refined_root
from jacl.arithmetic.values import ExactFunction
from jacl.core import dtypes
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import FLOAT_PRODUCT, SEGMENT_BYTES, InstructionSet, Product
from jacl.kernels.cpu.vectors import Pointer, Vector, by_register, concatenate

_PACKS = {dtypes.INT16: "packssdw", dtypes.INT8: "packsswb", dtypes.UINT8: "packuswb"}
_AVX2_NAMES = {"pmaddw.d": "pmadd.wd", "pmaddubs.w": "pmadd.ub.sw"}
_ROUNDING_BITS, _ROUND_DOWN = 0x6000, 0x2000  # In MXCSR.


_WORD_PRODUCT = Product("vpdpwssd", dtypes.INT16, dtypes.INT16, 2)
_BYTE_PRODUCT = Product("vpdpbusd", dtypes.UINT8, dtypes.INT8, 4)


def _every_lane_in_current_mode(function: Function) -> list[Vector]:
    """Return the last arguments of an AVX-512 intrinsic: its mask, and how it rounds."""
    return [function.constant(-1, np.int16), function.constant(4, np.int32)]


def _select_by_bits(candidates: Sequence[Vector], indices: Vector, bits: Sequence[int]) -> Vector:
    """Take in each lane the candidate whose number is in some bits of an index, from the lowest up."""
    for bit in bits:
        is_set = (indices << (8 * indices.dtype.itemsize - 1 - bit)).bits < 0
        candidates = [is_set.select(odd, even) for even, odd in zip(candidates[::2], candidates[1::2], strict=True)]
    return candidates[0]


class X86Vector(Vector):
    __slots__ = ()

    @property
    def _is_wide_register(self) -> bool:
        """Whether this is one whole register of AVX-512, with 32-bit lanes."""
        return self.is_register and self.lanes == 16

    @by_register
    def high_word(self, other: Any, doublings: int = 0, plus: Any = 0) -> Any:
        if not self.is_register:
            return super().high_word(other, doublings, plus)
        return (self << doublings)._high_words(other) + plus

    @by_register
    def high_word_of_sum(self, other: Any, addend: Any) -> Any:
        if not self.is_register:
            return super().high_word_of_sum(other, addend)
        return self._high_words(other, *(self.like(addend).shuffle(range(first, self.size, 2)) for first in (0, 1)))

    @by_register
    def high_multiply(self, other: Any) -> Any:
        if not self.is_register:
            return super().high_multiply(other)
        return self._high_words(other, 2**30, 2**30, doublings=1)

    def _high_words(self, other: Any, even_addends: Any = 0, odd_addends: Any = 0, doublings: int = 0) -> Vector:
        """Multiply even and odd lanes apart. From a widened product, LLVM makes code twice as long."""

        def even_products(a: Vector, b: Vector, addends: Any) -> Vector:
            a, b = ((vector.view(np.int64) << 32) >> 32 for vector in (a, b))
            return ((a * b + addends) << doublings).view(np.int32)

        second, odd = self.like(other), [lane | 1 for lane in range(self.size)]
        evens = even_products(self, second, even_addends)
        odds = even_products(self.shuffle(odd), second.shuffle(odd), odd_addends)
        return evens.shuffle([lane + self.size if lane % 2 else lane + 1 for lane in range(self.size)], odds)

    @by_register
    def nearest_integer(self) -> Any:
        return self.function.isa.round_by_mode(self) if self.is_register else super().nearest_integer()

    @by_register
    def clip_size(self, bound: Any) -> Any:
        if not self._is_wide_register:
            return super().clip_size(bound)
        smaller_size = self.function.constant(2, np.int32)
        arguments = [self, self.like(bound), smaller_size, self, *_every_lane_in_current_mode(self.function)]
        return self.function.call("llvm.x86.avx512.mask.range.ps.512", arguments, self.dtype, self.lanes)

    @by_register
    def times_power_of_two(self, exponent: Any) -> Any:
        if not self._is_wide_register:
            return super().times_power_of_two(exponent)
        arguments = [self, exponent, self, *_every_lane_in_current_mode(self.function)]
        return self.function.call("llvm.x86.avx512.mask.scalef.ps.512", arguments, self.dtype, self.lanes)

    def apply(self, function: ExactFunction) -> Any:
        if (function, self.dtype) != ("sqrt", dtypes.FLOAT64) or not self.function.isa.refines_roots or self.size % 8:
            return super().apply(function)
        normal, every_lane = self.maximum(2.0**-1022), self.function.constant(-1, np.int8)
        parts = (normal.part(at, 8) for at in range(0, self.size, 8))
        name = "llvm.x86.avx512.rsqrt14.pd.512"
        estimates = [self.function.call(name, [part, part, every_lane], self.dtype, 8) for part in parts]
        root, is_proven = refined_root(self, concatenate(estimates))
        return (~is_proven).select_rarely(lambda: self.intrinsic("sqrt"), root)

    @by_register
    def gather(self, table: Table) -> Vector:
        """The instruction reads words. Each is the aligned one that holds an entry, so none lies past the table."""
        entries, size = table.entries, table.entries.dtype.itemsize
        if not (self.function.isa.gathers and self._is_wide_register) or size > 4 or entries.size * size % 4:
            return super().gather(table)
        offsets, options = (self - table.first) * size, [(-1, np.int16), (1, np.int32)]
        arguments = [self.like(0), entries.pointer, offsets & -4, *(self.function.constant(*each) for each in options)]
        words = self.function.call("llvm.x86.avx512.gather.dpi.512", arguments, np.int32, self.lanes)
        return (words >> (offsets << 3 & 24)).astype(f"i{size}").view(entries.dtype)

    @by_register
    def to_bfloat16(self) -> Vector:
        if not (self.function.isa.bfloat16_product and self.is_register and self.dtype == dtypes.FLOAT32):
            return super().to_bfloat16()
        instruction = f'call <16 x i16> asm "vcvtneps2bf16 $1, $0", "=v,v"({self}) nounwind memory(none)'
        return self.function.value(instruction, dtypes.BFLOAT16, self.lanes)


class Avx2(InstructionSet):
    name = "avx2"
    triple = "x86_64"
    features: ClassVar[tuple[str, ...]] = ("avx2", "fma", "bmi2", "f16c")
    tuning = "znver3"
    lanes = 8
    registers = 16
    short_product = Product("vpmaddwd", dtypes.INT16, dtypes.INT16, 2, instructions=2)
    vector_type = X86Vector
    requantizes_in_floats = True

    def _intrinsic(self, name: str) -> str:
        return f"llvm.x86.avx2.{_AVX2_NAMES.get(name, name)}"

    def multiply_add(self, product: Product, sums: Vector, values: Vector, weights: Vector) -> Vector:
        if product == FLOAT_PRODUCT:
            return super().multiply_add(product, sums, values, weights)
        if product.name == "vpmaddwd":
            return sums + self.dot_pairs(values, weights)
        # The instruction is spelled out: its intrinsic changes between releases of LLVM, which may also split it.
        name = f"{{vex}} {product.name}" if self.lanes == 8 else product.name
        operands = f"{sums}, {values.view(np.int32)}, {weights.view(np.int32)}"
        constraints = "=x,0,x,x" if self.lanes == 8 else "=v,0,v,v"
        instruction = f'call {sums.type} asm "{name} $3, $2, $0", "{constraints}"({operands}) nounwind memory(none)'
        return sums.function.value(instruction, sums.dtype, self.lanes)

    def dot_pairs(self, first: Vector, second: Vector) -> Vector:
        return first.function.call(self._intrinsic("pmaddw.d"), [first, second], np.int32, self.lanes)

    def dot_nibble_pairs(self, nibbles: Vector, values: Vector) -> Vector:
        return nibbles.function.call(self._intrinsic("pmaddubs.w"), [nibbles, values], np.int16, 2 * self.lanes)

    def high_multiply_shorts(self, first: Vector, second: Vector) -> Vector:
        return first.function.call(self._intrinsic("pmul.hr.sw"), [first, second], np.int16, first.lanes)

    @contextlib.contextmanager
    def rounding_down(self, function: Function) -> Iterator[None]:
        """LLVM knows nothing of the mode. The clobber keeps loads and stores, and so all between them, in the block."""

        def transfer(instruction: str, word: Pointer) -> None:
            function.emit(f'call void asm sideeffect "{instruction} ($0)", "r,~{{memory}}"({word})')

        usual, down = function.stack(4), function.stack(4)
        transfer("vstmxcsr", usual)
        down.store(usual.load(np.int32) & ~_ROUNDING_BITS | _ROUND_DOWN)
        transfer("vldmxcsr", down)
        yield
        transfer("vldmxcsr", usual)

    def round_by_mode(self, floats: Vector) -> Vector:
        return floats.function.call("llvm.x86.avx.cvt.ps2dq.256", [floats], np.int32, self.lanes)

    def pack(self, first: Vector, second: Vector, dtype: np.dtype) -> Vector:
        return first.function.call(self._intrinsic(_PACKS[dtype]), [first, second], dtype, 2 * first.size)

    def look_up(self, table: Pointer, indices: Vector) -> Vector:
        """`vpshufb` reads 16 entries by an index's low four bits, and gives zero if its top bit is set."""

        def entries(row: int, selectors: Vector) -> Vector:
            segment = (table + row * SEGMENT_BYTES).load(np.uint8, SEGMENT_BYTES)
            repeated = segment.shuffle([lane % SEGMENT_BYTES for lane in range(indices.size)])
            return table.function.call(self._intrinsic("pshuf.b"), [repeated, selectors], np.uint8, indices.lanes)

        upper = indices ^ 0x80
        candidates = [entries(row, indices) | entries(row + 8, upper) for row in range(8)]
        return _select_by_bits(candidates, indices, (4, 5, 6))


class AvxVnni(Avx2):
    name = "avx_vnni"
    features = (*Avx2.features, "avxvnni")
    tuning = "alderlake"
    short_product, byte_product = _WORD_PRODUCT, _BYTE_PRODUCT


class Avx512(Avx2):
    name = "avx512"
    features = (*Avx2.features, "avx512f", "avx512bw", "avx512dq", "avx512vl")
    tuning = "icelake-server"
    lanes = 16
    registers = 32
    masks_memory = True
    permutes_shorts = True

    def _intrinsic(self, name: str) -> str:
        return f"llvm.x86.avx512.{name}.512"

    def round_by_mode(self, floats: Vector) -> Vector:
        function = floats.function
        arguments = [floats, function.constant(0, np.int32, self.lanes), *_every_lane_in_current_mode(function)]
        return function.call(self._intrinsic("mask.cvtps2dq"), arguments, np.int32, self.lanes)

    def look_up_shorts(self, table: Pointer, indices: Vector) -> Vector:
        """`vpermi2w` reads 64 entries."""

        def entries(start: int) -> Vector:
            first, second = ((table + start + offset).load(np.int16, 32) for offset in (0, 64))
            return table.function.call(self._intrinsic("vpermi2var.hi"), [first, indices, second], np.int16, 32)

        return _select_by_bits([entries(start) for start in range(0, 1024, 128)], indices, (6, 7, 8))


class Avx512Vnni(Avx512):
    name = "avx512_vnni"
    features = (*Avx512.features, "avx512vnni")
    short_product, byte_product = _WORD_PRODUCT, _BYTE_PRODUCT


class Avx512Bfloat16(Avx512Vnni):
    name = "avx512_bf16"
    features = (*Avx512Vnni.features, "avx512vbmi", "avx512bf16")
    bfloat16_product = Product("vdpbf16ps", dtypes.BFLOAT16, dtypes.BFLOAT16, 2)
    permutes_bytes = True

    def look_up(self, table: Pointer, indices: Vector) -> Vector:
        """`vpermi2b` reads 128 entries."""

        def half(start: int) -> Vector:
            first, second = ((table + start + offset).load(np.uint8, 64) for offset in (0, 64))
            return table.function.call(self._intrinsic("vpermi2var.qi"), [first, indices, second], np.uint8, 64)

        return (indices.astype(np.int8) < 0).select(half(128), half(0))


class Amx(Avx512Bfloat16):
    name = "amx"
    features = (*Avx512Bfloat16.features, "amx-tile", "amx-int8", "amx-bf16")
    has_tiles = gathers = refines_roots = prefetches_stores = True
