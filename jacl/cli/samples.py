"""The samples that the command's INPUT arguments name."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import jacl
from jacl.cli import arrays, images
from jacl.cli.terminal import UsageError, note


@dataclasses.dataclass(frozen=True)
class Sample:
    """One run of the model. `read` returns an array of each input's shape; images decode only then."""

    name: str
    read: Callable[[], list[np.ndarray]]


def collect(paths: Sequence[Path], model: jacl.Model, image_reader: Callable[[], images.ImageReader]) -> list[Sample]:
    """List the samples in images, arrays and folders of them, and say how they will be read."""
    note_once, reader = functools.cache(note), functools.cache(image_reader)
    samples = []
    for path in (file for named in paths for file in _files(named)):
        if path.suffix.lower() in arrays.SUFFIXES:
            inputs = arrays.read_arrays(path, model, note_once)
            for index in range(len(inputs[0])):
                name = str(path) if len(inputs[0]) == 1 else f"{path}[{index}]"
                samples.append(Sample(name, functools.partial(_row, inputs, index)))
        else:
            note_once(reader().describe())
            samples.append(Sample(str(path), functools.partial(_image, reader(), path)))
    if not samples:
        raise UsageError("the inputs hold no samples")
    return samples


def _row(inputs: list[np.ndarray], index: int) -> list[np.ndarray]:
    return [array[index] for array in inputs]


def _image(reader: images.ImageReader, path: Path) -> list[np.ndarray]:
    return [reader.read(path)]


def _files(path: Path) -> list[Path]:
    """Return a file as it is, or the images and arrays under a folder, in name order."""
    if not path.is_dir():
        path.stat()  # A missing file is reported before any work starts.
        return [path]
    files = sorted(file for file in path.rglob("*") if file.is_file())
    visible = [file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts)]
    usable = [file for file in visible if file.suffix.lower() in images.SUFFIXES | arrays.SUFFIXES]
    if not usable:
        raise UsageError(f"{path}: the folder holds no images, .npy or .npz files")
    if len(usable) < len(visible):
        stray = next(file for file in visible if file not in usable)
        note(
            f"Skipping {len(visible) - len(usable)} of the files in {path}, such as {stray.name}: not images or arrays."
        )
    return usable
