"""The interface of a back end. Each operation has a definition in plain IR here, which a back end may replace."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from jacl.core import dtypes
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.vectors import Pointer, Vector, concatenate

# Instructions that interleave or pack lanes work within segments of this many bytes, on every supported CPU.
SEGMENT_BYTES = 16


@dataclasses.dataclass(frozen=True)
class Product:
    """A multiply-add instruction: each lane of the sums gains the dot product of `group` values and weights.

    Attributes:
        name: The instruction.
        values: The dtype in which it reads a layer's input.
        weights: The dtype in which it reads the weights.
        group: How many products one lane adds up. That many consecutive values are a word.
        instructions: How many instructions it takes for one vector of sums.
        pixels: How many pixels it multiplies at once.
    """

    name: str
    values: np.dtype
    weights: np.dtype
    group: int
    instructions: float = 1
    pixels: int = 1

    @property
    def sums(self) -> np.dtype:
        return dtypes.FLOAT32 if dtypes.is_float(self.values) else dtypes.INT32

    @property
    def word_bytes(self) -> int:
        return self.group * self.values.itemsize


FLOAT_PRODUCT = Product("fma", dtypes.FLOAT32, dtypes.FLOAT32, 1)


class InstructionSet:
    """A family of CPUs with the same vector instructions.

    Attributes:
        name: What `JACL_MAX_ISA` and `explain` call it.
        triple: LLVM's name of the architecture.
        features: The CPU features that it needs, in LLVM's names.
        tuning: The CPU for which LLVM orders the instructions. It enables no features.
        lanes: The number of 32-bit lanes in a vector register.
        registers: The number of vector registers.
        loaded_words: The most words of a pixel that one load brings in, for instructions that multiply by a lane.
        short_product: The product of int16 values and weights.
        byte_product: The product of 8-bit values and int8 weights, if there is one that cannot saturate.
        matrix_product: A product for dense layers that takes several pixels at once, if there is one.
        bfloat16_product: The product of pairs of bfloat16 values, summed in float32, if there is one.
        vector_type: The class of its values, which may replace compound steps.
        masks_memory: Whether a load can leave out lanes at no cost.
        permutes_bytes: Whether `look_up` takes only a few instructions.
        permutes_shorts: Whether it has `look_up_shorts`.
        has_saturating_words: Whether it adds int32 values with saturation in one instruction.
        gathers: Whether its gather instruction is faster than a load for each lane.
        refines_roots: Whether refining an estimate is faster than its square root of float64.
        prefetches_stores: Whether it waits for a result's cache lines one by one, unless they are prefetched.
        has_tiles: Whether it has AMX's tile registers.
        requantizes_in_floats: Whether `SplitMultiplier` is cheaper than a high word. It then has `rounding_down`.
    """

    name: ClassVar[str]
    triple: ClassVar[str]
    features: ClassVar[tuple[str, ...]]
    tuning: ClassVar[str]
    lanes: ClassVar[int]
    registers: ClassVar[int]
    loaded_words: ClassVar[int] = 1
    short_product: ClassVar[Product]
    byte_product: ClassVar[Product | None] = None
    matrix_product: ClassVar[Product | None] = None
    bfloat16_product: ClassVar[Product | None] = None
    vector_type: ClassVar[type[Vector]] = Vector
    masks_memory: ClassVar[bool] = False
    permutes_bytes: ClassVar[bool] = False
    permutes_shorts: ClassVar[bool] = False
    has_saturating_words: ClassVar[bool] = False
    gathers: ClassVar[bool] = False
    refines_roots: ClassVar[bool] = False
    prefetches_stores: ClassVar[bool] = False
    has_tiles: ClassVar[bool] = False
    requantizes_in_floats: ClassVar[bool] = False

    @property
    def vector_bytes(self) -> int:
        return 4 * self.lanes

    def multiply_add(self, product: Product, sums: Vector, values: Vector, weights: Vector) -> Vector:
        """Return `sums[i] + dot(word i of values, word i of weights)`."""
        if product == FLOAT_PRODUCT:
            return values.intrinsic("fma", weights, sums)
        terms = values.astype(product.sums) * weights.astype(product.sums)
        for offset in range(product.group):
            sums = sums + terms.shuffle(range(offset, terms.size, product.group))
        return sums

    def multiply_matrices(self, sums: Vector, values: Vector, weights: Vector) -> Vector:
        """Add the 2x2 products of two rows of eight bytes each, row by row: the `matrix_product`."""
        raise NotImplementedError

    def dot_pairs(self, first: Vector, second: Vector) -> Vector:
        """Return the int32 dot product of each pair of int16 values."""
        return _add_pairs(first.astype(np.int32) * second.astype(np.int32))

    def dot_nibble_pairs(self, nibbles: Vector, values: Vector) -> Vector:
        """Return the int16 dot product of each pair of bytes: unsigned ones below 16, and signed ones."""
        return _add_pairs(nibbles.astype(np.int16) * values.astype(np.int16))

    def high_multiply_shorts(self, first: Vector, second: Vector) -> Vector:
        """Return `(first * second + 2**14) >> 15`, for registers of int16 values whose product is below 2**30."""
        return ((first.astype(np.int32) * second.astype(np.int32) + 2**14) >> 15).astype(np.int16)

    def rounding_down(self, function: Function) -> contextlib.AbstractContextManager[None]:
        """Round floats toward minus infinity in a block, which must load their operands and store their results."""
        raise NotImplementedError

    def round_by_mode(self, floats: Vector) -> Vector:
        """Convert a float32 vector to int32 in the current rounding mode."""
        raise NotImplementedError

    def pack(self, first: Vector, second: Vector, dtype: np.dtype) -> Vector:
        """Narrow two vectors to `dtype`, of half their width, with saturation. Their segments alternate."""
        both = concatenate([vector.clip(*dtypes.limits(dtype)).astype(dtype) for vector in (first, second)])
        order = np.arange(both.size).reshape(2, -1, SEGMENT_BYTES // first.dtype.itemsize).transpose(1, 0, 2)
        return both.shuffle(order.ravel().tolist())

    def look_up(self, table: Pointer, indices: Vector) -> Vector:
        """Read a table of 256 bytes at each of a full register of uint8 indices."""
        return table.gather(np.uint8, indices)

    def look_up_shorts(self, table: Pointer, indices: Vector) -> Vector:
        """Read a table of 512 int16 values at each of a full register of uint16 indices."""
        raise NotImplementedError

    def interleave(self, vectors: Sequence[Vector]) -> list[Vector]:
        """Turn one, two or four full registers into vectors of words, each of which has a lane of every register.

        Lane `i` of result `v` holds the word at position `interleaved_order(...)[v, i]`.
        """
        if len(vectors) == 1:
            return [vectors[0].part(start, self.lanes) for start in range(0, vectors[0].size, self.lanes)]
        if len(vectors) == 2:
            return zip_segments(*vectors)
        firsts, seconds = zip_segments(*vectors[:2]), zip_segments(*vectors[2:])
        pairs = (zip_segments(a.view(np.int16), b.view(np.int16)) for a, b in zip(firsts, seconds, strict=True))
        return [vector.view(vectors[0].dtype) for pair in pairs for vector in pair]

    def interleaved_order(self, count: int) -> np.ndarray:
        """Return the `[vector, lane]` positions that `interleave` gives, which are those at which `pack` puts lanes."""
        return np.arange(count * self.lanes).reshape(-1, count, 4).transpose(1, 0, 2).reshape(count, self.lanes)


def _add_pairs(terms: Vector) -> Vector:
    return terms.shuffle(range(0, terms.size, 2)) + terms.shuffle(range(1, terms.size, 2))


def zip_segments(first: Vector, second: Vector) -> list[Vector]:
    """Alternate the lanes of two vectors: those in the lower half of each segment, and those in the upper half."""
    half = SEGMENT_BYTES // first.dtype.itemsize // 2
    order = np.arange(2 * first.size).reshape(2, -1, 2, half).transpose(2, 1, 3, 0).reshape(2, -1)
    return [first.shuffle(positions, second) for positions in order.tolist()]
