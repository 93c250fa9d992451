"""Shapes and arrays that are drawn from a seed, so that no kernel is tuned to them."""

import functools
import math
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

import jacl
from jacl.core import dtypes

SIZES = ("small", "large")
# About how many values a sample has, and the bounds on the batch. A CPU's batch is 1, as in a file.
_CPU = {"small": (2**15, (1, 1)), "large": (2**20, (1, 1))}
_GPU = {"small": (2**15, (3, 5)), "large": (2**18, (24, 40))}
# Large arrays repeat this many random values. It is a prime, so that rows differ.
_DISTINCT_VALUES = 262_147
_ZERO_POINT = -5


class Key(NamedTuple):
    """A row of the sweep. `kind` is a dtype, with a `q` in front if it is quantized."""

    operator: str
    form: str
    kind: str
    size: str

    def __str__(self) -> str:
        return " ".join(filter(None, ("sweep", *self)))


@functools.cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).random(_DISTINCT_VALUES, np.float32)


class Draw:
    """Makes one row's arrays. Rows that differ only in their dtype get the same shapes."""

    def __init__(self, key: Key, seed: int, on_gpu: bool) -> None:
        self.operator, self.form, self.kind, size = key
        self.random, self._offsets = (
            np.random.default_rng([seed, stream, zlib.crc32(f"{key.operator} {key.form} {size}".encode())])
            for stream in range(2)
        )
        self.on_gpu, self.is_large = on_gpu, size == "large"
        self.dtype, self.is_quantized = jnp.dtype(self.kind.removeprefix("q")), self.kind[0] == "q"
        self.is_integer = not self.is_quantized and self.dtype.kind in "iub"
        values, batches = (_GPU if on_gpu else _CPU)[size]
        self.values, self.batch = self.length(3 * values // 4, 5 * values // 4), self.length(*batches)

    def length(self, low: int, high: int, multiple: int = 1) -> int:
        """Return a multiple of `multiple` from `low` to `high`."""
        return multiple * int(self.random.integers(-(-low // multiple), high // multiple + 1))

    def by_size(self, small: tuple[int, int], large: tuple[int, int], multiple: int = 1) -> int:
        """Return a length within the bounds for this row's size."""
        return self.length(*(large if self.is_large else small), multiple)

    def channels(self) -> int:
        """Networks have channels in multiples of 8."""
        return self.by_size((16, 64), (48, 192), 8)

    def image(self, share: float = 1, multiple: int = 1, axes: int = 2) -> tuple[int, ...]:
        """Return a channels-last shape with a `share` of the usual values, whose sides are multiples of `multiple`."""
        channels = self.channels()
        side = (self.values * share / channels) ** (1 / axes)
        stretch = self.random.uniform(0.8, 1.25)
        sides = [side * stretch, side / stretch, side][:axes]
        return self.batch, *(multiple * max(round(each / multiple), -(-4 // multiple)) for each in sides), channels

    def rows(self) -> tuple[int, int, int]:
        """Return a shape like that of a transformer's activations."""
        length = self.by_size((64, 256), (256, 1024), 8)
        return self.batch, self.values // length, length

    def quantization(self, reach: float = 4, kind: str | None = None) -> Any:
        """Return one that holds the real values from `-reach` to `reach`, or None for a plain kind."""
        kind = kind or self.kind
        if kind[0] != "q":
            return None
        dtype = jnp.dtype(kind[1:])
        if dtype == dtypes.INT4:
            return jacl.Quantization(reach / 7)
        if dtype.itemsize > 1:
            return jacl.Quantization(reach / 32000, 2**15 * (dtype == np.uint16))
        return jacl.Quantization(reach / 122, _ZERO_POINT + 128 * (dtype == np.uint8))

    def array(
        self, shape: Sequence[int], low: float = -4, high: float = 4, kind: str | None = None, quantization: Any = None
    ) -> Any:
        """Return real values from `low` to `high`. Plain integers fill up to 15 bits, and keep the sign of `low`."""
        kind = kind or self.kind
        dtype, reach = jnp.dtype(kind.removeprefix("q")), max(-low, high)
        if kind[0] == "q":
            own = quantization or self.quantization(reach, kind)
            stored = np.round(self._uniform(shape, low, high) / own.scale + own.zero_point).clip(*dtypes.limits(dtype))
            return jacl.QuantizedArray(_repeated(stored, shape, dtype), own)
        if dtype.kind in "iu":
            most = min(dtypes.limits(dtype)[1], 30000)
            return self.integers(shape, 1 if low > 0 else -most * (dtype.kind == "i"), most, dtype)
        values = self._uniform(shape, low, high)
        if dtype.kind == "c":
            values = values + 1j * self._uniform(shape, low, high)
        return _repeated(values > (low + high) / 2 if dtype.kind == "b" else values, shape, dtype)

    def integers(self, shape: Sequence[int], low: int, high: int, dtype: Any = np.int32) -> np.ndarray:
        """Return plain integers from `low` to `high`, both included."""
        return _repeated(np.floor(self._uniform(shape, low, high + 1)).clip(low, high).astype(np.int32), shape, dtype)

    def weights(self, shape: Sequence[int], depth: int, axis: int | None = 0, kind: str | None = None) -> Any:
        """Return weights whose sums of `depth` products are near their inputs' size.

        Quantized ones are int8 with a scale for each index of `axis`, or uint8 with one scale.
        """
        kind, reach = kind or self.kind, depth**-0.5
        if kind[0] != "q" or kind == "quint8":
            return self.array(shape, -reach, reach, kind)
        scales = reach / 127 * (1 if axis is None else self._uniform(shape[axis:][:1], 0.8, 1.2))
        return jacl.QuantizedArray(self.integers(shape, -127, 127, np.int8), jacl.Quantization(scales, 0, axis))

    def bias(self, count: int, x: Any, w: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return a layer's bias as jacl takes it, and its real values."""
        real = self._uniform([count], -1, 1)
        if not isinstance(x, jacl.QuantizedArray):
            return real.astype(x.dtype), real.astype(x.dtype)
        scale = np.float32(x.quantization.scale) * np.float32(w.quantization.scale)
        return np.round(real / scale).astype(np.int32), real

    def _uniform(self, shape: Sequence[int], low: float, high: float) -> np.ndarray:
        """Return the values that an array of a shape repeats."""
        start = int(self._offsets.integers(_DISTINCT_VALUES))
        return np.roll(_noise(), start)[: math.prod(shape)] * np.float32(high - low) + np.float32(low)


def _repeated(values: np.ndarray, shape: Sequence[int], dtype: Any) -> np.ndarray:
    return np.resize(values.astype(dtype), tuple(shape))
