"""Turning image files into a model's input."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

import jacl
from jacl.cli.inputs.decoding_pool import decode_in_order
from jacl.cli.inputs.image_decoding import Decoded, Size
from jacl.cli.output.terminal import Note, UsageError
from jacl.core import dtypes
from jacl.models.feeding import Block
from jacl.models.signature import TensorInfo, shape_text
from jacl.profiles import ProfileName

SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm"}
SUFFIXES |= {".tga", ".tif", ".tiff", ".webp"}
RESIZES = {"crop": "cropped at the centre and resized", "stretch": "stretched", "pad": "resized and padded with black"}
FILTERS = ("bilinear", "bicubic", "nearest", "lanczos")
# The usual means and stds, which give real values from 0 to 1, from -1 to 1, and from 0 to 255.
_USUAL_SCALINGS = ((0.0, 255.0), (127.5, 127.5), (0.0, 1.0))
_DIMMEST_PEAK = 16  # Real values that stay below this are not taken for unscaled pixels.
# An accelerator soon catches up with the images that were decoded while its model compiled. A CPU never does.
_BYTES_AHEAD_OF_CPU, _BYTES_AHEAD_OF_ACCELERATOR = 2**25, 2**31


@dataclasses.dataclass(frozen=True)
class ImageReader:
    """Resizes and scales images for one input.

    Attributes:
        mean: It is None, like `std`, unless the user or the file gave it.
        reason: Why the pixels are scaled so, if the file is the cause.
    """

    target: TensorInfo
    resize: str
    filter: str
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None
    profile: ProfileName
    reason: str = ""

    def __post_init__(self) -> None:
        shape = self.target.shape
        if len(shape) != 4 or not (self._has_channels_at(1) or self._has_channels_at(3)):
            shown = shape_text(shape, self.target.free_axes)
            raise UsageError(f"the model takes shape [{shown}], which is no grey or RGB image: give it a .npy file")
        for flag, values in (("--mean", self.mean), ("--std", self.std)):
            if values is not None and len(values) not in (1, self._channels):
                raise UsageError(
                    f"{flag} has {len(values)} values, but the model's images have {self._channels} channels"
                )
        if not self._maps_pixels_directly and self.target.quantization is None and self.target.dtype.kind != "f":
            raise UsageError(f"the model takes {self.target.dtype} without a scale, so pixels cannot be scaled for it")

    def following(self, metadata: jacl.Metadata, is_jacls_own: bool) -> "ImageReader":
        """Return the reader that scales pixels by a file's own mean and std, if it has any that suit its input.

        A file that jacl wrote from a float model gets real values in any case, as that model did.
        """
        mean, std = metadata.mean or (0.0,), metadata.std or (1.0,)
        has_real_values = self.target.quantization is not None or self.target.dtype.kind == "f"
        if not (metadata.mean or metadata.std) or not has_real_values or {len(mean), len(std)} - {1, self._channels}:
            return self._as_calibrated() if is_jacls_own else self
        scaled = dataclasses.replace(self, mean=mean, std=std, reason=", as the model's metadata asks")
        if not self._maps_pixels_directly or is_jacls_own:
            return scaled
        # The pixels of an 8-bit model are meant as they are if the file's numbers only restate its quantization, up to
        # rounding, or if they say to change nothing.
        ramp = np.arange(256, dtype=np.uint8).reshape(1, 1, 256, 1).repeat(self._channels, 3)
        distance = np.abs(scaled._scaling()(ramp).astype(np.int16) - self._scaling()(ramp)).max()
        is_direct = distance <= 1 or (set(mean), set(std)) == ({0}, {1})
        return dataclasses.replace(self, reason=scaled.reason) if is_direct else scaled

    def _as_calibrated(self) -> "ImageReader":
        """An 8-bit input spans only the values that it was calibrated on. Take the first usual scaling with those."""
        if (ends := self._real_range) is None or not self._maps_pixels_directly:
            return self
        slack = 2 * (ends[1] - ends[0]) / 255
        for mean, std in _USUAL_SCALINGS:
            is_inside = -mean / std - slack <= ends[0] and ends[1] <= (255 - mean) / std + slack
            if is_inside and (std > 1 or ends[1] >= _DIMMEST_PEAK):
                return dataclasses.replace(self, mean=(mean,), std=(std,), reason=", as the input's range suggests")
        return self

    def describe(self) -> str:
        """Say what happens to each image."""
        width, height = self._size
        if width is None and height is None:
            sizing, flags = "at their own size", "--input-shape"
        elif width is None or height is None:
            sizing = f"resized to {width or '?'}x{height or '?'} in proportion, {self.filter}"
            flags = "--input-shape, --filter"
        else:
            sizing, flags = f"{RESIZES[self.resize]} to {width}x{height}, {self.filter}", "--resize, --filter"
        colour = "RGB" if self._channels == 3 else "grey"
        if self._maps_pixels_directly:
            limits = np.iinfo(self.target.dtype)
            scaling = f"pixels 0..255 stored as {limits.min}..{limits.max}"
            scaling += " (real {:.3g}..{:.3g})".format(*self._real_range) if self._real_range else ""
        else:
            mean, std = (",".join(f"{value:g}" for value in values) for values in self.normalization)
            scaling = f"(pixel - {mean}) / {std}{', quantized' if self.target.quantization else ''}"
        return f"Images: {colour}, {sizing}; {scaling}{self.reason}. Change this with {flags}, --mean and --std."

    def read(self, paths: Sequence[str], note: Note) -> Iterator[np.ndarray]:
        """Yield runs of images of one size, each of shape `[images, *the input's shape]`."""
        scale = self._scaling()

        def finish(decoded: Decoded) -> tuple[list[np.ndarray], list[str]]:
            pixels, notes, error = decoded
            if error:
                raise UsageError(error)
            runs = (scale(np.stack(list(run))) for _, run in itertools.groupby(pixels, np.shape))
            return [(run.transpose(0, 3, 1, 2) if self._channels_first else run)[:, None] for run in runs], notes

        recipe = "RGB" if self._channels == 3 else "L", self._size, self.resize, self.filter
        bytes_ahead = _BYTES_AHEAD_OF_CPU if jax.default_backend() == "cpu" else _BYTES_AHEAD_OF_ACCELERATOR
        image_bytes = max(math.prod(self.target.shape) * self.target.dtype.itemsize, 1)
        images_ahead = 0 if None in self._size else bytes_ahead // image_bytes
        for runs, notes in decode_in_order(paths, recipe, finish, images_ahead):
            for message in notes:
                note(message)
            yield from runs

    def _has_channels_at(self, axis: int) -> bool:
        return self.target.shape[axis] in (1, 3) and axis not in self.target.free_axes

    @property
    def _channels_first(self) -> bool:
        return not self._has_channels_at(3)

    @property
    def _channels(self) -> int:
        return self.target.shape[1 if self._channels_first else 3]

    @property
    def _size(self) -> Size:
        shape = [None if axis in self.target.free_axes else length for axis, length in enumerate(self.target.shape)]
        height, width = shape[2:] if self._channels_first else shape[1:3]
        return width, height

    @property
    def _maps_pixels_directly(self) -> bool:
        """An 8-bit input was calibrated on images, so by default its 256 levels are those of a pixel."""
        return self.mean is None and self.std is None and self.target.dtype in (np.int8, np.uint8)

    @property
    def normalization(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The mean and the std that give real values."""
        return self.mean or (0.0,), self.std or ((1.0,) if self.mean else (255.0,))

    @property
    def _real_range(self) -> tuple[float, float] | None:
        quantization = self.target.quantization
        if quantization is None or quantization.axis is not None:
            return None
        low, high = (quantization.scale * (end - quantization.zero_point) for end in dtypes.limits(self.target.dtype))
        return float(low), float(high)

    def _scaling(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from pixels to stored values. It uses only NumPy, so any thread may call it."""
        dtype, quantization = self.target.dtype, self.target.quantization
        if self._maps_pixels_directly:
            return lambda pixels: (pixels ^ 128).view(np.int8) if dtype == np.int8 else pixels
        mean, std = (np.array(values, np.float32) for values in self.normalization)
        if quantization is None:
            return lambda pixels: ((pixels - mean) / std).astype(dtype, copy=False)
        levels = np.arange(256, dtype=np.float32).reshape(1, 1, 256, 1).repeat(self._channels, 3)
        real = ((levels - mean) / std).transpose((0, 3, 1, 2) if self._channels_first else (0, 1, 2, 3))
        stored = np.asarray(
            jacl.quantize(real, quantization, dtype, config=jacl.QuantizeConfig(profile=self.profile)).values
        )
        tables = stored[0, :, 0] if self._channels_first else stored[0, 0].T
        return lambda pixels: np.stack([table.take(pixels[..., at]) for at, table in enumerate(tables)], -1)


@dataclasses.dataclass(frozen=True)
class ImageFiles:
    """Images that follow each other among the command's inputs."""

    names: Sequence[str]
    reader: ImageReader
    note: Note

    @property
    def samples_per_file(self) -> list[int]:
        return [1] * len(self.names)

    def blocks(self) -> Iterator[Block]:
        return ([values] for values in self.reader.read(self.names, self.note))
