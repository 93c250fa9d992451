"""TFLite's rules for quantizing each operator, and the precisions in which a runtime has a kernel for it."""

import dataclasses
import enum
from collections.abc import Container

import numpy as np

from jacl.core import dtypes
from jacl.formats.tflite.runtimes import runs_tflite, runtime_of
from jacl.formats.tflite.runtimes.missing_functions import missing_functions
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import options
from jacl.profiles import ProfileName


class Precision(enum.StrEnum):
    """How a node computes. A dynamic-range node has integer weights, but reads and writes floats."""

    INT8 = "int8"
    INT16 = "int16"
    DYNAMIC = "dynamic"
    FLOAT = "float32"

    @property
    def is_static(self) -> bool:
        """Whether operands and results are integers with calibrated scales."""
        return self in (Precision.INT8, Precision.INT16)

    @property
    def dtype(self) -> np.dtype:
        """The dtype of the results."""
        return np.dtype(self.value) if self.is_static else dtypes.FLOAT32


class Rule(enum.Enum):
    """How a node is quantized in a static precision."""

    LAYER = "It has integer weights and an integer bias, and its result has a calibrated scale."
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
_WITH_INT4_WEIGHTS = {
    Precision.INT8: ("conv2d", "depthwise_conv2d", "fully_connected"),
    Precision.INT16: ("conv2d", "fully_connected"),
    Precision.DYNAMIC: ("conv2d", "fully_connected", "gather"),
}
_MICRO_WITH_INT4_WEIGHTS = {Precision.INT8: _WITH_INT4_WEIGHTS[Precision.INT8]}


def replaced_functions(profile: ProfileName, dtype: np.dtype) -> set[str]:
    """Return the functions to spell out in others, because they have no integer kernel or only a poor one."""
    # LiteRT fills this int16 table in float32, and a rare entry comes out a step from jacl's. The logistic's is fixed.
    inexact = {"gelu_tanh"} if dtype == dtypes.INT16 else set()
    return {"negative", "square", "divide", "matmul", "relu_n1_to_1", *inexact, *missing_functions(profile, dtype)}


def is_float(value: Value) -> bool:
    return value.spec.dtype == dtypes.FLOAT32


def rule_for(node: Node, constants: Container[int]) -> Rule:
    """Return the rule for a node in the standard form. It is `FLOAT` if no runtime has an integer kernel for it."""
    function = function_of(node)
    rule = _RULES.get(function, Rule.FLOAT)
    if node.regions or not any(map(is_float, node.operands)):
        return Rule.FLOAT
    if rule is Rule.LAYER and not all(value.id in constants for value in node.operands[1:]):
        return Rule.FLOAT
    if function in ("pool2d", "resize") and options(node).kind in ("l2", "area"):
        return Rule.FLOAT
    return rule


def is_lookup(node: Node, constants: Container[int]) -> bool:
    """Return whether a node takes rows from a constant table of floats, as an embedding does."""
    if function_of(node) != "gather" or node.operands[0].id not in constants or not is_float(node.operands[0]):
        return False
    return node.operands[0].spec.ndim == 2 and options(node).axis % 2 == 0 and options(node).batch_dims == 0


def weights_of(node: Node) -> Value:
    """Return a layer's weights, or a lookup's table."""
    return node.operands[0 if function_of(node) == "gather" else 1]


def has_dynamic_range_layers(profile: ProfileName) -> bool:
    return not runtime_of(profile).is_for_microcontrollers


def has_kernel(node: Node, constants: Container[int], profile: ProfileName, precision: Precision) -> bool:
    """Return whether a profile's runtime can compute a node in a precision."""
    rule = rule_for(node, constants)
    if precision is Precision.DYNAMIC:
        return is_lookup(node, constants) or (rule is Rule.LAYER and has_dynamic_range_layers(profile))
    if precision is Precision.INT16 and _lacks_int16_variant(node, constants, profile):
        return False
    is_missing = rule is Rule.FLOAT or function_of(node) in missing_functions(profile, precision.dtype)
    return precision is Precision.FLOAT or not is_missing


def _lacks_int16_variant(node: Node, constants: Container[int], profile: ProfileName) -> bool:
    function = function_of(node)
    if function == "prelu":
        return node.operands[1].id not in constants  # Its slopes must be int8.
    is_bilinear = function == "resize" and options(node).kind == "bilinear"
    is_special = is_bilinear or (function == "pad" and options(node).mode != "constant")
    in_micro = is_special or function in ("space_to_batch", "batch_to_space")
    is_micro = runtime_of(profile).is_for_microcontrollers
    return function in ("space_to_depth", "depth_to_space") or (in_micro and is_micro)


def takes_int4_weights(node: Node, profile: ProfileName, precision: Precision) -> bool:
    """Return whether a runtime's kernel for a layer reads 4-bit weights. A matrix's rows must fill whole bytes."""
    table = _MICRO_WITH_INT4_WEIGHTS if runtime_of(profile).is_for_microcontrollers else _WITH_INT4_WEIGHTS
    has_whole_bytes = "conv" in function_of(node) or weights_of(node).spec.shape[-1] % 2 == 0
    return function_of(node) in table.get(precision, ()) and has_whole_bytes


def has_one_weight_scale(node: Node, profile: ProfileName, dtype: np.dtype) -> bool:
    """Return whether a layer's kernel takes no scale for each output."""
    is_int4_matrix = function_of(node) == "fully_connected" and dtype == dtypes.INT4
    return is_int4_matrix and runtime_of(profile).is_for_microcontrollers


def with_declined_layers(graph: Graph, profile: ProfileName) -> Graph:
    """XNNPACK leaves convolutions with 4-bit weights to LiteRT's own kernels, so those must round as they do."""
    fallback = runtime_of(profile).fallback if runs_tflite(profile) else None

    def rounded_alike(node: Node) -> Node:
        if fallback is None or "conv" not in function_of(node) or node.operands[1].spec.dtype != dtypes.INT4:
            return node
        return dataclasses.replace(node, config=dataclasses.replace(options(node), profile=fallback.profile))

    return dataclasses.replace(graph, nodes=tuple(map(rounded_alike, graph.nodes)))
