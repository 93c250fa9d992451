"""A dynamic-range layer as an 8-bit one, whose epilogue scales the sums."""

import dataclasses

import jax
from jax.tree_util import Partial

from jacl.arithmetic.rules.dynamic_range import ScaleSums, less_zero_sums, symmetric
from jacl.arithmetic.rules.output_stage import Clamped, Stored
from jacl.core import dtypes
from jacl.kernels.call import AnyCall
from jacl.kernels.epilogue import WithOperand, full_epilogue
from jacl.kernels.formats import Integers
from jacl.kernels.gpu.operands import subtracts_zero_point
from jacl.kernels.gpu.quantizer import Quantized, quantize
from jacl.kernels.parameters import Parameters


def on_quantized_values(call: AnyCall) -> AnyCall:
    """Return the 8-bit call that gives a layer's result. An input that is only a spec stays so."""
    quantizer, packed, has_values = call.problem.x.quantizer, call.packed, isinstance(call.x, jax.Array)
    x = quantize(quantizer, call.x) if has_values else Quantized.specs(quantizer, call.x)
    problem = dataclasses.replace(call.problem, x=Integers(dtypes.INT8), activation=None)
    scale = _by_sample(Clamped(Partial(ScaleSums.scaled, ScaleSums(packed.scales)), dtypes.FLOAT32))
    rules = scale, *full_epilogue(call.problem, packed)
    zero_points = None if quantizer.method is symmetric else x.zero_points
    parameters = Parameters(packed.weights, epilogue=rules, x_zero_point=zero_points, sums=packed.sums)
    narrow = call.replace(problem=problem, inputs=(x.values, x.scales, *call.inputs[1:]), packed=parameters)
    if zero_points is None or not has_values or subtracts_zero_point(narrow):
        return narrow
    portable = packed.portable(call.problem)
    centre = _by_sample(Clamped(Partial(less_zero_sums, portable.sums), dtypes.INT32))
    parameters = parameters.replace(weights=portable.weights, sums=portable.sums, epilogue=(centre, *rules))
    return narrow.replace(inputs=(x.values, zero_points, *narrow.inputs[1:]), packed=parameters)


def _by_sample(rule: Stored) -> Stored:
    return WithOperand(rule, rule.dtype)
