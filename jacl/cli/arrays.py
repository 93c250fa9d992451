"""Reading a model's inputs from `.npy` and `.npz` files. Nothing is unpickled."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

import jacl
from jacl.cli.terminal import UsageError
from jacl.models.model import TensorInfo

SUFFIXES = {".npy", ".npz"}


def read_arrays(path: Path, model: jacl.Model, note: Callable[[str], None]) -> list[np.ndarray]:
    """Return one array for each of the model's inputs, shaped `[samples, *the input's shape]`."""
    try:
        stored = np.load(path, allow_pickle=False, mmap_mode="r")
        arrays = _by_name(path, stored, model) if isinstance(stored, np.lib.npyio.NpzFile) else [stored]
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it holds Python objects or is another format" if "pickle" in str(error) else error
        raise UsageError(f"{path}: cannot read it as NumPy arrays: {reason}") from None
    if len(arrays) != len(model.inputs):
        raise UsageError(f"{path}: it holds one array, but the model has {len(model.inputs)} inputs: use a .npz file")
    inputs = [
        _converted(path, _as_samples(path, array, info), info, model.profile, note)
        for array, info in zip(arrays, model.inputs, strict=True)
    ]
    count = max(map(len, inputs))
    if any(len(array) not in (1, count) for array in inputs):
        raise UsageError(f"{path}: its arrays hold {[len(array) for array in inputs]} samples, which must agree")
    return [np.broadcast_to(array, (count, *array.shape[1:])) for array in inputs]


def _by_name(path: Path, stored: np.lib.npyio.NpzFile, model: jacl.Model) -> list[np.ndarray]:
    positions = range(len(model.inputs))
    namings = [
        [info.name for info in model.inputs],
        [f"input{at}" for at in positions],
        [f"arr_{at}" for at in positions],
    ]
    with stored:
        for names in [*namings, stored.files] if len(stored.files) == len(positions) == 1 else namings:
            if set(names) <= set(stored.files):
                return [stored[name] for name in names]
    raise UsageError(f"{path}: it holds {stored.files}, but the inputs must be named {namings[0]} or {namings[1]}")


def _as_samples(path: Path, array: np.ndarray, info: TensorInfo) -> np.ndarray:
    """Accept one sample or a stack of them, each with or without the model's own leading 1."""
    for sample in (info.shape, info.shape[1:]) if info.shape[:1] == (1,) else (info.shape,):
        if array.shape == sample:
            return array.reshape(1, *info.shape)
        if array.shape[1:] == sample:
            return array.reshape(len(array), *info.shape)
    raise UsageError(f"{path}: it has shape {list(array.shape)}, but input {info.name!r} takes {list(info.shape)}")


def _converted(
    path: Path, array: np.ndarray, info: TensorInfo, profile: str, note: Callable[[str], None]
) -> np.ndarray:
    """Integers are stored values, and floats are real ones."""
    if array.dtype == info.dtype:
        return array
    if array.dtype.kind == "f" and info.quantization is not None:
        note(f"Floats for input {info.name!r} are taken as real values, and quantized with {info.quantization}.")
        config = jacl.QuantizeConfig(profile=profile)
        return np.asarray(jacl.quantize(array.astype(np.float32), info.quantization, info.dtype, config=config).values)
    if array.dtype.kind == info.dtype.kind == "f":
        return array.astype(info.dtype)
    # Between int8 and uint8 the values may fit and still mean something else, so only wider types pass.
    if array.dtype.kind in "iu" and info.dtype.kind in "iu" and array.dtype.itemsize > 1:
        if np.array_equal(converted := array.astype(info.dtype), array):
            return converted
        raise UsageError(
            f"{path}: its values span {array.min()} to {array.max()}, but input {info.name!r} is {info.dtype}"
        )
    raise UsageError(f"{path}: it holds {array.dtype}, but input {info.name!r} takes {info.dtype}")
