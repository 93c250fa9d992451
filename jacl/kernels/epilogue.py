"""An epilogue: the list of rules that follow a layer's sums, which a kernel applies while those are in registers.

The first is the layer's own, such as its output stage. A model's fusion pass appends the elementwise layers after it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial

from jacl.arithmetic.array_values import evaluate
from jacl.arithmetic.parameters import Parameter, Wide
from jacl.arithmetic.rules.elementwise import Plain
from jacl.arithmetic.rules.output_stage import Clamped, Stored, StoredAsInner
from jacl.arithmetic.values import Value
from jacl.core import dtypes
from jacl.core.pytree import pytree, static
from jacl.core.spec import Spec
from jacl.kernels.call import AnyCall
from jacl.kernels.parameters import Parameters
from jacl.kernels.problems import Contraction


@pytree
class WithOperand(StoredAsInner):
    """A rule of two values. The second is an array of the result's shape and of `operand_dtype`, or a `constant`.

    A GPU also takes an array with one value for each sample. With `swapped`, that operand is the rule's first argument.
    """

    rule: Stored
    operand_dtype: np.dtype = static()
    swapped: bool = static(default=False)
    constant: Parameter | None = None

    def unclamped(self, *values: Value) -> Value:
        pair = values if self.constant is None else (*values, self.constant)
        return self.rule.unclamped(*(reversed(pair) if self.swapped else pair))


def reads_array(rule: Stored) -> bool:
    """Tell whether a rule of an epilogue takes one of the call's later inputs."""
    return isinstance(rule, WithOperand) and rule.constant is None


def operand_dtypes(epilogue: Iterable[Any]) -> list[np.dtype]:
    """Return the dtype of each of the later inputs that an epilogue takes."""
    return [rule.operand_dtype for rule in epilogue if reads_array(rule)]


def full_epilogue(problem: Contraction, parameters: Parameters, adds_bias: bool = True) -> tuple[Stored, ...]:
    """Return all the rules after the sums. For a float result they start with the bias and the activation."""
    if not dtypes.is_float(problem.x.dtype):
        return parameters.epilogue
    bias = parameters.bias if adds_bias else None
    first: Stored = Clamped.to(
        Spec((), problem.float_dtype), Plain("identity" if bias is None else "add"), problem.activation
    )
    return (first if bias is None else WithOperand(first, bias.dtype, constant=bias), *parameters.epilogue)


def with_wide_bias(call: AnyCall) -> AnyCall:
    """Return the call whose epilogue first widens the sums to int64, and adds the bias."""
    packed, bias = call.packed, call.packed.bias
    bias = Wide(bias, dtypes.INT64) if bias is not None and len(bias.shape) == 2 else bias
    rules = Clamped(Partial(_add_in_int64, bias), dtypes.INT64), *packed.epilogue
    return call.replace(packed=packed.replace(bias=None, folded_bias=None, x_zero_point=None, epilogue=rules))


def _add_in_int64(bias: Any, sums: Value) -> Value:
    return sums.astype(np.int64) if bias is None else sums.astype(np.int64) + bias.astype(np.int64)


def apply_in_kernel(epilogue: Sequence[Stored], values: Sequence[Value], operands: Sequence[Value]) -> Any:
    """Apply rules whose parameters are loaded. The first takes the `values`, and the last one's clamp is left out."""
    remaining = iter(operands)
    for position, rule in enumerate(epilogue, 1):
        arguments = (*values, next(remaining)) if reads_array(rule) else values
        values = [rule.unclamped(*arguments) if position == len(epilogue) else rule(*arguments)]
    return values[0]


def apply_to_arrays(epilogue: Sequence[Stored], sums: jax.Array, operands: Sequence[jax.Array] = ()) -> jax.Array:
    """Apply rules in plain XLA."""
    remaining, values = iter(operands), sums
    for rule in epilogue:
        values = evaluate(rule, values, next(remaining)) if reads_array(rule) else evaluate(rule, values)
    return values
