"""TFLite's rules for quantizing each operator: where the scale of its result comes from."""

import enum
from collections.abc import Container

import numpy as np

from jacl.core import dtypes
from jacl.formats.tflite.runtimes.missing_functions import missing_functions
from jacl.graph.ir import Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import options
from jacl.profiles import ProfileName


class Rule(enum.Enum):
    """How a node is quantized."""

    LAYER = "It has int8 weights and an integer bias, and its result has a calibrated scale."
    RESCALES = "Its result has a calibrated scale."
    FIXED = "Its kernel fixes the scale of its result."
    SHARES = "Its operands and its results have one scale."
    READS = "It takes any scale, and its result is no real number."
    FLOAT = "It stays as it is."


_FUNCTIONS = {
    Rule.LAYER: "conv2d depthwise_conv2d conv_transpose2d fully_connected",
    Rule.RESCALES: "add subtract multiply squared_difference prelu matmul mean reduce_sum "
    "leaky_relu hard_swish gelu gelu_tanh elu abs exp log rsqrt",
    Rule.FIXED: "softmax log_softmax logistic tanh l2_normalize",
    Rule.SHARES: "identity reshape transpose reverse tile pad strided_slice split unstack gather gather_nd "
    "concatenate stack select minimum maximum relu relu6 reduce_max reduce_min pool2d resize top_k "
    "space_to_depth depth_to_space space_to_batch batch_to_space",
    Rule.READS: "argmax argmin",
}
_RULES = {function: rule for rule, functions in _FUNCTIONS.items() for function in functions.split()}


def replaced_functions(profile: ProfileName, dtype: np.dtype) -> set[str]:
    """Return the functions to spell out in others, because they have no integer kernel or only a poor one."""
    # LiteRT fills this int16 table in float32, and a rare entry comes out a step from jacl's. The logistic's is fixed.
    inexact = {"gelu_tanh"} if dtype == dtypes.INT16 else set()
    return {"negative", "square", "divide", "matmul", "relu_n1_to_1", *inexact, *missing_functions(profile, dtype)}


def is_float(value: Value) -> bool:
    return value.spec.dtype == dtypes.FLOAT32


def rule_for(node: Node, constants: Container[int], profile: ProfileName, dtype: np.dtype) -> Rule:
    """Return the rule for a node in the standard form. It is `FLOAT` if the runtime has no integer kernel for it."""
    function = function_of(node)
    rule = _RULES.get(function, Rule.FLOAT)
    if function in missing_functions(profile, dtype) or node.regions or not any(map(is_float, node.operands)):
        return Rule.FLOAT
    if rule is Rule.LAYER and not all(value.id in constants for value in node.operands[1:]):
        return Rule.FLOAT
    if function in ("pool2d", "resize") and options(node).kind in ("l2", "area"):
        return Rule.FLOAT
    return rule
