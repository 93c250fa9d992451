"""For each problem that has CPU kernels: when they take a call, and which routines compute it."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import jax
import numpy as np

from jacl.arithmetic.parameters import varies_only_along
from jacl.arithmetic.rules.elementwise import LookUp
from jacl.arithmetic.rules.reduction import Product
from jacl.core import dtypes
from jacl.kernels import operations
from jacl.kernels.axes import runs_of
from jacl.kernels.call import AnyCall, Condition
from jacl.kernels.conditions import FEW_VALUES
from jacl.kernels.cpu import along_axes, fourier, moves, products
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.program.network import Network, Source
from jacl.kernels.cpu.routines import copying, elementwise, indexed, resize
from jacl.kernels.cpu.routines.boxes import MoveBoxes
from jacl.kernels.cpu.routines.padding import Pad
from jacl.kernels.cpu.routines.regions import Regions
from jacl.kernels.cpu.routines.routine import Routine
from jacl.kernels.cpu.routines.suppression import Suppress
from jacl.kernels.cpu.routines.top_k import TopK
from jacl.kernels.padding import PaddedRows, Padding
from jacl.kernels.problems import Convolution, Matmul
from jacl.kernels.xla.fourier import Fourier

Add = Callable[[Network, AnyCall, Sequence[Source]], Source]
MakeRoutine = Callable[[InstructionSet, AnyCall], Routine]
_MOST_JOINED = 64
_IN_LANES = (*dtypes.QUANTIZED, dtypes.UINT16, dtypes.INT32, dtypes.FLOAT32, *dtypes.HALVES)


@dataclasses.dataclass(frozen=True)
class Lowering:
    """`add` appends a call's routines to a network, given the sources of its inputs, and returns its result.

    With `in_place`, they write over the first input, which XLA copies beforehand if it is still needed.
    """

    add: Add
    refusals: tuple[Condition, ...] = ()
    in_place: bool = False


LOWERINGS: dict[type, Lowering] = {
    Convolution: Lowering(products.add, (products.refusal,)),
    Matmul: Lowering(products.add, (products.refusal,)),
    Fourier: Lowering(fourier.add, (fourier.refusal,)),
    operations.Reshape: Lowering(lambda network, call, sources: sources[0]),
}


def _routines(problem: type, *refusals: Condition) -> Callable[[Add], Add]:
    def register(add: Add) -> Add:
        LOWERINGS[problem] = Lowering(add, refusals)
        return add

    return register


def _one_routine(problem: type, *refusals: Condition) -> Callable[[MakeRoutine], MakeRoutine]:
    def register(make: MakeRoutine) -> MakeRoutine:
        _routines(problem, *refusals)(lambda network, call, sources: network.add(make(network.isa, call), sources))
        return make

    return register


def _takes(*allowed: np.dtype) -> Condition:
    def condition(call: AnyCall) -> str | None:
        fits = all(array.dtype in allowed for array in (*call.inputs, call.result))
        return None if fits else f"it takes {dtypes.either(allowed)}"

    return condition


def _whole_bytes(call: AnyCall) -> str | None:
    is_plain = call.x.dtype.kind in "biufc" or call.x.dtype == dtypes.BFLOAT16
    return None if is_plain else "it takes values that fill whole bytes"


def _scalar_rule(call: AnyCall) -> str | None:
    return None if varies_only_along(call.packed, 1) else "its rounding depends on the position"


_NUMBERS = _takes(*_IN_LANES)


def _reads_nibbles_in_pairs(call: AnyCall) -> str | None:
    others = (*call.inputs[call.x.size % 2 == 0 :], call.result)
    has_other_int4 = any(x.dtype == dtypes.INT4 for x in others)
    return "it takes int4 only as a first input of an even size" if has_other_int4 else None


@_routines(operations.Map, _reads_nibbles_in_pairs)
def _map(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    isa, (rule, *later), inputs = network.isa, call.packed, call.inputs
    if isinstance(rule, LookUp) and not later and {call.x.dtype, rule.dtype} <= set(dtypes.BYTES):
        return network.add(elementwise.LookUpBytes(isa, math.prod(call.x.shape), rule.table), sources)
    if call.x.dtype == dtypes.INT4:
        sources = [network.add(elementwise.UnpackNibbles(isa, call.x.size), sources[:1]), *sources[1:]]
        inputs = (jax.ShapeDtypeStruct(call.x.shape, dtypes.INT8), *inputs[1:])
    return network.add(elementwise.Elementwise(isa, inputs, call.packed), sources)


@_one_routine(Padding, _whole_bytes)
def _pad(isa: InstructionSet, call: AnyCall) -> Routine:
    return Pad(isa, PaddedRows.of(call.problem, call.x.shape, call.x.dtype), call.packed)


_routines(operations.Move, _whole_bytes)(moves.add)


def _few_arrays(call: AnyCall) -> str | None:
    return None if len(call.inputs) <= _MOST_JOINED else f"it joins at most {_MOST_JOINED} arrays"


@_routines(operations.Join, _whole_bytes, _few_arrays)
def _join(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    parts = [
        source if rule is None else network.add(elementwise.Elementwise(network.isa, [x], [rule]), [source])
        for x, source, rule in zip(call.inputs, sources, call.packed[0], strict=True)
    ]
    return network.add(copying.Join(network.isa, call.problem.rows, call.problem.runs(call.inputs)), parts)


@_one_routine(operations.Gather, _whole_bytes)
def _gather(isa: InstructionSet, call: AnyCall) -> Routine:
    return copying.Gather(isa, call.problem, call.inputs[1].dtype, call.packed[0])


def _many_values(call: AnyCall) -> str | None:
    return None if call.result.size >= FEW_VALUES else "XLA fuses so few values with their neighbours"


@_one_routine(operations.SliceAt, _whole_bytes, _many_values)
def _slice_at(isa: InstructionSet, call: AnyCall) -> Routine:
    return indexed.SliceAt(isa, call.x, call.inputs[1], call.result.shape)


def _slow_in_xla(call: AnyCall) -> str | None:
    """XLA may convert a whole array of bfloat16 to float32, and back."""
    is_fast = call.problem.clamps and call.x.dtype != dtypes.BFLOAT16
    return "XLA writes one block in place too, and fuses it into a loop" if is_fast else None


def _overwrite(network: Network, call: AnyCall, sources: Sequence[Source]) -> Source:
    return network.add(indexed.Overwrite(network.isa, call.problem, call.inputs[2]), sources[1:])


LOWERINGS[operations.Overwrite] = Lowering(_overwrite, (_whole_bytes, _many_values, _slow_in_xla), in_place=True)


@_one_routine(operations.Boxes)
def _boxes(isa: InstructionSet, call: AnyCall) -> Routine:
    return MoveBoxes(isa, call.problem.motion, *call.inputs, *call.packed)


@_one_routine(operations.Regions, _whole_bytes)
def _regions(isa: InstructionSet, call: AnyCall) -> Routine:
    return Regions(isa, call.x, *call.packed)


@_one_routine(operations.Suppression)
def _suppression(isa: InstructionSet, call: AnyCall) -> Routine:
    return Suppress(isa, call.problem, call.x.shape[0])


def _ordered_axes(call: AnyCall) -> str | None:
    is_ordered = call.packed and isinstance(call.packed[0], Product)
    has_gaps = len(runs_of(call.problem.axes, len(call.x.shape))) > 1
    return "the axes of a quantized product must be consecutive" if is_ordered and has_gaps else None


_routines(operations.Pool)(along_axes.pool)
_routines(operations.Unpool, lambda call: None if call.result.size else "the result is empty")(along_axes.unpool)
_routines(operations.Reduce, _scalar_rule, _ordered_axes)(along_axes.reduce)
_routines(operations.FloatSoftmax, _takes(dtypes.FLOAT32, *dtypes.HALVES))(along_axes.over_lines)
for _problem in (
    operations.ArgExtreme,
    operations.RunningSum,
    operations.Standardize,
    operations.L2Normalize,
    operations.Softmax,
):
    _routines(_problem)(along_axes.over_lines)


@_one_routine(operations.TopK, lambda call: None if call.problem.k else "k is 0")
def _top_k(isa: InstructionSet, call: AnyCall) -> Routine:
    return TopK(isa, (math.prod(call.x.shape[:-1]), call.x.shape[-1]), call.x.dtype, call.problem.k)


@_one_routine(operations.Bilinear, _NUMBERS)
def _bilinear(isa: InstructionSet, call: AnyCall) -> Routine:
    width = call.result.shape[2]
    return resize.Bilinear(isa, call.x.shape, call.x.dtype, width, call.problem.source_rows, call.packed[1:])


@_one_routine(operations.Nearest, _whole_bytes)
def _nearest(isa: InstructionSet, call: AnyCall) -> Routine:
    return resize.Nearest(
        isa, call.x.shape, call.x.dtype, call.result.shape[2], [call.problem.source_rows], call.packed
    )
