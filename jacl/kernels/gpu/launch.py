"""Runs a kernel on arrays. Its PTX is written when the call is lowered, and `vmap` lengthens its grid."""

import dataclasses
import functools
import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from jacl.core.batching import Mapped, over_batch, over_copies
from jacl.core.primitives import embed
from jacl.kernels.bundle import Slice
from jacl.kernels.gpu import custom_call
from jacl.kernels.gpu.registers import Buffer
from jacl.kernels.gpu.threads import Threads

_WIDEST_ACCESS = 16


class Grid(NamedTuple):
    """`most_registers` caps a thread's registers, so that more warps fit on a multiprocessor.

    `shared_bytes` is the size of a block's dynamic shared memory, and `architecture` the oldest that the code runs on.
    `cluster` consecutive blocks run at the same time, and can write to each other's shared memory.
    """

    blocks: int
    block_threads: int
    most_registers: int | None = None
    shared_bytes: int = 0
    architecture: str = "sm_80"
    cluster: int = 1

    @classmethod
    def of(cls, threads: int, block_threads: int = 128) -> "Grid":
        """Return a grid of at least this many threads."""
        return cls(-(-threads // block_threads), block_threads)


class Routine(Protocol):
    """A hashable description of a kernel, with all its shapes."""

    @property
    def grid(self) -> Grid: ...

    @property
    def emit(self) -> Callable[..., None]:
        """The method `emit(threads, result, *operands)`, in whose arguments each array is a `Buffer`."""


@runtime_checkable
class Retiled(Protocol):
    """A kernel whose best tiles depend on how many copies of it run side by side."""

    def repeated(self, count: int) -> Routine:
        """Return the kernel for `count` times as many copies."""


class _Place(NamedTuple):
    """Where a kernel finds an array: at a byte offset in one of the custom call's operands."""

    operand: int
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


@dataclasses.dataclass(frozen=True)
class _Launch:
    """`structure` is that of the routine's arguments, and `places` holds their leaves. The `results` come first.

    `strides` are the bytes from one of the `copies` to the next, in each operand and in each result.
    """

    routine: Routine
    structure: Any
    places: tuple[_Place, ...]
    results: tuple[jax.ShapeDtypeStruct, ...]
    copies: int
    strides: tuple[int, ...]


def launch(routine: Routine, result: Any, *operands: object) -> Any:
    """Run a routine on pytrees of arrays. `result` is a pytree of the shapes and dtypes of what it writes."""
    specs = jax.tree.leaves(result)
    arrays, places = _place(jax.tree.leaves(operands))
    places[:0] = [_Place(at, 0, spec.shape, np.dtype(spec.dtype)) for at, spec in enumerate(specs, len(arrays))]
    structure = jax.tree.structure((result, *operands))

    def run(copies: int, mapped: Mapped, *arrays: jax.Array) -> list[jax.Array]:
        results = tuple(jax.ShapeDtypeStruct((copies, *spec.shape), spec.dtype) for spec in specs)
        if not any(own.size for own in results):
            return [jnp.zeros(own.shape, own.dtype) for own in results]
        arrays = tuple(_in_whole_words(array) if own else array for array, own in zip(arrays, mapped, strict=True))
        strides = [_bytes_of_a_copy(array) * own for array, own in zip(arrays, mapped, strict=True)]
        strides += map(_bytes_of_a_copy, results)
        own = routine.repeated(copies) if copies > 1 and isinstance(routine, Retiled) else routine
        return _launch_p.bind(*arrays, launch=_Launch(own, structure, tuple(places), results, copies, tuple(strides)))

    return jax.tree.unflatten(jax.tree.structure(result), over_copies(run)(*arrays))


def launch_on_rows(routine_for: Callable[[int, int], Routine], x: jax.Array) -> jax.Array:
    """Run `routine_for(rows, length)`, whose result is like `x`, along the last axis. `vmap` adds rows."""

    def run(rows: jax.Array) -> jax.Array:
        return launch(routine_for(*rows.shape), jax.ShapeDtypeStruct(rows.shape, rows.dtype), rows)

    return over_batch(run)(x.reshape(-1, x.shape[-1])).reshape(x.shape)


def _place(leaves: Sequence[Any]) -> tuple[list[jax.Array], list[_Place]]:
    """Return the custom call's operands, and each leaf's place in them. All NumPy arrays become one constant."""
    traced = [
        leaf.buffer if isinstance(leaf, Slice) else leaf for leaf in leaves if isinstance(leaf, jax.Array | Slice)
    ]
    arrays, places, constants = {id(array): array for array in traced}, [], bytearray()
    for leaf in leaves:
        if isinstance(leaf, jax.Array | Slice):
            array, start = (leaf.buffer, 4 * leaf.start) if isinstance(leaf, Slice) else (leaf, 0)
            places.append(_Place(list(arrays).index(id(array)), start, leaf.shape, leaf.dtype))
        else:
            places.append(_Place(len(arrays), len(constants), leaf.shape, leaf.dtype))
            constants += leaf.tobytes() + bytes(-leaf.nbytes % _WIDEST_ACCESS)
    return [*arrays.values(), *([embed(np.frombuffer(constants, np.int32))] if constants else [])], places


def _in_whole_words(copies: jax.Array) -> jax.Array:
    """Let each copy start at a whole word, as routines expect of their operands."""
    missing = -_bytes_of_a_copy(copies) % 4 // copies.dtype.itemsize
    return jnp.pad(jax.lax.collapse(copies[..., None], 1), [(0, 0), (0, missing)]) if missing else copies


def _bytes_of_a_copy(copies: Any) -> int:
    return math.prod(copies.shape[1:]) * copies.dtype.itemsize


@functools.lru_cache(maxsize=256)
def _program(launch: _Launch) -> custom_call.Program:
    """Write the PTX. Its name comes from its text, so that equal routines are compiled once."""
    grid, count = launch.routine.grid, len(launch.strides)
    threads = Threads(grid.block_threads)
    addresses = [threads.value(np.int64, "ld.param.u64", f"[operand{position}]") for position in range(count)]
    addresses = [threads.value(np.int64, "cvta.to.global.u64", address) for address in addresses]
    if launch.copies > 1:  # Each copy has its own run of blocks.
        copy, threads.block = (threads.block // grid.blocks).astype(np.int64), threads.block % grid.blocks
        addresses = [
            address + copy * stride if stride else address
            for address, stride in zip(addresses, launch.strides, strict=True)
        ]
    buffers = [Buffer("global", addresses[operand], *layout) for operand, *layout in launch.places]  # type: ignore[arg-type]
    launch.routine.emit(threads, *launch.structure.unflatten(buffers))
    body = str(threads)
    name = f"jacl_{type(launch.routine).__name__}_{hashlib.sha256(body.encode()).hexdigest()[:12]}"
    parameters = ", ".join(f".param .u64 operand{position}" for position in range(count))
    limit = f".maxnreg {grid.most_registers}" if grid.most_registers else f".maxntid {grid.block_threads}"
    limit += f" .explicitcluster .reqnctapercluster {grid.cluster}" * (grid.cluster > 1)
    head = (
        f".version {'7.4' if grid.architecture == 'sm_80' else '8.0'}\n.target {grid.architecture}\n.address_size 64\n"
    )
    shared = ".extern .shared .align 1024 .b8 scratch[];\n" if grid.shared_bytes else ""
    source = f"{head}{shared}.visible .entry {name}({parameters}) {limit}\n{{\n{body}\nret;\n}}\n"
    return custom_call.Program(name, source, grid.blocks * launch.copies, grid.block_threads, grid.shared_bytes)


def _lower(*arrays: jax.Array, launch: _Launch) -> Sequence[jax.Array]:
    return custom_call.call(_program(launch), launch.results, *arrays)


def _infer(*arrays: jax.core.ShapedArray, launch: _Launch) -> list[jax.core.ShapedArray]:
    """Inside `shard_map`, the results vary over the same devices as the first operand."""

    def like_first(result: jax.ShapeDtypeStruct) -> jax.core.ShapedArray:
        sharding = arrays[0].sharding.update(spec=jax.P(*[None] * result.ndim))
        return arrays[0].update(shape=result.shape, dtype=result.dtype, sharding=sharding, weak_type=False)

    return list(map(like_first, launch.results))


# `vmap` traces a launch for each of its levels. As a primitive, only the last has its PTX written.
_launch_p = Primitive("jacl_launch")
_launch_p.multiple_results = True
_launch_p.def_abstract_eval(_infer)
mlir.register_lowering(_launch_p, mlir.lower_fun(_lower))
