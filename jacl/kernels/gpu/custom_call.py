"""XLA's custom call that runs PTX. It is internal to XLA, so every use of it is in this file.

The driver compiles the PTX for the card that is there, and caches the result on disk. `support` checks once in each
process that the call works as it does here.
"""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

TARGET = "__gpu$xla.gpu.ptx"


@dataclasses.dataclass(frozen=True)
class Program:
    """A PTX module whose entry `name` takes the address of each operand, and then that of each result."""

    name: str
    source: str
    blocks: int
    block_threads: int
    shared_bytes: int = 0


def call(program: Program, results: Sequence[jax.ShapeDtypeStruct], *operands: jax.Array) -> Sequence[jax.Array]:
    """Run a program on the GPU, and return the arrays that it writes."""
    grid = {"grid_x": program.blocks, "grid_y": 1, "grid_z": 1}
    block = {"block_x": program.block_threads, "block_y": 1, "block_z": 1, "shared_mem_bytes": program.shared_bytes}
    sizes = {name: np.int32(size) for name, size in (grid | block).items()}
    run = jax.ffi.ffi_call(TARGET, results)
    return run(*operands, name=program.name, kernel_type="ptx", kernel_data=program.source, **sizes)
