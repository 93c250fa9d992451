"""The one layout of int4 and int8 matrices that have float scales. Every device's kernels read it in place.

A *panel* is 16 outputs. It holds a 4-byte word of each output in turn, and then their next words. Four words of one
output make a *group* of 32 int4 or 16 int8 terms. Word `q` has the terms `8 * p + 2 * q` in its lower half and those
after them in its upper half, for `p` from 0 up, as a GPU's matrix instructions want them. A field holds its value plus
8 or 128. Outputs are padded to whole panels with zeros, and the depth to a multiple of 32.
"""

import dataclasses
from typing import Any

import numpy as np

from jacl.core import dtypes
from jacl.kernels.layouts import Layout, module_of

PANEL, DEPTH_STEP = 16, 32


@dataclasses.dataclass(frozen=True)
class BlockPanels(Layout):
    """Fields of 4 or 8 `bits`, with a scale for every `block` terms. That is a multiple of 32, or all of them.

    A buffer is uint8 `[..., panels, bytes]`, and its scales are `[..., panels, blocks * 16]`. The leading axes stack
    several matrices.
    """

    bits: int
    block: int

    @classmethod
    def of(cls, outputs: int, depth: int, bits: int, block: int) -> "BlockPanels":
        return cls((outputs, 1, 1, depth), bits, block if block < depth else depth + -depth % DEPTH_STEP)

    @staticmethod
    def takes(format: Any) -> bool:
        return format.length % DEPTH_STEP == 0

    @classmethod
    def for_weights(cls, format: Any, layout: Layout) -> "BlockPanels":
        """Return the panels for weights in any layout, whose format is `Blocks`."""
        if isinstance(layout, BlockPanels):
            return layout
        return cls.of(layout.shape[0], layout.depth, 4 if format.dtype == dtypes.INT4 else 8, format.length)

    @property
    def outputs(self) -> int:
        return self.shape[0]

    @property
    def panels(self) -> int:
        return -(-self.outputs // PANEL)

    @property
    def padded_depth(self) -> int:
        return self.depth + -self.depth % DEPTH_STEP

    @property
    def blocks(self) -> int:
        return -(-self.depth // self.block)

    @property
    def panel_bytes(self) -> int:
        return PANEL * self.padded_depth * self.bits // 8

    @property
    def bias(self) -> int:
        """What a field holds more than its value."""
        return 2 ** (self.bits - 1)

    @property
    def group(self) -> int:
        return 128 // self.bits

    @property
    def order(self) -> np.ndarray:
        """The term that each of an output's first 32 fields holds."""
        return np.arange(DEPTH_STEP).reshape(-1, self.group // 8, 4, 2).transpose(0, 2, 3, 1).ravel()

    def pack(self, integers: Any) -> Any:
        """Return the buffer for int8 values `[..., outputs, depth]`."""
        leading = integers.shape[:-2]
        fields = self._padded(integers, self.padded_depth).view(np.uint8) + np.uint8(self.bias)
        parts = fields.reshape(*leading, self.panels, PANEL, -1, self.group // 8, 4, 2)
        words = _permute_last(parts, (0, 2, 4, 1, 5, 3)).reshape(*leading, self.panels, -1)
        return words if self.bits == 8 else words[..., ::2] | words[..., 1::2] << 4

    def integers(self, buffer: Any) -> Any:
        """Return the int8 values `[..., outputs, depth]`."""
        words = buffer.reshape(*buffer.shape[:-1], -1, PANEL, 4)
        rows = self.terms(_permute_last(words, (1, 0, 2)))
        return rows.reshape(*buffer.shape[:-2], -1, self.depth)[..., : self.outputs, :]

    def terms(self, words: Any) -> Any:
        """Return an output's int8 values `[..., depth]`, given the bytes of its words `[..., words, 4]`."""
        fields = words if self.bits == 8 else module_of(words).stack([words & 15, words >> 4], -1)
        parts = fields.reshape(*words.shape[:-2], self.padded_depth // self.group, 4, 2, self.group // 8)
        terms = _permute_last(parts, (2, 0, 1)).reshape(*words.shape[:-2], self.padded_depth)
        return (terms[..., : self.depth] - np.uint8(self.bias)).view(np.int8)

    def unpack(self, buffer: Any) -> Any:
        return self.integers(buffer).reshape(self.shape)

    def pack_scales(self, scales: Any) -> Any:
        """Arrange scales `[..., outputs, blocks]` by panel."""
        by_panel = self._padded(scales, self.blocks).reshape(*scales.shape[:-2], self.panels, PANEL, self.blocks)
        return by_panel.swapaxes(-1, -2).reshape(*by_panel.shape[:-2], -1)

    def unpack_scales(self, packed: Any) -> Any:
        by_panel = packed.reshape(*packed.shape[:-1], self.blocks, PANEL).swapaxes(-1, -2)
        return by_panel.reshape(*packed.shape[:-2], -1, self.blocks)[..., : self.outputs, :]

    def scaled(self, integers: Any, scales: Any) -> Any:
        """Return the float32 values of rows `[..., depth]` whose scales are `[..., blocks]`."""
        each = module_of(scales).repeat(scales.astype(np.float32), self.block, -1)
        return integers.astype(np.float32) * each[..., : self.depth]

    def _padded(self, matrix: Any, columns: int) -> Any:
        missing = (0, self.panels * PANEL - self.outputs), (0, columns - matrix.shape[-1])
        return module_of(matrix).pad(matrix, [(0, 0)] * (matrix.ndim - 2) + [*missing])


def _permute_last(array: Any, order: tuple[int, ...]) -> Any:
    first = array.ndim - len(order)
    return array.transpose(*range(first), *(first + axis for axis in order))
