"""Arithmetic, activations, logic, conversions and reductions."""

import numpy as np
import tflite

from jacl.arithmetic.rules.tables import natural_output
from jacl.arithmetic.steps.functions import Function
from jacl.core import dtypes, types
from jacl.core.spec import Spec, axes_of
from jacl.formats.tflite.runtimes import runtime_of
from jacl.formats.tflite.writer.emission import Emission, emits, refuse_if
from jacl.graph.rewrites.decompose import function_of

_WITH_ACTIVATION = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"}
_OTHER_ARITHMETIC = {"floor_divide": "FLOOR_DIV", "power": "POW"}
_UNARY = ("abs", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "floor", "ceil", "round", "square", "hard_swish")
_REDUCTIONS = {"mean": "MEAN", "reduce_sum": "SUM"}
_OF_PLAIN_PAIRS = {
    "atan2": "ATAN2",
    "bitwise_xor": "BITWISE_XOR",
    "bitwise_and": "STABLEHLO_AND",
    "shift_left": "STABLEHLO_SHIFT_LEFT",
    "shift_right": "RIGHT_SHIFT",
}
_OF_COMPLEX = {"real_part": "REAL", "imaginary_part": "IMAG", "complex_abs": "COMPLEX_ABS"}
_OF_BOOLS = {"reduce_max": "REDUCE_ANY", "reduce_min": "REDUCE_ALL"}


@emits(*_WITH_ACTIVATION, *_OTHER_ARITHMETIC, "squared_difference", "prelu", "minimum", "maximum")
def _arithmetic(node: Emission) -> None:
    function = function_of(node.node)
    node.require_real_or_wide()
    refuse_if(getattr(node.config, "scale", 1) != 1, "a scale on an integer product")
    refuse_if(node.y.dtype != node.x.dtype, "a wider result")
    if function in ("minimum", "maximum"):
        node.require_one_quantization()
    elif function != "divide":  # DIV saturates.
        saturates = types.type_of(node.x) in types.INTEGERS and node.config.overflow == "saturate"
        refuse_if(saturates, 'saturating int32 arithmetic: set overflow="wrap"')
    if table := _WITH_ACTIVATION.get(function):
        general = {"PotScaleInt16": False} if function in ("add", "subtract") else {}
        a, b = node.inputs()
        if function == "multiply" and a == b and node.x.quantization:  # XNNPACK would round a square in another way.
            b = node.reshaped(b, node.x)
        node.emit(table.upper(), [a, b], table, **node.activation, **general)
    else:
        node.emit(_OTHER_ARITHMETIC.get(function, function.upper()), node.inputs())


@emits(*_UNARY, "relu", "relu_n1_to_1", "equal", "not_equal", "greater", "greater_equal", "less", "less_equal")
@emits("logical_and", "logical_or", "logical_not", "sign", "floor_mod")
def _without_options(node: Emission) -> None:
    node.require_real_or_wide()
    node.emit(function_of(node.node).upper(), node.inputs())


@emits("relu6")
def _relu6(node: Emission) -> None:
    if runtime_of(node.scope.file.profile).oddities.signed_relu6_keeps_quantization:
        node.require_one_quantization()
    node.emit("RELU6", node.inputs())


@emits("clamp")
def _clamp(node: Emission) -> None:
    refuse_if(node.config.bounds != (0, 1), "a quantized clamp to these bounds")
    node.emit("RELU_0_TO_1", node.inputs())


@emits("logistic", "tanh", "elu")
def _saturating(node: Emission) -> None:
    kind = node.config.kind
    refuse_if({node.config.alpha, node.config.beta} - {None, 1}, "alpha or beta on quantized values")
    fixed = natural_output(Function(kind), node.y.dtype) if node.y.quantization else None
    refuse_if(fixed and node.y.quantization != fixed, f"any output but {fixed}")
    node.emit(kind.upper(), node.inputs())


@emits("leaky_relu")
def _leaky_relu(node: Emission) -> None:
    node.emit("LEAKY_RELU", node.inputs(), "LeakyRelu", Alpha=0.01 if node.config.alpha is None else node.config.alpha)


@emits("gelu", "gelu_tanh")
def _gelu(node: Emission) -> None:
    node.emit("GELU", node.inputs(), "Gelu", Approximate=node.config.kind == "gelu_tanh")


@emits("negative")
def _negative(node: Emission) -> None:
    refuse_if(node.x.quantization is not None, "the negative of quantized values")
    node.emit("NEG", node.inputs())


@emits(*_OF_PLAIN_PAIRS)
def _plain_pair(node: Emission) -> None:
    name, (a, b) = _OF_PLAIN_PAIRS[function_of(node.node)], (value.spec for value in node.node.operands)
    refuse_if(name.startswith(("STABLEHLO", "ATAN2")) and a.shape != b.shape, "a broadcast here")
    node.emit(name, node.inputs())


