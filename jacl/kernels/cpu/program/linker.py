"""Joins compiled kernels into one block of machine code, which runs at the start of any page.

A program carries that block as a constant, so its code lives exactly as long as XLA keeps the program. A kernel calls
nothing, and refers only to its own constants, by their distance from the instruction.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

_PAGE_BITS, _LINE = 12, 64
_ALLOCATED, _RELOCATIONS = 2, 4  # A flag and a type of ELF's sections.
# ELF's relocations: x86's distance, Arm's distance in pages, and Arm's place in a page with the bits that it omits.
_DISTANCE, _PAGES, _IN_PAGE = 2, 275, {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    def read(self, file: bytes) -> bytes:
        return file[self.offset : self.offset + self.size]


def link(objects: Sequence[bytes]) -> tuple[bytes, list[int]]:
    """Return the code of some ELF objects that have one function each, and the offset of each function."""
    code = bytearray()
    starts = {file: _append(code, file) for file in dict.fromkeys(objects)}
    return bytes(code), [starts[file] for file in objects]


def _append(code: bytearray, file: bytes) -> int:
    table, count = struct.unpack_from("<Q12xH", file, 40)
    sections = [_Section(*fields) for fields in struct.iter_unpack("<IIQQQQIIQQ", file[table : table + 64 * count])]
    starts = {}
    for number, section in enumerate(sections):
        if section.flags & _ALLOCATED:
            code += bytes(-len(code) % max(section.alignment, _LINE))
            starts[number] = len(code)
            code += section.read(file)
    for section in (section for section in sections if section.type == _RELOCATIONS):
        symbols = list(struct.iter_unpack("<6xHQ8x", sections[section.link].read(file)))
        for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", section.read(file)):
            home, distance = symbols[symbol]
            _relocate(code, kind, starts[section.info] + offset, starts[home] + distance + addend)
    return min(starts.values())  # The function's section comes first.


def _relocate(code: bytearray, kind: int, place: int, target: int) -> None:
    (word,) = struct.unpack_from("<I", code, place)
    if kind == _DISTANCE:
        word = target - place
    elif kind == _PAGES:
        pages = (target >> _PAGE_BITS) - (place >> _PAGE_BITS)
        word |= (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5
    else:
        word |= target % 2**_PAGE_BITS >> _IN_PAGE[kind] << 10
    struct.pack_into("<I", code, place, word % 2**32)
