"""How a routine applies an epilogue to registers of sums, and narrows the results to their dtype."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any, Protocol

import jax
import numpy as np

from jacl.arithmetic.parameters import Table
from jacl.arithmetic.rules import rescale
from jacl.arithmetic.rules.binary import centered
from jacl.arithmetic.rules.dynamic_range import ScaleSums
from jacl.arithmetic.rules.elementwise import LookUp
from jacl.arithmetic.rules.formula import Formula
from jacl.arithmetic.rules.output_stage import Clamped, OutputStage, Stored
from jacl.arithmetic.rules.requantize import RescaledRequantization
from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.kernels.cpu.function import Function
from jacl.kernels.cpu.instruction_sets.base import InstructionSet
from jacl.kernels.cpu.lanes import narrow
from jacl.kernels.cpu.vectors import Index, Pointer, Vector, by_register
from jacl.kernels.epilogue import apply_in_kernel, operand_dtypes
from jacl.kernels.layouts import is_known

# The bytes that `RangeOfSamples` writes for each sample: the factor that quantizes it, its scale and its zero point.
SAMPLE_BYTES = 12


@pytree
class _RoundingDown:
    """A `SplitMultiplier`, inside `InstructionSet.rounding_down`. A requantization first subtracts a `zero_point`."""

    parts: rescale.SplitMultiplier
    zero_point: Any

    def __call__(self, sums: Any) -> Vector:
        sums = centered(sums, self.zero_point)
        parts, floats = self.parts, sums.astype(np.float32)
        offset = (
            parts.offset if parts.negative_offset is None else (sums < 0).select(parts.negative_offset, parts.offset)
        )
        return by_register(sums.function.isa.round_by_mode)(
            floats.multiply_add(parts.high, floats.multiply_add(parts.low, offset))
        )


# Their results are so far from the ends of int32 that a zero point can be added after saturating to int16.
_NEVER_WRAP = (
    _RoundingDown,
    rescale.BoundedDoubleRounding,
    rescale.Float32Rounding,
    rescale.Float64Rounding,
    rescale.SingleRounding,
)


class Correction(Protocol):
    """A pytree of per-channel parameters that changes the sums by a record for each pixel, which is a later input."""

    @property
    def record_bytes(self) -> int: ...

    @property
    def is_shared(self) -> bool:
        """Whether one record serves all pixels."""

    def __call__(self, sums: Vector, record: Pointer, group: Index, weight_sums: Vector | None) -> Vector: ...


@pytree
class OffsetContribution:
    """Adds `offset * the sum of the window's values`, for weights that have a zero point. `WindowSums` has those."""

    offset: Any
    record_bytes: int = static()
    is_shared = False

    def __call__(self, sums: Vector, record: Pointer, group: Index, weight_sums: Vector | None) -> Vector:
        return sums + self.offset * (record + 4 * group).load(np.int32)


@pytree
class Dequantization:
    """Scales a dynamic-range layer's sums by their sample's record. A dense routine has the weights' sums itself."""

    rule: ScaleSums
    weight_sums: Any
    is_shared: bool = static()
    record_bytes = SAMPLE_BYTES

    def __call__(self, sums: Vector, record: Pointer, group: Index, weight_sums: Vector | None) -> Any:
        scale, zero_point = (record + 4).load(np.float32), (record + 8).load(np.int32)
        return self.rule(sums, self.weight_sums if weight_sums is None else weight_sums, scale, zero_point)


