"""Convolutions, matrix products, pools, resizes and detection."""

import numpy as np
import tflite

from jacl.core import dtypes
from jacl.core.quantization import Quantization
from jacl.core.spec import Spec
from jacl.core.window import Window
from jacl.formats.tflite.translation import Unsupported
from jacl.formats.tflite.writer.emission import Emission, emits, refuse_if
from jacl.formats.tflite.writer.fusions import fits_int4
from jacl.graph.rewrites.decompose import window_of_pool
from jacl.graph.source import Blocks
from jacl.ops.linear.convolution import depthwise_conv2d

_SAME, _VALID = tflite.Padding.SAME, tflite.Padding.VALID


def _check_weights(node: Emission) -> Spec:
    x, w = node.x, node.node.operands[1].spec
    refuse_if(x.quantization is not None and node.y.quantization is None, "accumulators as a result: set output")
    if w.quantization is not None:
        is_unsigned = x.dtype == dtypes.UINT8
        refuse_if((w.dtype == dtypes.UINT8) != is_unsigned, f"{w.dtype} weights for {x.dtype} values")
        refuse_if(is_unsigned and w.quantization.axis is not None, "uint8 weights with a scale for each channel")
    return w


def _weights_and_bias(node: Emission, shape: tuple[int, ...] | None = None) -> tuple[list[int], dict[str, int]]:
    """Return the tensors of a layer's weights and bias, and the options that all layers have."""
    w, fields = _check_weights(node), node.activation
    has_zero_point = w.dtype != dtypes.UINT8 and w.quantization is not None and np.any(w.quantization.zero_point)
    refuse_if(has_zero_point, "signed weights with a zero point")
    weights = node.input(1, "weights") if shape is None else _reshaped_weights(node, w, shape)
    spec, has_bias = Spec((), node.x.dtype), len(node.node.operands) > 2
    if node.x.quantization is not None and w.quantization is not None:
        # The type of a 16x8 layer's bias is that of its sums.
        is_wide = node.x.dtype == dtypes.INT16 and getattr(node.config, "accumulator", None) != dtypes.INT32
        scale = np.maximum(np.float64(node.x.quantization.scale) * w.quantization.scale, np.finfo(np.float32).tiny)
        if node.x.dtype == dtypes.INT16 and not is_wide and node.node.operator is not depthwise_conv2d:
            fields["QuantizedBiasType"] = tflite.TensorType.INT32
        spec = Spec(
            (), dtypes.INT64 if is_wide else dtypes.INT32, Quantization(scale, 0, 0 if np.ndim(scale) else None)
        )
    values = node.known(2) if has_bias else np.zeros(node.y.shape[-1])
    if values is None:
        refuse_if(spec.quantization is not None, "an integer bias that is no constant")
        return [weights, node.input(2)], fields
    return [weights, node.constant("bias", values, spec)], fields


def _reshaped_weights(node: Emission, w: Spec, shape: tuple[int, ...]) -> int:
    values = node.known(1)
    if values is not None:
        return node.constant("weights", values.reshape(shape), w)
    return node.reshaped(node.input(1), w._replace(shape=shape))


def _window_options(window: Window, padding: int) -> dict[str, int]:
    return {"Padding": padding, "StrideH": window.stride[-2], "StrideW": window.stride[-1]}


def _is_same(node: Emission, window: Window) -> bool:
    same = Window.over(node.x.shape[1:-1], window.size, window.stride, "same", window.dilation)
    return (same.padding, same.output) == (window.padding, window.output)


def _padded(node: Emission, window: Window, value: float | None = None) -> tuple[int, int]:
    """Return the tensor that a window slides over, and its padding. Any but "same" is an operator of its own."""
    file = node.scope.file
    if _is_same(node, window) and node.name not in file.explicitly_padded:
        return node.input(), _SAME if window.is_padded or file.has_free_axes else _VALID
    if file.has_free_axes:
        file.explicitly_padded.add(node.name)
    if not window.is_padded:
        return node.input(), _VALID
    widths = np.array([(0, 0), *window.padding, (0, 0)])
    padded = node.x._replace(shape=tuple((node.x.shape + widths.sum(1)).tolist()))
    inputs = [node.input(), node.constant("padding", widths)]
    if value is None:
        return node.step("PAD", inputs, padded), _VALID
    return node.step("PADV2", [*inputs, node.constant("value", [value], node.x)], padded), _VALID


