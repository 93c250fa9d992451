"""Reading class names from a text file."""

import codecs
from pathlib import Path

import jacl
from jacl.cli.inputs import label_forms
from jacl.cli.output.terminal import Note, UsageError


def labels_for(model: jacl.Model, path: Path | None, classes: int, note: Note) -> list[str] | None:
    """Return the names in the user's file, or else those that the model carries."""
    if path is not None:
        return read_labels(path, classes)
    own = model.metadata.labels
    if own is None:
        return None
    if len(own) != classes:
        note(f"The model's metadata has {len(own)} labels for {classes} classes, so they are not used.")
        return None
    note("Labels: from the model's metadata. Change this with --labels.")
    return list(own)


def read_labels(path: Path, classes: int) -> list[str]:
    """Return a name for each class. The file has one a line, in order or each with its index."""
    lines = label_forms.lines_of(_decode(path))
    filled, entries = [line for line in lines if line], label_forms.with_indices(lines)
    if len(entries) < len(filled) == classes and not label_forms.has_heading(filled[0]):
        entries = []  # The first lines are no titles, as in "none", "1 finger" and "2 fingers".
    indices = {index for index, _ in entries}
    if (first := _first_index(indices, classes)) is not None:
        by_index = dict(entries)
        return [by_index.get(first + position, f"class {position}") for position in range(classes)]
    if len(filled) == classes + 1 and label_forms.is_heading(filled[0]):
        filled = filled[1:]
    # A blank line stands for a class without a name, if the count asks for that.
    names = next((names for names in (filled, lines) if len(names) == classes), None)
    # Numbers that count off the lines are indices, but others may be part of the names, as in "5 euro".
    if names is None or (len(indices) > 1 and _is_run(indices)):
        raise UsageError(f"{path}: {_misfit(entries, len(entries or filled), classes)}")
    return list(map(label_forms.unquoted, names))


def _first_index(indices: set[int], classes: int) -> int | None:
    """Return the index of class 0, or None if the indices may be another model's, or may count either way."""
    if not indices or (_is_run(indices) and len(indices) != classes):
        return None
    if (min(indices), max(indices)) == (1, classes):
        return 1
    return 0 if max(indices) < classes and min(indices) != 1 else None


def _is_run(indices: set[int]) -> bool:
    return min(indices) <= 1 and max(indices) - min(indices) + 1 == len(indices)


def _misfit(entries: label_forms.Indexed, count: int, classes: int) -> str:
    problem = f"it has {count} labels, but the model has {classes} classes"
    if entries and min(entries)[0] == 1 and max(entries)[0] < classes:
        return f"{problem}: if index 1 is the second class, add a line such as '0 background'"
    advice = ": the first class may be a background, which needs a line too"
    return problem + advice if count == classes - 1 else problem


def _decode(path: Path) -> str:
    content = path.read_bytes()
    try:
        return content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8: save the labels in that encoding") from None
