"""The CPU's peak rate of multiply-adds: a loop of the kernels' own instruction, on registers alone."""

import ctypes
import mmap
import time

import numpy as np

from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import FLOAT_PRODUCT, InstructionSet, Product
from jacl.kernels.cpu.program import compiler
from jacl.kernels.cpu.routines import amx
from jacl.kernels.cpu.vectors import Index, Vector

_PASSES = 100_000


def operations_per_second(isa: InstructionSet) -> dict[str, float]:
    """Return one core's peak in each dtype. A multiply-add counts as two operations.

    Half floats that have no product of their own are widened to float32.
    """
    found = dict.fromkeys(("float32", "float16", "bfloat16"), _rate(isa, *_vectors(isa, FLOAT_PRODUCT)))
    if isa.has_tiles:
        integers, halves = (_rate(isa, *_tiles(isa, *product)) for product in (("tdpbssd", 4), ("tdpbf16ps", 2)))
    else:
        integers = _rate(isa, *_vectors(isa, isa.byte_product or isa.short_product))
        halves = _rate(isa, *_vectors(isa, isa.bfloat16_product)) if isa.bfloat16_product else 0
    return {"int8": integers, **found, "bfloat16": max(halves, found["float32"])}


def _vectors(isa: InstructionSet, product: Product) -> tuple[Function, int]:
    function, width = Function(isa, "kernel", "pi"), isa.lanes * product.group
    memory = function.pointer_argument(0)

    def add(index: Index, sums: list[Vector]) -> list[Vector]:
        # Loading the operands anew keeps LLVM from computing their products only once.
        start = memory + function.index(index) % 2 * 64
        rows = [(start + 64 * at).load(product.values, width) for at in range(6)]
        columns = [(start + 64 * at).load(product.weights, width) for at in (6, 7)]
        pairs = ((row, column) for row in rows for column in columns)
        return [isa.multiply_add(product, total, *pair) for total, pair in zip(sums, pairs, strict=True)]

    zeros = [function.constant(0, product.sums, isa.lanes)] * 12
    for at, total in enumerate(function.fold(0, function.index_argument(1), add, zeros)):
        (memory + 1024 + 64 * at).store(total)
    return function, 12 * width


def _tiles(isa: InstructionSet, instruction: str, group: int) -> tuple[Function, int]:
    function = Function(isa, "kernel", "pi")
    amx.configure_tiles(function)
    for _ in function.range(0, function.index_argument(1)):
        for tiles in ((0, 4, 6), (1, 4, 7), (2, 5, 6), (3, 5, 7)):
            function.run(f"llvm.x86.{instruction}", *(function.constant(tile, np.int8) for tile in tiles))
    function.run("llvm.x86.tilerelease")
    return function, 4 * 16 * 16 * 16 * group


def _rate(isa: InstructionSet, function: Function, products: int) -> float:
    code, (start,) = compiler.compile_kernels(isa, [function])
    pages = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    pages.write(code)
    loop = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(np.frombuffer(pages, np.uint8).ctypes.data + start)
    memory, seconds = np.ones(1024, np.float32), []
    for _ in range(30):
        began = time.perf_counter()
        loop(memory.ctypes.data + -memory.ctypes.data % 64, _PASSES)
        seconds.append(time.perf_counter() - began)
    return 2 * products * _PASSES / min(seconds)