def _window(node: Emission, kernel: tuple[int, ...]) -> Window:
    config = node.config
    return Window.over(node.x.shape[1:-1], kernel, config.stride, config.padding, config.dilation, config.ceil_mode)


@emits("conv2d", "depthwise_conv2d")
def _convolution(node: Emission) -> None:
    shape = node.node.operands[1].spec.shape
    is_depthwise = len(shape) == 3
    window = _window(node, shape[:2] if is_depthwise else shape[1:3])
    x, padding = _padded(node, window)
    operands, fields = _weights_and_bias(node, (1, *shape) if is_depthwise else None)
    fields |= _window_options(window, padding)
    fields |= {"DilationHFactor": window.dilation[0], "DilationWFactor": window.dilation[1]}
    if is_depthwise:
        multiplier = shape[2] // node.x.shape[3]
        node.emit("DEPTHWISE_CONV_2D", [x, *operands], "DepthwiseConv2D", DepthMultiplier=multiplier, **fields)
    else:
        node.emit("CONV_2D", [x, *operands], "Conv2D", **fields)


@emits("conv3d")
def _conv3d(node: Emission) -> None:
    window = _window(node, node.node.operands[1].spec.shape[:3])
    x, padding = _padded(node, window)
    operands, fields = _weights_and_bias(node)
    fields |= {"StrideD": window.stride[0], **_window_options(window, padding)}
    fields |= {f"Dilation{axis}Factor": step for axis, step in zip("DHW", window.dilation, strict=True)}
    node.emit("CONV_3D", [x, *operands], "Conv3D", **fields)


