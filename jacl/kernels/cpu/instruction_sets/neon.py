"""aarch64: NEON alone, with the dot product instructions, and with the 8-bit matrix instructions."""

from typing import Any, ClassVar

import numpy as np

from jacl.core import dtypes
from jacl.kernels.cpu.instruction_sets.base import SEGMENT_BYTES, InstructionSet, Product
from jacl.kernels.cpu.vectors import Pointer, Vector, by_register, concatenate


def _neon(name: str, arguments: list[Vector], dtype: np.dtype, lanes: int) -> Vector:
    return arguments[0].function.call(f"llvm.aarch64.neon.{name}", arguments, dtype, lanes)


class NeonVector(Vector):
    __slots__ = ()

    @by_register
    def high_word(self, other: Any, doublings: int = 0, plus: Any = 0) -> Any:
        if doublings == 0 or not self.is_register:
            return super().high_word(other, doublings, plus)
        return _neon("sqdmulh.v4i32", [self << (doublings - 1), self.like(other)], dtypes.INT32, 4) + plus

    @by_register
    def high_multiply(self, other: Any) -> Any:
        if not self.is_register:
            return super().high_multiply(other)
        return _neon("sqrdmulh.v4i32", [self, self.like(other)], dtypes.INT32, 4)


class Neon(InstructionSet):
    name = "neon"
    triple = "aarch64"
    features: ClassVar[tuple[str, ...]] = ("neon",)
    tuning = "neoverse-n1"
    lanes = 4
    registers = 32
    loaded_words = 4
    vector_type = NeonVector
    has_saturating_words = True
    short_product = Product("smlal", dtypes.INT16, dtypes.INT16, 1)

    def multiply_add(self, product: Product, sums: Vector, values: Vector, weights: Vector) -> Vector:
        if product == self.byte_product:
            return _neon("sdot.v4i32.v16i8", [sums, weights, values], dtypes.INT32, 4)
        if product == self.short_product:
            return sums + _neon("smull.v4i32", [weights, values], dtypes.INT32, 4)
        return super().multiply_add(product, sums, values, weights)

    def high_multiply_shorts(self, first: Vector, second: Vector) -> Vector:
        return _neon("sqrdmulh.v8i16", [first, second], dtypes.INT16, 8)

    def pack(self, first: Vector, second: Vector, dtype: np.dtype) -> Vector:
        name = f"{'sqxtun' if dtype.kind == 'u' else 'sqxtn'}.v{first.size}i{8 * dtype.itemsize}"
        return concatenate([_neon(name, [vector], dtype, first.size) for vector in (first, second)])

    def look_up(self, table: Pointer, indices: Vector) -> Vector:
        """`tbx` reads 64 entries, and keeps the lanes whose index lies beyond them."""
        entries = indices
        for start in range(0, 256, 64):
            rows = [
                (table + offset).load(np.uint8, SEGMENT_BYTES) for offset in range(start, start + 64, SEGMENT_BYTES)
            ]
            entries = _neon("tbx4.v16i8", [entries, *rows, indices - start], dtypes.UINT8, SEGMENT_BYTES)
        return entries


class NeonDot(Neon):
    name = "neon_dot"
    features = (*Neon.features, "dotprod")
    byte_product = Product("sdot", dtypes.INT8, dtypes.INT8, 4)


class NeonI8mm(NeonDot):
    name = "neon_i8mm"
    features = (*NeonDot.features, "i8mm")
    tuning = "neoverse-v1"
    matrix_product = Product("smmla", dtypes.INT8, dtypes.INT8, 8, pixels=2)

    def multiply_matrices(self, sums: Vector, values: Vector, weights: Vector) -> Vector:
        return _neon("smmla.v4i32.v16i8", [sums, values, weights], dtypes.INT32, 4)