@emits(*_OF_COMPLEX, "bitcast")
def _reinterpret(node: Emission) -> None:
    node.emit(_OF_COMPLEX.get(function_of(node.node), "BITCAST"), node.inputs())


@emits("select")
def _select(node: Emission) -> None:
    node.require_one_quantization(first_operand=1)
    refuse_if(node.x.dtype != np.bool_, f"a condition of {node.x.dtype}")
    node.limit_rank(5)
    node.emit("SELECT_V2", node.inputs())


@emits("cast")
def _cast(node: Emission) -> None:
    x, y = node.x.dtype, node.y.dtype
    saturates = x.kind in "iu" and y.kind in "iu" and not np.can_cast(x, y) and node.config.overflow == "saturate"
    refuse_if(saturates or node.config.shift, "a cast that saturates or shifts")
    node.emit("CAST", node.inputs())


def _target(node: Emission) -> Spec:
    target = Spec(node.x.shape, np.dtype(node.node.keywords["dtype"]), node.node.keywords["quantization"])  # type: ignore
    refuse_if(target.dtype not in dtypes.QUANTIZED, f"quantized {target.dtype} values")
    refuse_if(target.quantization and target.quantization.axis is not None, "activations with a scale for each channel")
    return target


@emits("quantize", "requantize")
def _quantize(node: Emission) -> None:
    refuse_if((node.x.dtype, _target(node).dtype) == (dtypes.INT16, dtypes.UINT8), "a change from int16 to uint8")
    node.emit("QUANTIZE", node.inputs())


@emits("fake_quantize")
def _fake_quantize(node: Emission) -> None:
    quantized = node.step("QUANTIZE", node.inputs(), _target(node))
    node.emit("DEQUANTIZE", [quantized])


@emits("dequantize")
def _dequantize(node: Emission) -> None:
    if node.x.dtype == dtypes.FLOAT32:
        node.emit("RESHAPE", [node.input(), node.constant("shape", node.y.shape)])
    else:
        node.emit("DEQUANTIZE", node.inputs())


@emits(*_REDUCTIONS, "reduce_prod", "reduce_max", "reduce_min")
def _reduce(node: Emission) -> None:
    function, axes = function_of(node.node), axes_of("axis", node.config.axis, node.x)
    name = _OF_BOOLS[function] if node.x.dtype == np.bool_ else _REDUCTIONS.get(function, function.upper())
    node.emit(name, [node.input(), node.constant("axes", axes)], "Reducer", KeepDims=node.config.keepdims)


@emits("argmax", "argmin")
def _find(node: Emission) -> None:
    refuse_if(node.config.keepdims or node.y.dtype.kind != "i", "keepdims or unsigned indices here")
    end, kind = function_of(node.node).removeprefix("arg"), getattr(tflite.TensorType, node.y.dtype.name.upper())
    inputs = [node.input(), node.constant("axis", node.config.axis % node.x.ndim)]
    node.emit(f"ARG_{end.upper()}", inputs, f"Arg{end.title()}", OutputType=kind)


@emits("cumsum")
def _cumsum(node: Emission) -> None:
    inputs = [node.input(), node.constant("axis", node.config.axis % node.x.ndim)]
    node.emit("CUMSUM", inputs, "Cumsum", Exclusive=node.config.exclusive, Reverse=node.config.reverse)


@emits("top_k")
def _top_k(node: Emission) -> None:
    node.emit("TOPK_V2", [node.input(), node.constant("k", node.config.k)])


@emits("softmax", "wide_softmax")
def _softmax(node: Emission) -> None:
    node.emit("SOFTMAX", node.inputs(), "Softmax", Beta=node.config.beta)


@emits("log_softmax")
def _log_softmax(node: Emission) -> None:
    refuse_if(node.config.beta != 1, "beta here")
    node.emit("LOG_SOFTMAX", node.inputs())


@emits("l2_normalize")
def _l2_normalize(node: Emission) -> None:
    refuse_if(node.x.quantization is None and node.config.epsilon != 1e-12, "any epsilon but 1e-12")
    node.limit_rank(4)
    node.emit("L2_NORMALIZATION", node.inputs(), "L2Norm")


@emits("local_response_norm")
def _local_response_norm(node: Emission) -> None:
    config, oddities = node.config, runtime_of(node.scope.file.profile).oddities
    refuse_if((config.kind, config.layout, node.x.ndim) != ("cross_map", "NHWC", 4), "these neighbours")
    refuse_if(oddities.local_response_omits_last_channel, "an odd number of neighbours for this runtime")
    alpha = config.alpha / config.size if config.scaled else config.alpha
    fields = {"Radius": config.size // 2, "Bias": config.kappa, "Alpha": alpha, "Beta": config.beta}
    node.emit("LOCAL_RESPONSE_NORMALIZATION", node.inputs(), "LocalResponseNormalization", **fields)
