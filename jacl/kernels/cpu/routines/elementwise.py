"""Routines that compute each value from the values at the same place."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jacl.arithmetic.parameters import Table, Wide, lane_dtype, map_parameters, parameters_of
from jacl.arithmetic.rules.formula import Formula, part_dtype
from jacl.arithmetic.rules.output_stage import AfterBias, Stored
from jacl.core import dtypes
from jacl.kernels.broadcasting import merged_axes, offset_of, with_masks
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import copy_bytes
from jacl.kernels.cpu.routines.epilogues import Epilogue, look_up_bytes
from jacl.kernels.cpu.routines.routine import Routine, Step, scaled
from jacl.kernels.cpu.vectors import Index, Pointer, Vector

# Up to this many columns, a vector along them is repeated in memory, so that registers can run across the rows.
_SHORT_ROW = 256
_LONG_FUNCTION = 100  # From this many instructions on, a tile of two registers is the fastest.
_MOST_STEPS = 1024  # Each is an entry of the tape, which Python writes.


@dataclasses.dataclass(frozen=True)
class _Argument:
    """An input or a parameter, with its stride along each of the merged axes."""

    dtype: np.dtype
    strides: list[int]


def _as_parts(x: Any) -> jax.ShapeDtypeStruct:
    """Describe a complex array as a real one with a last axis of two."""
    return jax.ShapeDtypeStruct((*x.shape, 2), part_dtype(x.dtype))


class Elementwise(Routine):
    """Applies rules to arrays that broadcast. A row spans the last of the merged axes.

    If the arguments are whole arrays and short vectors along that axis, a row is instead a single value.
    """

    def __init__(self, isa: InstructionSet, inputs: Sequence[Any], rules: Sequence[Stored]) -> None:
        self.formula = rules[0] if len(rules) == 1 and isinstance(rules[0], Formula) else None
        inputs = [_as_parts(x) if x.dtype.kind == "c" else x for x in inputs]
        self.adds_bias = isinstance(rules[0], AfterBias)
        rules = [rules[0].rule, *rules[1:]] if isinstance(rules[0], AfterBias) else rules
        self.isa, self.epilogue, self.input_count = isa, Epilogue(isa, with_masks(rules)), len(inputs)
        self.constants = self.epilogue.parameters, self.epilogue.late
        arrays = [*inputs, *(leaf for leaf in parameters_of(self.epilogue.parameters) if not isinstance(leaf, Table))]
        self.lengths, strides = merged_axes([array.shape for array in arrays])
        self.arguments = [_Argument(np.dtype(array.dtype), own) for array, own in zip(arrays, strides, strict=True)]
        self.columns, self.size = self.lengths[-1], math.prod(self.lengths)
        has_short_rows = self.columns <= _SHORT_ROW
        self.is_flat = len(self.lengths) == 1 or (has_short_rows and all(map(self._suits_flat, self.arguments)))
        length = self.size if self.is_flat else self.columns
        self.width = min(length, self._registers(length, inputs[0].dtype) * isa.lanes)
        self.lanes = max(isa.lanes, 1 << (self.width - 1).bit_length())
        self.row_values = 1 if self.is_flat else self.columns
        self.rows = self.size // self.row_values
        self.row_bytes = self.row_values * part_dtype(self.epilogue.dtype).itemsize
        self.tile_rows = self.width if self.is_flat else 1
        self.row_cost = self.row_values * (self.epilogue.cost + len(inputs)) / isa.lanes

    def _registers(self, length: int, dtype: np.dtype) -> int:
        """Return a tile's width, in registers of 32-bit lanes. Wide tiles of 64-bit values stream more slowly."""
        if self.epilogue.cost >= _LONG_FUNCTION:
            return 2
        if dtype.itemsize == 8:
            return 1
        return 4 if length >= 8 * self.isa.lanes or length % (4 * self.isa.lanes) == 0 else 2

    def _is_whole(self, argument: _Argument) -> bool:
        return all(argument.strides)

    def _suits_flat(self, argument: _Argument) -> bool:
        return self._is_whole(argument) or not any(argument.strides[:-1])

    @property
    def step_rows(self) -> int:
        return max(super().step_rows, self.rows // _MOST_STEPS)

    def reads(self, start: int, stop: int) -> Sequence[range]:
        def values(argument: _Argument) -> range:
            size = 1 + sum((length - 1) * stride for length, stride in zip(self.lengths, argument.strides, strict=True))
            return scaled(range(start, stop), self.row_values) if self._is_whole(argument) else range(size)

        return [scaled(values(each), each.dtype.itemsize) for each in self.arguments[: self.input_count]]

    def emit(self, step: Step) -> None:
        function, (parameters, _) = step.function, step.constants
        stored = [leaf.words if isinstance(leaf, Wide) else leaf for leaf in parameters_of(parameters)]
        pointers = [*step.inputs, *(leaf.pointer for leaf in stored if not isinstance(leaf, Table))]
        with self.epilogue.environment(function):
            if self.is_flat:
                return self._emit_flat(step, pointers)
            for row in function.range(step.start, step.stop):
                starts = [
                    pointer + self._row_start(each, row) for pointer, each in zip(pointers, self.arguments, strict=True)
                ]
                repeated = self._repeated(starts)
                for column in function.tiles(0, self.columns, self.width):
                    self._emit_tile(step, row * self.columns + column, starts, [column] * len(starts), repeated)

    def _row_start(self, argument: _Argument, row: Index) -> Index:
        if self._is_whole(argument):
            return row * (self.columns * argument.dtype.itemsize)
        return offset_of(row, self.lengths[:-1], argument.strides[:-1]) * argument.dtype.itemsize

    def _load(self, source: Pointer, dtype: np.dtype, count: int) -> Vector:
        """Read `count` values into a tile's lanes. A single one fills them all."""
        values = source.load_first(np.uint8 if dtype == dtypes.BOOL else dtype, count, self.lanes)
        values = values.shuffle([0] * self.lanes) if count == 1 else values
        values = values > 0 if dtype == dtypes.BOOL else values
        return values if self.formula else values.astype(lane_dtype(dtype))

    def _repeated(self, starts: Sequence[Pointer]) -> list[Vector | None]:
        """Load the arguments that are constant along a row."""
        pairs = zip(starts, self.arguments, strict=True)
        return [None if each.strides[-1] else self._load(start, each.dtype, 1) for start, each in pairs]

    def _emit_flat(self, step: Step, pointers: Sequence[Pointer]) -> None:
        repeated = self._repeated(pointers)
        is_cyclic = [each.strides[-1] and not self._is_whole(each) for each in self.arguments]
        starts = [
            self._cycled(pointer, each.dtype) if cycles else pointer
            for pointer, each, cycles in zip(pointers, self.arguments, is_cyclic, strict=True)
        ]
        for at in step.function.tiles(step.start, step.stop, self.width):
            column = (
                (step.function.index(at).astype(np.uint64) % self.columns).astype(np.int64) if any(is_cyclic) else 0
            )
            self._emit_tile(step, at, starts, [column if cycles else at for cycles in is_cyclic], repeated)

    def _cycled(self, vector: Pointer, dtype: np.dtype) -> Pointer:
        """Repeat a vector along the columns until a tile can start at any of them."""
        size, count = self.columns * dtype.itemsize, 1 + -(-self.width // self.columns)
        cycled = vector.function.stack(count * size)
        for at in vector.function.range(0, count):
            copy_bytes(self.isa, vector, cycled + at * size, size)
        return cycled

    def _emit_tile(
        self,
        step: Step,
        position: Index,
        starts: Sequence[Pointer],
        offsets: Sequence[Index],
        repeated: Sequence[Vector | None],
    ) -> None:
        loaded = [
            self._load(start + offset * each.dtype.itemsize, each.dtype, self.width) if same is None else same
            for start, offset, each, same in zip(starts, offsets, self.arguments, repeated, strict=True)
        ]
        results: Any = self.formula.on_stored(*loaded) if self.formula else self._apply(step.constants, loaded)
        stored = results.astype(np.uint8) if results.dtype == dtypes.BOOL else results
        (step.output + position * stored.dtype.itemsize).store_in_stream(stored.part(0, self.width))

    def _apply(self, constants: Any, loaded: list[Vector]) -> Vector:
        parameters, late = constants
        inputs, registers = loaded[: self.input_count], iter(loaded[self.input_count :])
        rules = map_parameters(lambda leaf: leaf if isinstance(leaf, Table) else next(registers), parameters)
        own = len(inputs) - len(self.epilogue.operand_dtypes)
        results = self.epilogue.finish(rules, [inputs[0] + inputs[1]] if self.adds_bias else inputs[:own], inputs[own:])
        return self.epilogue.join(
            late, [results.part(at, self.isa.lanes) for at in range(0, self.lanes, self.isa.lanes)]
        )


class LookUpBytes(Routine):
    """Replaces each byte by its entry in a table of bytes. A row is one value."""

    def __init__(self, isa: InstructionSet, size: int, table: Table) -> None:
        self.isa, self.constants = isa, table
        self.rows, self.row_bytes, self.tile_rows = size, 1, min(size, isa.vector_bytes)
        self.row_cost = 30 / isa.vector_bytes

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [range(start, stop)]

    def emit(self, step: Step) -> None:
        for at in step.function.tiles(step.start, step.stop, self.tile_rows):
            stored = (step.inputs[0] + at).load(np.uint8, self.tile_rows)
            (step.output + at).store(look_up_bytes(self.isa, step.constants, stored))


class UnpackNibbles(Routine):
    """Widens int4 values to int8. A row is one byte of the input, whose low half comes first."""

    def __init__(self, isa: InstructionSet, size: int) -> None:
        self.isa, self.rows, self.row_bytes = isa, size // 2, 2
        self.tile_rows, self.row_cost = min(self.rows, isa.vector_bytes // 2), 16 / isa.vector_bytes

    def reads(self, start: int, stop: int) -> Sequence[range]:
        return [range(start, stop)]

    def emit(self, step: Step) -> None:
        for at in step.function.tiles(step.start, step.stop, self.tile_rows):
            stored = (step.inputs[0] + at).load_first(np.uint8, self.tile_rows, self.isa.vector_bytes // 2)
            pairs = stored.astype(np.uint16)
            nibbles = ((pairs | pairs << 4) & 0x0F0F).view(np.int8)
            (step.output + 2 * at).store(((nibbles ^ 8) - 8).part(0, 2 * self.tile_rows))
