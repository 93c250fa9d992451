"""Decodes image files, however they are stored, into upright 8-bit pixels of a given size.

This file also runs as a script, in the processes of `decoding_pool`. It imports nothing of jacl, so that they start
without JAX.
"""

import os
import pickle
import sys
import warnings
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, TiffImageFile

# Pillow's mode, the width and height, the way of resizing, and the resampling filter. A free side is None.
Size = tuple[int | None, int | None]
Recipe = tuple[str, Size, str, str]
# The pixels of each image, the notes for the user, and the error that stopped the work, if there was one.
Decoded = tuple[list[np.ndarray], list[str], str | None]

_FORMATS_OF_AT_MOST_16_BITS = ("PNG", "PPM")  # Pillow may open these in its 32-bit mode.
_WHITE_IS_ZERO = 0
_NICENESS = 10  # The parent goes first: it compiles the model, and empties the decoders' pipes.


class _Refused(Exception):
    """An image that Pillow knows, but that cannot be turned into pixels from 0 to 255."""


def decode_all(paths: Sequence[str], recipe: Recipe) -> Decoded:
    """Decode and resize images, up to the first that cannot be read."""
    mode, size, resize, resampling = recipe
    pixels: list[np.ndarray] = []
    notes: list[str] = []
    for path in paths:
        try:
            image = _decode(path, mode, notes)
        except Exception as error:  # Pillow's decoders raise errors of many kinds.
            return pixels, notes, f"{path}: {_reason(error)}"
        pixels.append(np.atleast_3d(np.asarray(_resized(image, size, resize, Image.Resampling[resampling.upper()]))))
    return pixels, notes, None


def is_image(path: str) -> bool:
    """Tell whether Pillow can decode a file, whatever its name."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as stored:
            return stored.format != "EPS" and stored.load() is not None
    except Exception:  # Pillow's decoders raise errors of many kinds.
        return False


def _reason(error: Exception) -> str:
    if isinstance(error, _Refused):
        return str(error)
    if isinstance(error, Image.UnidentifiedImageError):
        return "cannot read it as an image: it is damaged, or in an unknown format"
    return f"cannot read it as an image: {getattr(error, 'strerror', None) or str(error) or type(error).__name__}"


def _decode(path: str, mode: str, notes: list[str]) -> Image.Image:
    """Return an image upright and in Pillow's `mode`, with any transparency laid over white."""
    # Given a path, Pillow maps an uncompressed file into memory, and then scrambles a TIFF that is stored on its side.
    with warnings.catch_warnings(record=True) as complaints, open(path, "rb") as file, Image.open(file) as stored:
        _check(path, stored, notes)
        black, white = _black_and_white(stored)
        ImageOps.exif_transpose(stored, in_place=True)
        image = _opaque(_in_8_bits(stored, black, white))
    notes += [f"{path}: {str(complaint.message).strip()}" for complaint in complaints]
    return image if image.mode == mode else image.convert(mode)


def _check(path: str, stored: Image.Image, notes: list[str]) -> None:
    if stored.format == "EPS":
        raise _Refused("PostScript is a program, and is not run: save the image in another format")
    if stored.mode == "F" or (stored.mode == "I" and stored.format not in _FORMATS_OF_AT_MOST_16_BITS):
        kind = "float" if stored.mode == "F" else "signed or 32-bit"
        raise _Refused(f"a {kind} image has no known range: save it as a .npy file")
    if getattr(stored, "is_animated", False) and stored.format != "MPO":  # Cameras put previews in further frames.
        notes.append(f"{path}: it has several frames, and only the first is read.")


def _black_and_white(stored: Image.Image) -> tuple[int, int]:
    """Return the levels of deep grey. Pillow leaves a TIFF's as stored: maybe in 12 bits, or with white at 0."""
    if not isinstance(stored, TiffImageFile) or not stored.mode.startswith("I"):
        return 0, 65535
    most = 2 ** stored.tag_v2[BITSPERSAMPLE][0] - 1
    return (most, 0) if stored.tag_v2.get(PHOTOMETRIC_INTERPRETATION, _WHITE_IS_ZERO) == _WHITE_IS_ZERO else (0, most)


def _in_8_bits(image: Image.Image, black: int, white: int) -> Image.Image:
    """Pillow's own conversion would clip 16-bit grey at 255."""
    if not image.mode.startswith("I"):
        return image
    levels = np.asarray(image, np.float64)
    if "transparency" in image.info:
        levels = np.where(levels == image.info["transparency"], white, levels)
    return Image.fromarray(np.round((levels - black) * 255 / (white - black)).astype(np.uint8))


def _opaque(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def _completed(size: Size, own: tuple[int, int]) -> tuple[int, int]:
    """Give each free side the length that keeps the image's proportions."""
    ratio = next((side / length for side, length in zip(size, own, strict=True) if side is not None), 1)
    width, height = (side or max(round(length * ratio), 1) for side, length in zip(size, own, strict=True))
    return width, height


def _resized(image: Image.Image, wanted_size: Size, resize: str, method: Image.Resampling) -> Image.Image:
    size = _completed(wanted_size, image.size)
    if resize == "stretch" or None in wanted_size:
        return image.resize(size, method)
    if resize == "crop":
        return ImageOps.fit(image, size, method)
    ratio = min(wanted / length for wanted, length in zip(size, image.size, strict=True))
    width, height = (max(round(length * ratio), 1) for length in image.size)  # A thin image must not vanish.
    padded = Image.new(image.mode, size)
    corner = round((padded.width - width) / 2), round((padded.height - height) / 2)
    padded.paste(image.resize((width, height), method), corner)
    return padded


def _serve() -> None:
    """Answer the parent's pickled calls of `decode_all`, until it closes a pipe."""
    if sys.platform != "win32":
        os.nice(_NICENESS)
    try:
        while True:
            pickle.dump(decode_all(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer, protocol=5)
            sys.stdout.buffer.flush()
    except (EOFError, BrokenPipeError):
        os._exit(0)  # An ordinary exit would flush the closed pipe again, and complain.


if __name__ == "__main__":
    _serve()
