"""Adds the operators that compute shapes and other numbers from the lengths of tensors."""

import functools
from collections.abc import Sequence

import numpy as np
import tflite

from jacl.core import dtypes
from jacl.core.spec import Spec, spec_of
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.writer.contents import FileGraph, FileOperator
from jacl.formats.tflite.writer.free_axes.formulas import Axis, IntegerFormula, integer_formula, power_formula

_ONE_INTEGER = Spec((1,), dtypes.INT32)


class RunTimeValues:
    """Extends a subgraph, operator by operator. Values at each size come as arrays, whose first size is the graph's."""

    def __init__(self, graph: FileGraph) -> None:
        self.graph = graph
        self._lengths: dict[Axis, np.ndarray] = {}
        self._computed: dict[Axis | IntegerFormula, int] = {}

    def offer(self, tensor: int, shapes: np.ndarray) -> None:
        """Let formulas use the axes of a tensor that has its value by now."""
        for axis, lengths in enumerate(shapes.T):
            if np.ptp(lengths) and not any((lengths == known).all() for known in self._lengths.values()):
                self._lengths[tensor, axis] = lengths

    def step(self, name: str, inputs: Sequence[int], spec: Spec, table: str | None = None, **options: object) -> int:
        """Add an operator, and return the tensor that it writes."""
        output = self.graph.declare(f"lengths/{name.lower()}", spec)
        self.graph.operators.append(FileOperator(name, inputs, [output], table, options))
        return output

    def constant(self, values: object, dtype: np.dtype = dtypes.INT32) -> int:
        data = np.array(values, dtype)
        return self.graph.declare("lengths/constant", spec_of("a constant", data), data)

    def vector(self, values: np.ndarray) -> int:
        """Return a vector of int32, given a row of its values at each size."""
        if not np.ptp(values, axis=0).any():
            return self.constant(values[0])
        entries = [self._integer(column) for column in values.T.astype(np.int64)]
        spec = Spec((len(entries),), dtypes.INT32)
        return self.step("CONCATENATION", entries, spec, "Concatenation", Axis=0) if entries[1:] else entries[0]

    def real(self, values: np.ndarray) -> int:
        """Return a float32 vector of one number, given its value at each size."""
        formula, spec = power_formula(values, self._lengths), Spec((1,), dtypes.FLOAT32)
        if formula is None:
            raise Unsupported("a number follows the free lengths by a rule that the writer does not know")
        count = self.step("CAST", [self._evaluated(formula.base)], spec)
        power = self.step("POW", [count, self.constant([formula.exponent], dtypes.FLOAT32)], spec)
        return self.step("MUL", [power, self.constant([formula.factor], dtypes.FLOAT32)], spec, "Mul")

    def positions(self, lengths: np.ndarray, trailing_axes: int) -> int:
        """Return the int32 values from 0 to a length, in front of some axes of length 1."""
        stop = self.step("RESHAPE", [self._integer(lengths), self.constant([])], Spec((), dtypes.INT32))
        ends = [self.constant(0), stop, self.constant(1)]
        vector = self.step("RANGE", ends, Spec((int(lengths[0]),), dtypes.INT32))
        spec = Spec((int(lengths[0]), *[1] * trailing_axes), dtypes.INT32)
        return self.step("RESHAPE", [vector, self.constant([-1, *spec.shape[1:]])], spec) if trailing_axes else vector

    def _integer(self, values: np.ndarray) -> int:
        if not np.ptp(values):
            return self.constant(values[:1])
        formula = integer_formula(values, self._lengths)
        if formula is None:
            raise Unsupported("a length follows the free ones by a rule that the writer does not know")
        return self._evaluated(formula)

    def _evaluated(self, formula: IntegerFormula) -> int:
        if formula not in self._computed:
            add, multiply = (functools.partial(self._arithmetic, name) for name in ("ADD", "MUL"))
            x = functools.reduce(add, [functools.reduce(multiply, map(self._length, term)) for term in formula.terms])
            x = x if formula.factor == 1 else multiply(x, self.constant([formula.factor]))
            x = x if formula.offset == 0 else add(x, self.constant([formula.offset]))
            if formula.divisor > 1:
                x = self.step("FLOOR_DIV", [x, self.constant([formula.divisor])], _ONE_INTEGER)
            self._computed[formula] = x
        return self._computed[formula]

    def _arithmetic(self, name: str, a: int, b: int) -> int:
        return self.step(name, [a, b], _ONE_INTEGER, name.title())

    def _length(self, axis: Axis) -> int:
        if axis not in self._computed:
            tensor, position = axis
            spec = Spec((len(self.graph.tensors[tensor].shape),), dtypes.INT32)
            shape = self.step("SHAPE", [tensor], spec, "Shape", OutType=tflite.TensorType.INT32)
            ends = [self.constant([end]) for end in (position, position + 1, 1)]
            self._computed[axis] = self.step("STRIDED_SLICE", [shape, *ends], _ONE_INTEGER, "StridedSlice")
        return self._computed[axis]
