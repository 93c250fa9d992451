"""Splits the text of a label file, in the forms that people save, into names and their indices."""

import ast
import csv
import itertools
import json
import re
from collections.abc import Sequence

Indexed = list[tuple[int, str]]

_LINE_END = re.compile(r"\r*\n|\r")  # `splitlines` also splits at control characters, which would shift the names.
_INDEX = r"""["'\[(#]?(?P<index>\d(?:\.\d+)?[eE]\+0\d|\d{1,9}(?:\.0+)?)["']?"""
_SEPARATOR = r"(?:[\])]?\s*(?:[-=]>|[:,;|=])|[\])]|\s+[-\u2013\u2014]\s|[.-](?!\d)|\s)"
_INDEX_FIRST = re.compile(rf"{_INDEX}{_SEPARATOR}\s*(?P<name>.+)")
_INDEX_LAST = re.compile(r"(?P<name>.+?)\s*[:,;|=\s]\s*" + _INDEX)
_QUOTED = re.compile(r"""(["'])((?:(?!\1).|\1\1|\\\1)*)\1|\u201c(.*)\u201d""")
_DELIMITERS = ",;\t|"
_HEADING = re.compile(r"(display|class|label|category)?names?|labels?|class(es)?|categor(y|ies)")
_MOST_TITLE_LINES = 3


def lines_of(text: str) -> list[str]:
    """Return a line for each entry, without the empty cells and the comments of any form. Blank lines stay."""
    lines = [line.strip() for line in _LINE_END.split(text) if not line.startswith(("# ", "//", "sep=", "```"))]
    if names := _from_literal("\n".join(lines)):
        return names
    lines = _from_table(lines) or [_without_empty_cells(line, text) for line in lines]
    while lines and not lines[-1]:
        lines.pop()
    return lines


def is_heading(line: str) -> bool:
    """Tell whether a line is the heading of a column of names."""
    return bool(_HEADING.fullmatch(re.sub(r"[\s_-]", "", unquoted(line)).lower()))


def has_heading(line: str) -> bool:
    """Tell whether any word of a line is such a heading."""
    return any(map(is_heading, re.findall(r"\w+", line)))


def unquoted(name: str) -> str:
    """Return a name without the quotes around it.

    >>> unquoted('"a ""good"" cat"')
    'a "good" cat'
    """
    match = _QUOTED.fullmatch(name.strip())
    if match is None or match[1] is None:
        return (name if match is None else match[3]).strip()
    return match[2].replace(2 * match[1], match[1]).replace(f"\\{match[1]}", match[1]).strip()


def with_indices(lines: Sequence[str]) -> Indexed:
    """Return each line's index and name, or nothing unless all lines below a few titles have an index of their own."""
    filled = [line for line in lines if line]
    for pattern in (_INDEX_FIRST, _INDEX_LAST):
        matches = [pattern.fullmatch(unquoted(line) if line.count('"') == 2 else line) for line in filled]
        titles = next((at for at, match in enumerate(matches[: _MOST_TITLE_LINES + 1]) if match), 0)
        entries = [(int(float(match["index"])), unquoted(match["name"])) for match in matches[titles:] if match]
        # "digit 0" and "digit 1" are names.
        has_own_names = pattern is _INDEX_FIRST or len({name for _, name in entries}) > 0.9 * len(entries)
        if has_own_names and len(dict(entries)) == len(filled) - titles > titles:
            return entries
    return []


def _without_empty_cells(line: str, text: str) -> str:
    is_name = len(line) == 1 and text.count(line) == 1  # The classes may be characters.
    return line if is_name else line.rstrip(_DELIMITERS + " ")


def _from_literal(text: str) -> list[str]:
    """Read a list or a mapping, as JSON or as Python prints it."""
    for parse in (json.loads, ast.literal_eval) if text.lstrip()[:1] in ("[", "{") else ():
        try:
            value = parse(text.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        value = value.get("id2label", value) if isinstance(value, dict) else value
        if isinstance(value, dict):
            pairs = (pair[::-1] if isinstance(pair[1], int) else pair for pair in value.items())
            return [f"{index}: {' '.join(map(str, name)) if isinstance(name, list) else name}" for index, name in pairs]
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            return value
    return []


def _from_table(lines: Sequence[str]) -> list[str]:
    """Read a table whose heading names a column of names. The first column of numbers holds the indices."""
    for start, delimiter in itertools.product(range(_MOST_TITLE_LINES + 1), _DELIMITERS):
        if start >= len(lines) or delimiter not in lines[start]:
            continue
        heading, *rows = csv.reader((f"{line} " for line in lines[start:]), delimiter=delimiter, skipinitialspace=True)
        rows = [cells for row in rows if any(cells := [cell.strip() for cell in row])]
        if not rows or any(len(row) != len(heading) for row in rows):
            continue
        numbers = [at for at in range(len(heading)) if all(row[at].isdecimal() for row in rows)]
        names = [at for at, cell in enumerate(heading) if is_heading(cell) and at not in numbers]
        if names:
            indices = [at for at in numbers if len({row[at] for row in rows}) == len(rows)]
            return [f"{row[indices[0]]}: {row[names[-1]]}" if indices else row[names[-1]] for row in rows]
    return []
