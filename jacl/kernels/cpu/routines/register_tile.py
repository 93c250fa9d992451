"""The innermost step of a product: a tile of pixels by vectors of channels, whose sums stay in registers."""

import dataclasses

import numpy as np

from jacl.kernels.cpu.instruction_sets.base import InstructionSet, Product
from jacl.kernels.cpu.vectors import Pointer, Vector
from jacl.kernels.shares import split


@dataclasses.dataclass(frozen=True)
class RegisterTile:
    """Each word of a pixel is broadcast, and meets a word of every channel's weights.

    Attributes:
        pixels: The rows of the tile.
        pixel_bytes: The distance between their values.
        channels: The channels whose weights may be read. They fill all vectors but the last.
        dtype: That of the stored weights, which are converted as they are loaded.
        word_bytes: The distance between the weights of consecutive words.
        vector_bytes: The distance between the weights of consecutive vectors of channels.
        words: How many words a step takes.
    """

    isa: InstructionSet
    product: Product
    pixels: int
    pixel_bytes: int
    channels: int
    dtype: np.dtype
    word_bytes: int
    vector_bytes: int
    words: int = 1

    @property
    def vectors(self) -> int:
        return -(-self.channels // self.isa.lanes)

    def add(self, values: Pointer, weights: Pointer, sums: list[Vector]) -> list[Vector]:
        """Add a step's products to sums that are listed pixel by pixel."""
        if self.product.pixels > 1:
            return self._add_matrices(values, weights, sums)
        product, isa = self.product, self.isa
        word = product.values if product.group == 1 else np.dtype(f"i{product.word_bytes}")
        loaded = [(values + pixel * self.pixel_bytes).load(word, self.words) for pixel in range(self.pixels)]
        for at in range(self.words):
            columns = [self._column(weights + at * self.word_bytes, vector) for vector in range(self.vectors)]
            rows = [words.shuffle([at] * isa.lanes).view(product.values) for words in loaded]
            pairs = ((row, column) for row in rows for column in columns)
            sums = [isa.multiply_add(product, total, *pair) for total, pair in zip(sums, pairs, strict=True)]
        return sums

    def _column(self, weights: Pointer, vector: int) -> Vector:
        lanes, group = self.isa.lanes, self.product.group
        count = min(self.channels - vector * lanes, lanes)
        stored = (weights + vector * self.vector_bytes).load_first(self.dtype, count * group, lanes * group)
        return stored.astype(self.product.weights)

    def start(self, firsts: list[Vector]) -> list[Vector]:
        """Return the sums before the first step, given those of one pixel."""
        if self.product.pixels == 1:
            return firsts * self.pixels
        return [first.shuffle([half, half + 1] * 2) for first in firsts for half in (0, 2)] * (self.pixels // 2)

    def by_pixel(self, sums: list[Vector]) -> list[list[Vector]]:
        """Return the sums as `[pixel][vector]`. On Arm's `smmla`, a register has held two pixels by two channels."""
        if self.product.pixels == 1:
            return split(sums, self.pixels)
        return [
            [first.shuffle([lane, lane + 1, lane + 4, lane + 5], second) for first, second in split(pair, self.vectors)]
            for pair in split(sums, self.pixels // 2)
            for lane in (0, 2)
        ]

    def _add_matrices(self, values: Pointer, weights: Pointer, sums: list[Vector]) -> list[Vector]:
        words = [(values + pixel * self.pixel_bytes).load(np.int8, 8) for pixel in range(self.pixels)]
        rows = [first.shuffle(range(16), second) for first, second in split(words, self.pixels // 2)]
        starts = (vector * self.vector_bytes + half for vector in range(self.vectors) for half in (0, 16))
        columns = [(weights + start).load(np.int8, 16) for start in starts]
        pairs = ((row, column) for row in rows for column in columns)
        return [self.isa.multiply_matrices(total, *pair) for total, pair in zip(sums, pairs, strict=True)]
