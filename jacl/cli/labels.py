"""Reading class names from a text file."""

import codecs
import re
from pathlib import Path

from jacl.cli.terminal import UsageError

_INDEXED = re.compile(r"(\d+)(?:\s*[:,]\s*|\s+)(\S.*)")


def read_labels(path: Path, classes: int) -> list[str]:
    """Return a name for each class. The file has one a line, in order or each behind its index."""
    lines = [line.strip() for line in _decode(path).rstrip().splitlines()]
    matches = [match for line in lines if (match := _INDEXED.fullmatch(line))]
    by_index = {int(match[1]): match[2] for match in matches}
    if lines and len(by_index) == len(lines) and max(by_index) < classes:
        return [by_index.get(index, f"class {index}") for index in range(classes)]
    if len(lines) != classes:
        raise UsageError(f"{path}: it has {len(lines)} labels, but the model has {classes} classes")
    counts_from_one = list(by_index) == list(range(1, classes + 1))
    return list(by_index.values()) if counts_from_one else lines


def _decode(path: Path) -> str:
    content = path.read_bytes()
    try:
        return content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8: save the labels in that encoding") from None
