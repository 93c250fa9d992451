"""A network as a JAX function of one sample. `jax.vmap` gives it a batch, with the same kernels."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jacl.core import dtypes
from jacl.core.batching import Mapped, over_copies
from jacl.core.primitives import embed
from jacl.kernels.bundle import Slice
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.host import usable_cores
from jacl.kernels.cpu.program.compiler import FFI_TARGET, compile_kernels, digest, feature_bits
from jacl.kernels.cpu.program.memory import ALIGNMENT
from jacl.kernels.cpu.program.network import Input, Network, Source, Stage
from jacl.kernels.cpu.program.runtime import MOST_BUFFERS
from jacl.kernels.cpu.program.schedule import schedule
from jacl.kernels.cpu.program.tape import FIRST_BUFFER, Address, Bindings, Header, Tape, as_one_task, write_tape
from jacl.kernels.cpu.routines.routine import Array, Constant, Step, round_up
from jacl.kernels.cpu.vectors import Pointer

# A thread pays for about this many instructions, if it is still awake from the last call.
_LEAST_THREAD_COST = 80_000


def generate(stage: Stage) -> Function:
    """Write a stage's kernel. Its arguments are the addresses of a step, and the step's rows."""
    function = Function(stage.routine.isa, "kernel", "pii")
    leaves, structure = jax.tree.flatten(stage.routine.constants)
    addresses = ((function.pointer_argument(0) + 8 * at).load_pointer() for at in itertools.count())
    output, *inputs = itertools.islice(addresses, 1 + len(stage.inputs))
    placed = [Constant(next(addresses), np.dtype(leaf.dtype), leaf.shape) for leaf in leaves]
    constants = jax.tree.unflatten(structure, placed)
    scratch = next(addresses) if stage.routine.scratch_bytes else Pointer(function, "null")
    start, stop = function.index_argument(1), function.index_argument(2)
    stage.routine.emit(Step(function, start, stop, output, inputs, constants, scratch))
    return function


class Program:
    """A compiled network. `outputs` are the stages whose results it returns, with the shapes and dtypes `results`.

    Constants that are NumPy arrays are joined into one, which is compiled into the caller. Traced ones are operands.
    With `in_place`, the first result starts as the first input.
    """

    def __init__(
        self,
        network: Network,
        input_count: int,
        outputs: Sequence[Stage],
        results: Sequence[jax.ShapeDtypeStruct],
        in_place: bool = False,
    ) -> None:
        self._network, self._outputs, self._results, self._in_place = network, outputs, results, in_place
        self._traced: dict[int, jax.Array] = {}
        self._known = bytearray()
        self._first_constant = FIRST_BUFFER + input_count
        constants = {
            stage: [self._place(leaf) for leaf in jax.tree.leaves(stage.routine.constants)] for stage in network.stages
        }
        first_result = self._first_constant + 1 + len(self._traced)
        assert first_result + len(outputs) <= MOST_BUFFERS
        assert [stage.size for stage in outputs] == [_size(result, 0) for result in results]
        buffers: dict[Source, Address] = {Input(at): Address(FIRST_BUFFER + at) for at in range(input_count)}
        buffers |= {stage: Address(first_result + at) for at, stage in enumerate(outputs)}
        self._code, starts = compile_kernels(network.isa, [generate(stage) for stage in network.stages])
        self._bindings = Bindings(dict(zip(network.stages, starts, strict=True)), constants, buffers)
        self._cost = sum(stage.routine.rows * stage.routine.row_cost for stage in network.stages)
        self._tapes: dict[int, Tape] = {}

    def _place(self, constant: Array) -> Address:
        if isinstance(constant, jax.Array | Slice):
            array, start = (constant.buffer, 4 * constant.start) if isinstance(constant, Slice) else (constant, 0)
            self._traced.setdefault(id(array), array)
            return Address(self._first_constant + 1 + list(self._traced).index(id(array)), start)
        self._known += bytes(-len(self._known) % ALIGNMENT)
        address = Address(self._first_constant, len(self._known))
        self._known += np.asarray(constant).tobytes()
        return address

    @property
    def constants(self) -> np.ndarray:
        """The constants that are known, as one array of bytes."""
        return np.frombuffer(self._known or b"\0", np.uint8)

    def __call__(self, *inputs: jax.Array) -> list[jax.Array]:
        return over_copies(self.run)(*inputs, *self.operands())

    def operands(self) -> list[jax.Array]:
        """Return the arrays that follow the inputs."""
        return [embed(self.constants), *self._traced.values()]

    def run(self, copies: int, mapped: Mapped, *operands: jax.Array) -> list[jax.Array]:
        """Compute a copy of the network for each entry along the first axis of the operands that are `mapped`."""
        if self._in_place and copies != 1 and not mapped[0]:
            return self.run(copies, (True, *mapped[1:]), jax.lax.broadcast(operands[0], [copies]), *operands[1:])
        strides = [_size(operand, 1) * flag for operand, flag in zip(operands, mapped, strict=True)]
        words, scratch_bytes = self.tape(copies, [*strides, *(_size(result, 0) for result in self._results)])
        shapes = [jax.ShapeDtypeStruct((copies, *result.shape), result.dtype) for result in self._results]
        if self._in_place:  # XLA would copy a reshaped input, also in a loop.
            shapes[0] = shapes[0].update(shape=operands[0].shape)
        if scratch_bytes:  # Even an empty buffer would add 5% to a small call.
            shapes.append(jax.ShapeDtypeStruct((scratch_bytes,), np.uint8))
        call = jax.ffi.ffi_call(FFI_TARGET, shapes, input_output_aliases={1: 0} if self._in_place else None)
        first, *others = call(embed(words.view(np.int32)), *operands)[: len(self._results)]
        return [first.reshape(copies, *self._results[0].shape), *others]

    def tape(self, samples: int, strides: Sequence[int]) -> tuple[np.ndarray, int]:
        """Return the words of the tape for a batch, and the size of the scratch memory that it needs."""
        threads = max(min(usable_cores(), int(samples * self._cost // _LEAST_THREAD_COST)), 1)
        # Whole samples share best, unless they would leave many threads idle.
        in_bands = threads > 1 and samples < 0.7 * round_up(samples, threads)
        tape = self._tape(threads if in_bands else 1)
        threads = tape.widest_phase if in_bands else max(min(threads, samples), 1)
        sizes = tape.whole_bytes, tape.window_bytes, len(strides), len(tape.tasks)
        body = np.concatenate([np.array(strides, np.int64), tape.tasks.ravel(), tape.steps])
        code = 8 * (len(Header._fields) + len(body)), len(self._code), digest(self._code)
        header = Header(samples, threads, in_bands, *sizes, feature_bits([self._network.isa]), *code)
        code_words = np.frombuffer(self._code + bytes(-len(self._code) % 8), np.int64)
        return np.concatenate([np.array(header, np.int64), body, code_words]), header.scratch_bytes

    def _tape(self, threads: int) -> Tape:
        if threads not in self._tapes:
            tape = write_tape(schedule(self._network.stages, self._outputs, threads), self._bindings)
            self._tapes[threads] = as_one_task(tape) if threads == 1 else tape
        return self._tapes[threads]


def _size(array: Any, batch_axes: int) -> int:
    return math.prod(array.shape[batch_axes:]) * array.dtype.itemsize // (2 if array.dtype == dtypes.INT4 else 1)