class Epilogue:
    """Rules, cut into what happens in 32-bit lanes and what can wait until bytes are packed, four times as densely.

    Attributes:
        dtype: The dtype of the result. Without rules it is int32.
        cost: About how many instructions one register of sums takes.
        parameters: The pytree that `finish` receives in registers: scalars, and vectors along the channels.
        late: The pytree that `join` receives in memory: the zero point, the two bounds and a table.
        operand_dtypes: Those of the arrays that the rules read besides the sums.
    """

    def __init__(self, isa: InstructionSet, rules: Sequence[Stored], correction: Correction | None = None) -> None:
        self.isa, self.correction, self.operand_dtypes = isa, correction, operand_dtypes(rules)
        self.dtype = rules[-1].dtype if rules else dtypes.INT32
        own, table = [rule.without_idle_bounds() for rule in rules], None
        if len(own) > 1 and isinstance(own[-1], LookUp) and {own[-2].dtype, self.dtype} <= set(dtypes.BYTES):
            table = own.pop().table  # type: ignore[attr-defined]
        self._packed_dtype = own[-1].dtype if own else self.dtype
        self._rounds_down = self._split_multiplier(own)
        bounds = jax.tree.leaves((own[-1].low, own[-1].high)) if self._packed_dtype in dtypes.BYTES else None
        self._clamps_late = bounds is not None and all(bound.size == 1 for bound in bounds)
        self.late = *self._put_off(own), table
        self.parameters = correction, tuple(own)
        self.cost = 1 + (correction is not None) * 5 + sum(map(_cost, own))

    def _split_multiplier(self, rules: list[Stored]) -> bool:
        """Replace the first rule's rounding by the cheaper one in floats, unless another float step is in its way."""
        stage, zero_point = rules[0] if rules else None, None
        if isinstance(stage, Clamped) and isinstance(inner := stage.rule, RescaledRequantization):
            stage, zero_point = dataclasses.replace(inner.stage, low=stage.low, high=stage.high), inner.zero_point
        if not isinstance(stage, OutputStage) or not isinstance(stage.rescale, rescale.BoundedDoubleRounding):
            return False
        parts, later = stage.rescale.in_floats, jax.tree.leaves(rescale.without_alternatives(rules[1:]))
        if parts is None or not self.isa.requantizes_in_floats or any(leaf.dtype.kind == "f" for leaf in later):
            return False
        if any(rule.is_float or _has_float64(rule) for rule in rules):
            return False
        rules[0] = dataclasses.replace(stage, rescale=_RoundingDown(parts, zero_point))
        return True

    def _put_off(self, rules: list[Stored]) -> tuple[Any, Any, Any]:
        """Return the last rule's zero point and bounds, if they can wait. The rule then loses the zero point."""
        self._adds_late = self._flips = False
        if not self._clamps_late:
            return None, None, None
        last, least = rules[-1], dtypes.limits(self._packed_dtype)[0]
        if not isinstance(last, OutputStage) or not isinstance(last.rescale, _NEVER_WRAP) or last.zero_point.size > 1:
            return None, last.low, last.high
        zero_point, self._adds_late = int(last.zero_point.item()) if is_known(last.zero_point) else None, True
        self._flips = least < 0 and zero_point == least  # Saturating to uint8 then leaves only the top bit to flip.
        return None if self._flips or zero_point == 0 else last.zero_point, last.low, last.high

    def environment(self, function: Function) -> contextlib.AbstractContextManager[None]:
        """Return the block in which a routine must run."""
        return self.isa.rounding_down(function) if self._rounds_down else contextlib.nullcontext()

    def finish(self, parameters: Any, values: Sequence[Vector], operands: Sequence[Vector] = ()) -> Any:
        """Turn a register of sums, or the arguments of the first rule, into a register of results."""
        rules = list(parameters[1])
        if not rules:
            return values[0]
        if self._adds_late:
            rules[-1] = _Rescaled(rules[-1].rescale)
        results = apply_in_kernel(rules, values, operands)
        return results if self._clamps_late else results.clip(rules[-1].low, rules[-1].high)

    def join(self, late: Any, results: Sequence[Vector], order: np.ndarray | None = None) -> Vector:
        """Turn up to four registers of results into one vector of `dtype`. `order` is that of `narrow`."""
        dtype, table = self._packed_dtype, late[3]
        zero_point, low, high = (scalar and scalar.pointer.load(np.int32) for scalar in late[:3])
        values = narrow(self.isa, results, dtypes.UINT8 if self._flips else dtype, zero_point, order).astype(dtype)
        values = values ^ 0x80 if self._flips else values
        values = values.clip(*(None if bound is None else bound.astype(dtype) for bound in (low, high)))
        return values if table is None else look_up_bytes(self.isa, table, values)


@dataclasses.dataclass(frozen=True)
class _Rescaled:
    """An output stage whose zero point is added later."""

    unclamped: rescale.Rescale


def _cost(rule: Stored) -> int:
    return rule.cost if isinstance(rule, Formula) else 2 + len(jax.tree.leaves(rule))


def _has_float64(rule: Stored) -> bool:
    nodes = jax.tree.leaves(rule, is_leaf=lambda node: isinstance(node, rescale.Float64Rounding))
    return any(isinstance(node, rescale.Float64Rounding) for node in nodes)


def look_up_bytes(isa: InstructionSet, table: Table, stored: Vector) -> Vector:
    """Replace up to a register of bytes by their entries in a table of bytes."""
    indices = stored.astype(np.uint8).part(0, isa.vector_bytes)
    entries = isa.look_up(table.entries.pointer, indices ^ 0x80 if table.first else indices)
    return entries.part(0, stored.size).astype(table.entries.dtype)
