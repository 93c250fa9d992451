"""Finding the images and arrays that paths name."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from jacl.cli.inputs import arrays, images
from jacl.cli.inputs.image_decoding import is_image
from jacl.cli.output.terminal import Note, UsageError

# A file with one of these is reported if it is damaged. Any other is read if it turns out to be an image.
_SUFFIXES = images.SUFFIXES | arrays.SUFFIXES


def list_files(paths: Sequence[Path], note: Note) -> list[Path]:
    """Return each file as it is, and for each folder the images and arrays under it, in name order."""
    for path in paths:
        path.stat()  # A missing file is reported before any work starts.
    return [file for path in paths for file in (_usable_files(path, note) if path.is_dir() else [path])]


def _usable_files(folder: Path, note: Note) -> list[Path]:
    files = list(_visible_files(folder, ()))
    usable = [file for file in files if file.suffix.lower() in _SUFFIXES or is_image(str(file))]
    if not usable:
        raise UsageError(f"{folder}: the folder holds no images, .npy or .npz files")
    if len(usable) < len(files):
        strays = set(files) - set(usable)
        note(f"Skipping {len(strays)} of the files in {folder}, such as {min(strays).name}: not images or arrays.")
    return usable


def _visible_files(folder: Path, ancestors: tuple[str, ...]) -> Iterator[Path]:
    """Follow links, except back into a folder above. Unlike `rglob`, pass over nothing that cannot be read."""
    if (real := os.path.realpath(folder)) in ancestors:
        return
    with os.scandir(folder) as entries:  # An entry knows its type, which saves two system calls for each file.
        visible = sorted((entry for entry in entries if not entry.name.startswith(".")), key=lambda entry: entry.name)
    for entry in visible:
        if entry.is_dir():
            yield from _visible_files(folder / entry.name, (*ancestors, real))
        elif entry.is_file() or not os.path.exists(entry):  # A broken link is reported when it is read.
            yield folder / entry.name
