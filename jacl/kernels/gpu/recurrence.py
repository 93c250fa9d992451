"""All the steps of a recurrent layer in one kernel.

A few sequences share a block, or on Hopper a cluster of blocks, whose registers and shared memory hold the recurrent
weights. After each step, every block gets the whole hidden state in its shared memory.
"""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jacl.arithmetic.parameters import lane_dtype
from jacl.core import dtypes
from jacl.kernels.call import AnyCall
from jacl.kernels.gpu import support
from jacl.kernels.gpu.epilogue import load_parameters
from jacl.kernels.gpu.launch import Grid, launch
from jacl.kernels.gpu.registers import Buffer, Pointer, Register, Where, Word
from jacl.kernels.gpu.threads import WARP, Threads
from jacl.kernels.recurrence import RecurrentLayer

TERMS = 4  # Those that a lane multiplies at a time.
# The blocks that run at once, if they come in clusters of eight.
_WAVE = 112
MOST_BLOCKS = 4 * _WAVE
_BLOCK_WEIGHTS, _BLOCK_THREADS = 2**15, 256
_OTHER_REGISTERS = 80


def recur(call: AnyCall) -> Any:
    return launch(Recur.of(call), call.problem.result, call.x, call.packed[0])


@dataclasses.dataclass(frozen=True)
class Recur:
    """A `cluster` of blocks takes some `sequences`. A team of `lanes` shares the sums of `team_units` units.

    Each of a team's units in each sequence has one of its lanes as an owner, which keeps its state.
    """

    batch: int
    steps: int
    units: int
    gates: int
    is_float: bool
    time_major: bool
    cluster: int
    sequences: int

    @classmethod
    def of(cls, call: AnyCall) -> "Recur":
        matrices, time_major = call.packed[0].matrices, call.problem.time_major
        (batch, steps), units = call.x.shape[1::-1] if time_major else call.x.shape[:2], matrices[0].shape[0]
        blocks = 1 << ((len(matrices) * units**2 - 1) // _BLOCK_WEIGHTS).bit_length()
        cluster = min(blocks, 8 if support.has_warpgroups() else 1)
        sequences = next((count for count in (1, 2) if -(-batch // count) * cluster <= _WAVE), 4)
        return cls(batch, steps, units, len(matrices), dtypes.is_float(call.x.dtype), time_major, cluster, sequences)

    @property
    def team_units(self) -> int:
        """A value of the hidden state should meet several weights."""
        return 4 if self.gates == 1 else 1

    @property
    def teams(self) -> int:
        return -(-self.units // (self.cluster * self.team_units))

    @property
    def lanes(self) -> int:
        most = max(min(_BLOCK_THREADS // self.teams, self.units // (2 * TERMS), WARP), self.sequences * self.team_units)
        return 1 << most.bit_length() - 1

    @property
    def pieces(self) -> int:
        """How many times a lane multiplies `TERMS` terms."""
        return -(-self.units // (self.lanes * TERMS))

    @property
    def piece_bytes(self) -> int:
        """Weights are float32 or bytes."""
        return 4 * TERMS if self.is_float else TERMS

    @property
    def value_bytes(self) -> int:
        """The hidden state is float32, or int16 less its zero point."""
        return 4 if self.is_float else 2

    @property
    def block_threads(self) -> int:
        return -(-self.teams * self.lanes // WARP) * WARP

    @property
    def held_pieces(self) -> int:
        """Those whose weights are in registers. A scheduler has 512 for each lane, and every fourth warp."""
        registers = min(512 // -(-self.block_threads // (4 * WARP)), 248) - _OTHER_REGISTERS
        return min(max(registers, 0) * 4 // (self.gates * self.team_units * self.piece_bytes), self.pieces)

    @property
    def pitch(self) -> int:
        """The bytes of a sequence's hidden state."""
        return self.units * self.value_bytes

    @property
    def state_bytes(self) -> int:
        return self.sequences * self.pitch

    @property
    def grid(self) -> Grid:
        shared_rows = (self.pieces - self.held_pieces) * self.gates * self.team_units
        size = 2 * self.state_bytes + shared_rows * self.block_threads * self.piece_bytes
        blocks, architecture = (
            -(-self.batch // self.sequences) * self.cluster,
            "sm_90a" if self.cluster > 1 else "sm_80",
        )
        return Grid(blocks, self.block_threads, None, size, architecture, self.cluster)

    def emit(self, threads: Threads, y: tuple[Buffer, Sequence[Buffer]], terms: Buffer, layer: RecurrentLayer) -> None:
        (results, last_state), owner, states = y, _Owner(self, threads), threads.dynamic_shared_memory()
        weights = _Weights(self, threads, layer, owner.first_unit, states + 2 * self.state_bytes)
        by_gate = [
            load_parameters(threads, layer.gate_rule, owner.unit + gate * self.units)[0] for gate in range(self.gates)
        ]
        (rule,) = load_parameters(threads, layer.step)

        def terms_of(step: Word) -> list[Register]:
            first = owner.row(step) * (self.gates * self.units) + owner.unit
            where = owner.exists & threads.within(step, self.steps)
            return [
                threads.load_value(terms + first * 4 + 4 * gate * self.units, terms.dtype, where)
                for gate in range(self.gates)
            ]

        def take_step(step: Word, carry: list[Register]) -> list[Register]:
            following, current = terms_of(step + 1), states + step % 2 * self.state_bytes
            inputs = zip(by_gate, weights.sums(current), carry[: self.gates], strict=True)
            state = rule([join(total, term) for join, total, term in inputs], *carry[self.gates + 1 :])
            owner.publish(
                states + (step + 1) % 2 * self.state_bytes,
                state[0] - layer.zero_point if layer.zero_point else state[0],
            )
            with self._barrier(threads):
                owner.store(results, owner.row(step), state[0])
            return [*following, *state]

        first = [*terms_of(0), *(owner.load(array) for array in layer.state)]
        self._copy_hidden(threads, states, layer, owner.first_sequence)
        with self._barrier(threads):
            pass
        for array, value in zip(last_state, threads.loop(self.steps, take_step, first)[self.gates :], strict=True):
            owner.store(array, owner.sequence, value)

    @contextlib.contextmanager
    def _barrier(self, threads: Threads) -> Iterator[None]:
        with threads.cluster_barrier() if self.cluster > 1 else contextlib.nullcontext():
            yield
        if self.cluster == 1:
            threads.barrier()

    def _copy_hidden(self, threads: Threads, target: Pointer, layer: RecurrentLayer, first_sequence: Word) -> None:
        hidden, count = layer.state[0], self.sequences * self.units
        for first in range(0, count, threads.block_threads):
            at = threads.thread + first
            position = (at + first_sequence * self.units).minimum(hidden.size - 1)
            value = threads.load_value(hidden + position * hidden.dtype.itemsize, hidden.dtype) - layer.zero_point
            threads.store(target + at * self.value_bytes, [value], self.value_bytes, at < count)


class _Owner:
    """The unit and the sequence of a thread. Several lanes compute each pair, and only one of them `exists`."""

    def __init__(self, kernel: Recur, threads: Threads) -> None:
        self._kernel, self._threads = kernel, threads
        team, lane = threads.thread // kernel.lanes, threads.thread % kernel.lanes
        copies = kernel.lanes // (kernel.sequences * kernel.team_units)
        self.first_unit = (team + threads.block % kernel.cluster * kernel.teams) * kernel.team_units
        self.first_sequence = threads.block // kernel.cluster * kernel.sequences
        self._own_sequence, unit = (
            lane // copies // kernel.team_units,
            self.first_unit + lane // copies % kernel.team_units,
        )
        self.unit, self.sequence = unit.minimum(kernel.units - 1), self._own_sequence + self.first_sequence
        self._has_unit = (team < kernel.teams) & (unit < kernel.units) & threads.within(lane % copies, 1)
        self.exists = self._has_unit & (self.sequence < kernel.batch)

    def row(self, step: Word) -> Register:
        kernel = self._kernel
        return self.sequence + step * kernel.batch if kernel.time_major else self.sequence * kernel.steps + step

    def load(self, array: Buffer) -> Register:
        return self._threads.load_value(self._address(array, self.sequence), array.dtype, self.exists)

    def store(self, array: Buffer, row: Register, value: Register) -> None:
        words = self._threads.pack([value], array.dtype) if value.is_float else [value]
        self._threads.store(self._address(array, row), words, array.dtype.itemsize, self.exists)

    def _address(self, array: Buffer, row: Register) -> Pointer:
        return array + (row * self._kernel.units + self.unit) * array.dtype.itemsize

    def publish(self, state: Pointer, value: Register) -> None:
        """Write a hidden value for all the blocks of the cluster."""
        kernel, size = self._kernel, self._kernel.value_bytes
        target = state + (self._own_sequence * kernel.pitch + self.unit * size)
        if kernel.cluster == 1:
            self._threads.store(target, [value], size, self._has_unit)
        else:
            for block in range(kernel.cluster):
                self._threads.store_in_cluster(target, block, value, size, self._has_unit)


class _Weights:
    """A lane's pieces of the rows of its team's units, for each gate. Those that registers do not hold go to `room`."""

    def __init__(
        self, kernel: Recur, threads: Threads, layer: RecurrentLayer, first_unit: Register, room: Pointer
    ) -> None:
        self._kernel, self._threads, self._layer = kernel, threads, layer
        self._term, self._pieces = threads.thread % kernel.lanes * TERMS, list[Callable[[], list[Any]]]()
        room += threads.thread * kernel.piece_bytes
        for piece, unit, matrix in itertools.product(range(kernel.pieces), range(kernel.team_units), layer.matrices):
            first = (first_unit + unit).minimum(kernel.units - 1) * kernel.units + self._term
            size = matrix.dtype.itemsize
            words: list[Any] = threads.load(
                matrix + first * size + self._start(piece) * size, TERMS * size, self._exists(piece)
            )
            words = threads.unpack(words, matrix.dtype) if kernel.is_float else words
            if piece < kernel.held_pieces:
                self._pieces.append(words.copy)
            else:
                threads.store(room, words, kernel.piece_bytes)
                self._pieces.append(functools.partial(threads.load, room, kernel.piece_bytes))
                room += kernel.block_threads * kernel.piece_bytes

    def _start(self, piece: int) -> int:
        return piece * self._kernel.lanes * TERMS

    def _exists(self, piece: int) -> Where:
        units = self._kernel.units
        return self._start(piece + 1) <= units or self._threads.within(self._term, units - self._start(piece))

    def sums(self, state: Pointer) -> list[Register]:
        """Return each gate's product with the hidden state, for the unit and the sequence that this lane computes."""
        kernel, threads, pieces = self._kernel, self._threads, iter(self._pieces)
        offsets = [-zero_point for zero_point in self._layer.weight_zero_points]
        ones: list[list[Any]] = [[0x01010101]] * any(offsets)
        zero = threads.constant(0, lane_dtype(self._layer.matrices[0].dtype))
        totals = [[zero] * (kernel.gates + len(ones))] * (kernel.sequences * kernel.team_units)
        for piece in range(kernel.pieces):
            by_unit = [[*(next(pieces)() for _ in range(kernel.gates)), *ones] for _ in range(kernel.team_units)]
            source = state + self._term * kernel.value_bytes + self._start(piece) * kernel.value_bytes
            values = [
                threads.load(source + at * kernel.pitch, TERMS * kernel.value_bytes, self._exists(piece))
                for at in range(kernel.sequences)
            ]
            totals = [
                [self._add(total, own, row) for total, row in zip(sums, rows, strict=True)]
                for sums, (own, rows) in zip(totals, itertools.product(values, by_unit), strict=True)
            ]
        sums = _scatter_sums(threads, totals, kernel.lanes)
        return [total + sums[-1] * offset for total, offset in zip(sums, offsets, strict=False)] if ones else sums

    def _add(self, total: Any, values: Sequence[Any], weights: Sequence[Any]) -> Register:
        if self._kernel.is_float:
            for value, weight in zip(values, weights, strict=True):
                total = value.view(np.float32).multiply_add(weight.view(np.float32), total)
        else:
            for half, pair in enumerate(values):
                total = self._threads.dot2(pair, weights[0], half, self._layer.matrices[0].dtype, total)
        return total


def _scatter_sums(threads: Threads, items: list[list[Register]], lanes: int) -> list[Register]:
    """Add up the lanes' sums, so that each run of lanes gets those of one item. In each round a lane keeps half."""
    while len(items) > 1:
        half, lanes = len(items) // 2, lanes // 2
        is_upper = (threads.thread & lanes) > 0
        items = [
            [
                is_upper.select(upper, lower) + threads.exchange_value(is_upper.select(lower, upper), lanes)
                for lower, upper in zip(*pair, strict=True)
            ]
            for pair in zip(items[:half], items[half:], strict=True)
        ]
    return [threads.across_lanes(Register.__add__, total, lanes) for total in items[0]]