@emits("conv_transpose2d")
def _transposed_convolution(node: Emission) -> None:
    """Runtimes crop only as "same" does. Any other crop is a slice of the full result."""
    config, y, image = node.config, node.y, np.array(node.x.shape[1:3])
    (weights, bias), fields = _weights_and_bias(node)
    fields |= {"StrideH": config.stride[0], "StrideW": config.stride[1]}
    full = (image - 1) * config.stride + node.node.operands[1].spec.shape[1:3]
    if config.padding == "same":
        refuse_if((-(-np.array(y.shape[1:3]) // config.stride) != image).any(), 'this size with "same" padding')
        start, size, fields["Padding"] = np.zeros(2, int), np.array(y.shape[1:3]), _SAME
    else:
        start = np.zeros(2, int) if config.padding == "valid" else np.array(config.padding)[:, 0]
        size, fields["Padding"] = np.maximum(full, start + y.shape[1:3]), _VALID
        refuse_if((size - full >= config.stride).any(), "a result that ends a whole stride beyond the last kernel")
    whole = y._replace(shape=(y.shape[0], *size.tolist(), y.shape[3]))
    inputs = [node.constant("shape", whole.shape), weights, node.input(), bias]
    if whole == y:
        node.emit("TRANSPOSE_CONV", inputs, "TransposeConv", **fields)
    else:
        uncropped = node.step("TRANSPOSE_CONV", inputs, whole, "TransposeConv", **fields)
        node.emit("SLICE", [uncropped, node.constant("start", [0, *start, 0]), node.constant("size", y.shape)])


@emits("fully_connected")
def _fully_connected(node: Emission) -> None:
    operands, fields = _weights_and_bias(node)
    fields |= {"KeepNumDims": node.x.ndim != 2, "AsymmetricQuantizeInputs": node.config.asymmetric_inputs}
    node.emit("FULLY_CONNECTED", [node.input(), *operands], "FullyConnected", **fields)


@emits("blockwise_fully_connected")
def _blockwise_fully_connected(node: Emission) -> None:
    w, scales = node.known(1), node.known(2)
    if w is None or scales is None:
        raise Unsupported("TFLite's blockwise weights must be constants")
    halves, size = scales.astype(np.float16), w.shape[1] // scales.shape[1]
    # The runtimes round the scales to bfloat16 themselves, if at all.
    refuse_if((halves.astype(scales.dtype) != scales).any(), "blockwise scales beyond float16")
    blocks = Blocks(node.constant("scales", halves, Spec((), dtypes.FLOAT16)), size)
    spec = Spec(w.shape, dtypes.INT4 if fits_int4(w) else dtypes.INT8)
    weights = node.scope.target.declare(f"{node.name}/weights", spec, w, blocks=blocks)
    bias = node.input(3, "bias") if node.node.operands[3:] else node.constant("bias", np.zeros(len(w)), node.x)
    fields = {"KeepNumDims": node.x.ndim != 2, "AsymmetricQuantizeInputs": True, **node.activation}
    node.emit("FULLY_CONNECTED", [node.input(), weights, bias], "FullyConnected", **fields)


@emits("matmul")
def _matmul(node: Emission) -> None:
    config, b = node.config, _check_weights(node)
    node.limit_rank(5)
    if node.x.quantization is not None and b.quantization is not None:
        refuse_if(
            b.dtype != node.x.dtype or b.quantization.axis is not None, "weights in a matmul: use fully_connected"
        )
    fields = {
        "AdjX": config.transpose_a,
        "AdjY": config.transpose_b,
        "AsymmetricQuantizeInputs": config.asymmetric_inputs,
    }
    node.emit("BATCH_MATMUL", node.inputs(), "BatchMatMul", **fields)


@emits("pool2d")
def _pool(node: Emission) -> None:
    kind, window = node.config.kind, window_of_pool(node.node)
    node.require_one_quantization()
    if kind != "max" and window.is_padded:
        refuse_if(node.config.count_padding or not _is_same(node, window), 'any padding but "same" in an average')
    lowest = np.finfo(np.float32).min if dtypes.is_float(node.x.dtype) else dtypes.limits(node.x.dtype)[0]
    x, padding = _padded(node, window, float(lowest))
    fields = {"FilterHeight": window.size[0], "FilterWidth": window.size[1], **_window_options(window, padding)}
    node.emit(f"{kind.upper()}_POOL_2D", [x], "Pool2D", **fields, **node.activation)


@emits("resize")
def _resize(node: Emission) -> None:
    config = node.config
    node.require_one_quantization()
    refuse_if(config.kind == "area" or config.border != "replicate", "an area resize or a constant border")
    name = "RESIZE_BILINEAR" if config.kind == "bilinear" else "RESIZE_NEAREST_NEIGHBOR"
    fields = {"AlignCorners": config.align_corners, "HalfPixelCenters": config.half_pixel_centers}
    node.emit(name, [node.input(), node.constant("size", config.size)], name.title().replace("_", ""), **fields)


@emits("detection_postprocess")
def _detection(node: Emission) -> None:
    config = node.config
    fields = {
        "num_classes": config.classes,
        "max_detections": config.max_detections,
        "nms_score_threshold": config.score_threshold,
        "nms_iou_threshold": config.iou_threshold,
        "use_regular_nms": config.per_class,
        "detections_per_class": config.detections_per_class,
        "max_classes_per_detection": config.classes_per_detection,
        **{f"{axis}_scale": scale for axis, scale in zip("yxhw", config.scales, strict=True)},
    }
    node.emit("TFLite_Detection_PostProcess", node.inputs(), **fields)


@emits("non_max_suppression")
def _non_max_suppression(node: Emission) -> None:
    config, scalar = node.config, Spec((), dtypes.FLOAT32)
    refuse_if(node.x.ndim != 2, "a batch of boxes")
    lowest = -np.inf if config.score_threshold is None else config.score_threshold
    numbers = {"iou_threshold": config.iou_threshold, "score_threshold": lowest, "sigma": config.sigma}
    limits = [node.constant(role, value, scalar) for role, value in numbers.items()]
    node.emit("NON_MAX_SUPPRESSION_V5", [*node.inputs(), node.constant("max_boxes", config.max_boxes), *limits])


@emits("rfft2d")
def _rfft2d(node: Emission) -> None:
    lengths = node.x.shape[-2:]
    refuse_if(any(length & (length - 1) for length in lengths), "a transform whose length is no power of two")
    node.emit("RFFT2D", [node.input(), node.constant("lengths", lengths)])
