"""Arithmetic on a graph's values in Python's own notation."""

import dataclasses
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from jacl.core.operator import Operator
from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.editor import Editor
from jacl.graph.rewrites.standard_forms import clamp
from jacl.ops.elementwise import binary, logic, unary

Operand: TypeAlias = "Expression | float | np.ndarray"


@dataclasses.dataclass(frozen=True, eq=False)
class Expression:
    """A value, and the editor to which operations on it add their nodes. Numbers become constants of its dtype."""

    editor: Editor
    value: Value

    @classmethod
    def operands_of(cls, editor: Editor, node: Node) -> list["Expression"]:
        return [cls(editor, value) for value in node.operands]

    def like(self, other: Operand) -> "Expression":
        """Return an expression as it is, and numbers as a constant."""
        return other if isinstance(other, Expression) else Expression(self.editor, self.editor.like(self.value, other))

    def apply(self, operator: Operator, *others: Operand, **fields: object) -> "Expression":
        """Call an operator, with this value as its first operand."""
        values = [self.like(other).value for other in others]
        return Expression(self.editor, self.editor.apply(operator, self.value, *values, **fields))

    def activate(self, kind: str) -> "Expression":
        return self.apply(unary.activation, kind=kind)

    def affine(self, factor: float = 1, term: float = 0) -> "Expression":
        """Return `self * factor + term`, without the steps that change nothing."""
        product = self if factor == 1 else self * factor
        return product if term == 0 else product + term

    def polynomial(self, coefficients: Sequence[float]) -> "Expression":
        """Evaluate by Horner's rule. The constant term comes first."""
        result = self * coefficients[-1] + coefficients[-2]
        for coefficient in reversed(coefficients[:-2]):
            result = result * self + coefficient
        return result

    def clamp(self, low: float, high: float) -> "Expression":
        return Expression(self.editor, clamp(self.editor, self.value, low, high))

    def where(self, condition: "Expression", other: Operand) -> "Expression":
        """Return this value where a condition holds, and `other` elsewhere."""
        return condition.apply(logic.select, self, self.like(other))

    def __add__(self, other: Operand) -> "Expression":
        return self.apply(binary.add, other)

    def __sub__(self, other: Operand) -> "Expression":
        return self.apply(binary.subtract, other)

    def __mul__(self, other: Operand) -> "Expression":
        return self.apply(binary.multiply, other)

    def __truediv__(self, other: Operand) -> "Expression":
        return self.apply(binary.divide, other)

    def __lt__(self, other: Operand) -> "Expression":
        return self.apply(logic.less, other)

    def __abs__(self) -> "Expression":
        return self.apply(unary.abs)
