"""The layout of a dense layer's weights on a CPU. It does not depend on the batch, the image or the tile."""

import dataclasses
from typing import Any

import numpy as np

from jacl.kernels.cpu.routines.geometry import Runs
from jacl.kernels.layouts import Layout, Weights, module_of


@dataclasses.dataclass(frozen=True)
class Panels(Layout):
    """A panel for each vector of output channels: `[group, panel, run, word, lane, value]`, padded with zeros.

    Attributes:
        runs: How the depth is cut. Each run is padded to whole words.
        lanes: The channels of a panel.
        word: The consecutive terms that one lane multiplies at once.
        dtype: That of the buffer.
        source: That of the unpacked weights.
        has_sums: Whether each panel ends in the int32 sums of its channels' weights.
        channels_outer: Whether the depth runs over channels, rows and columns in that order, as fixed point needs.
        left_shift: By which the weights are stored shifted.
    """

    groups: int
    runs: Runs
    lanes: int
    word: int
    dtype: np.dtype
    source: np.dtype
    has_sums: bool = False
    channels_outer: bool = False
    left_shift: int = 0

    @property
    def platform(self) -> str:
        return "cpu"

    @property
    def group_outputs(self) -> int:
        return self.shape[0] // self.groups

    @property
    def group_panels(self) -> int:
        return -(-self.group_outputs // self.lanes)

    @property
    def run_words(self) -> int:
        return -(-self.runs.length // self.word)

    @property
    def words(self) -> int:
        return self.runs.rows * self.runs.columns * self.run_words

    @property
    def word_bytes(self) -> int:
        """The size of one word of all a panel's channels."""
        return self.lanes * self.word * self.dtype.itemsize

    @property
    def sums_offset(self) -> int:
        return self.words * self.word_bytes

    @property
    def panel_bytes(self) -> int:
        return self.sums_offset + 4 * self.lanes * self.has_sums

    @property
    def nbytes(self) -> int:
        return self.groups * self.group_panels * self.panel_bytes

    def pack(self, ohwi: Any) -> Weights:
        module, ordered = module_of(ohwi), ohwi.transpose(0, 3, 1, 2) if self.channels_outer else ohwi
        runs = ordered.reshape(self.groups, self.group_outputs, -1, self.runs.length)
        widths = [(0, 0), (0, -self.group_outputs % self.lanes), (0, 0), (0, -self.runs.length % self.word)]
        padded = module.pad(runs, widths) if any(map(any, widths)) else runs
        words = padded.astype(self.dtype).reshape(-1, self.lanes, self.words, self.word)
        panels = _transposed(words << self.left_shift if self.left_shift else words).reshape(len(words), -1)
        if self.has_sums:
            sums = padded.sum((2, 3), dtype=np.int32).reshape(-1, self.lanes)
            panels = module.concatenate([panels, sums.view(self.dtype)], 1)
        return Weights(panels, self)

    def unpack(self, buffer: Any) -> Any:
        words = buffer[:, : self.sums_offset // self.dtype.itemsize].reshape(-1, self.words, self.lanes, self.word)
        runs = _transposed(words).reshape(self.groups, -1, self.words // self.run_words, self.run_words * self.word)
        values = runs[:, : self.group_outputs, :, : self.runs.length]
        values = (values >> self.left_shift if self.left_shift else values).astype(self.source)
        outputs, height, width, channels = self.shape
        if self.channels_outer:
            return values.reshape(outputs, channels, height, width).transpose(0, 2, 3, 1)
        return values.reshape(self.shape)


def _transposed(words: Any) -> Any:
    """Swap the two middle axes. NumPy moves whole words several times as fast as their values."""
    size = words.shape[3] * words.dtype.itemsize
    if not isinstance(words, np.ndarray):
        return words.transpose(0, 2, 1, 3)
    return np.ascontiguousarray(np.ascontiguousarray(words).view(f"i{size}").transpose(0, 2, 1, 3)).view(words.dtype)
