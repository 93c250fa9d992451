"""A rule at each position of arrays that broadcast."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.parameters import Table, Wide, map_parameters, parameters_of, shapes_of
from jacl.arithmetic.rules.elementwise import LookUp
from jacl.arithmetic.rules.formula import Formula
from jacl.arithmetic.values import smaller
from jacl.core import dtypes
from jacl.kernels.broadcasting import as_one_map, merged_axes, offset_of, with_masks
from jacl.kernels.call import AnyCall
from jacl.kernels.gpu import support
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Word
from jacl.kernels.gpu.sizes import MULTIPROCESSORS
from jacl.kernels.gpu.threads import Threads

# The fewest values that are worth a kernel which XLA cannot fuse: for integers, and for bools and fills.
LEAST_VALUES, LEAST_PLAIN_VALUES = 2**14, 2**20
# The fewest half floats that are worth a table, and the fewest instructions in their function.
LEAST_TABULATED_VALUES, LEAST_TABULATED_COST = 2**22, 40
_ACCESS = 16
_FEW_VALUES = 2**19  # Fewer are spread over more multiprocessors, in shorter runs and smaller blocks.
_SMALL_TABLES, _LARGE_TABLES = 2**12, 2**17  # In bytes. The second fit the shared memory of Hopper alone.
# A thread loads this many runs before it computes, if that leaves at least this many threads.
_RUNS_AT_ONCE, _ENOUGH_THREADS = 2, 2**17


def apply_map(call: AnyCall) -> jax.Array:
    """Compute a map of one rule."""
    rule = with_masks(call.packed[0].without_idle_bounds())
    return as_one_map(lambda whole: launch(Map.of(whole, rule), whole.result, whole.inputs, rule), call)


def look_up_halves(call: AnyCall) -> jax.Array:
    """Compute a function of one half float by a table, which XLA fills with its result for each of the 65,536."""
    every = jax.lax.bitcast_convert_type(jnp.arange(-(2**15), 2**15, dtype=np.int16), call.x.dtype)
    entries, bits = (jax.lax.bitcast_convert_type(x, np.int16) for x in (call.packed[0].function(every), call.x))
    problem = dataclasses.replace(call.problem, result=jax.ShapeDtypeStruct(bits.shape, bits.dtype))
    rule = LookUp(Table.of_stored_values(entries, dtypes.INT16))
    results = apply_map(call.replace(problem=problem, inputs=(bits,), packed=(rule,)))
    return jax.lax.bitcast_convert_type(results, call.result.dtype)


def _tables_of(rule: Any) -> list[Table]:
    return [parameter for parameter in parameters_of(rule) if isinstance(parameter, Table)]


@dataclasses.dataclass(frozen=True)
class Map:
    """A thread takes runs of `run` consecutive values: `at_once` of them in each of its `rounds`.

    `strides` are those of each input and parameter along the merged axes, which have these `lengths`. If the grid has
    shared memory, the rule's tables are copied there.
    """

    lengths: tuple[int, ...]
    strides: tuple[tuple[int, ...], ...]
    run: int
    at_once: int
    rounds: int
    grid: Grid

    @classmethod
    def of(cls, call: AnyCall, rule: Any) -> "Map":
        size, arrays = call.result.size, (call.result, *call.inputs)
        lengths, strides = merged_axes([*(x.shape for x in call.inputs), *shapes_of(rule)])
        run = math.gcd(size, _ACCESS // max(x.dtype.itemsize for x in arrays if x.size == size))
        is_small = size < _FEW_VALUES
        run = min(run, 8) if is_small else run
        at_once = _RUNS_AT_ONCE if size // run >= _RUNS_AT_ONCE * _ENOUGH_THREADS else 1
        threads, rounds = -(-size // run // at_once), 1
        table_bytes = sum(table.entries.size * table.entries.dtype.itemsize for table in _tables_of(rule))
        grid = Grid.of(threads, 128 if is_small else 256)._replace(
            shared_bytes=table_bytes * (table_bytes <= _SMALL_TABLES)
        )
        if _SMALL_TABLES < table_bytes <= _LARGE_TABLES and threads >= _ENOUGH_THREADS and support.has_warpgroups():
            grid = Grid(MULTIPROCESSORS, 1024, shared_bytes=table_bytes)  # Each block pays for a copy of the tables.
            rounds = -(-threads // (grid.blocks * grid.block_threads))
        return cls(tuple(lengths), tuple(map(tuple, strides)), run, at_once, rounds, grid)

    def emit(self, threads: Threads, y: Buffer, inputs: Sequence[Buffer], rule: Any) -> None:
        rule = _with_shared_tables(threads, rule) if self.grid.shared_bytes else rule
        arrays = [*inputs, *(each for each in parameters_of(rule) if not isinstance(each, Table))]
        count, block = y.size // self.run, self.grid.block_threads

        def one_round(round: Word, carry: list[Any]) -> list[Any]:
            first = (threads.block + round * self.grid.blocks) * (self.at_once * block) + threads.thread
            runs = [first + at * block for at in range(self.at_once)]
            starts = [smaller(run, count - 1) * self.run for run in runs]
            loaded = [
                [self._load(threads, *pair, start) for pair in zip(arrays, self.strides, strict=True)]
                for start in starts
            ]
            for run, start, columns in zip(runs, starts, loaded, strict=True):
                results = [_apply(rule, values, [x.dtype for x in inputs]) for values in zip(*columns, strict=True)]
                words = threads.pack(results, dtypes.UINT8 if y.dtype == dtypes.BOOL else y.dtype)
                threads.store(y + start * y.dtype.itemsize, words, self.run * y.dtype.itemsize, run < count)
            return carry

        threads.loop(self.rounds, one_round, [])

    def _load(self, threads: Threads, array: Buffer | Wide, strides: Sequence[int], start: Register) -> list[Register]:
        """Return an array's value for each position of a run. It reads what lies in one row in one access."""
        source, dtype, size = array.words if isinstance(array, Wide) else array, array.dtype, array.dtype.itemsize
        together = self.run if all(strides) or not any(strides) else math.gcd(self.run, self.lengths[-1])
        together = min(together, _ACCESS // size) if strides[-1] else together
        count, values = together if strides[-1] else 1, []
        for at in range(0, self.run, together):
            offset = start + at if all(strides) else offset_of(start + at, self.lengths, strides)
            words = (
                threads.load(source + offset * size, count * size)
                if any(strides)
                else threads.load_scalar(source, size)
            )
            own = threads.unpack(words, dtypes.UINT8 if dtype == dtypes.BOOL else dtype)[:count]
            values += [value > 0 if dtype == dtypes.BOOL else value for value in own] * (together // count)
        return values


def _apply(rule: Any, values: Sequence[Register], kinds: Sequence[np.dtype]) -> Any:
    """Return one result, which is yet to be saturated. The values of the rule's parameters follow its inputs.

    `kinds` are the dtypes in which the inputs are stored.
    """
    inputs, parameters = values[: len(kinds)], iter(values[len(kinds) :])
    own = map_parameters(lambda each: each if isinstance(each, Table) else next(parameters), rule)
    if isinstance(own, Formula):
        pairs = zip(inputs, kinds, strict=True)
        result = own.on_stored(*(x.relabelled(kind) if kind in dtypes.NARROW_INTEGERS else x for x, kind in pairs))
    else:
        result = own.unclamped(*inputs).clip(own.low, own.high)
    return result if result.is_float else result.astype(np.int32)


def _with_shared_tables(threads: Threads, rule: Any) -> Any:
    """Copy a rule's tables to shared memory, where the lanes of a warp can read many lines at once."""
    free: Pointer = threads.dynamic_shared_memory()

    def copy(table: Table) -> Table:
        nonlocal free
        entries, target, free = table.entries, free, free + table.entries.nbytes
        for first in range(0, entries.nbytes, _ACCESS * threads.block_threads):
            offset = threads.thread * _ACCESS + first
            is_needed = offset < entries.nbytes
            threads.store(target + offset, threads.load(entries + offset, _ACCESS, is_needed), _ACCESS, is_needed)
        return Table(Buffer("shared", target.base, target.displacement, entries.shape, entries.dtype), table.first)

    shared = map_parameters(lambda each: copy(each) if isinstance(each, Table) else each, rule)
    threads.barrier()
    return shared
