"""Builders of layers with weights or windows."""

import numpy as np

from tests.support import arrays
from tests.support.tflite.random_model import builds
from tools.tflite_writer import window_options

INT32 = 2


def layer(model, x_shape, w_shape, axis, per_tensor=0.3, narrow_bias=False):
    """Return a layer's inputs and its output."""
    quantization, outputs, random = model.quantization(), w_shape[axis], model.random
    x = model.input(x_shape, quantization)
    if model.is_float and not model.is_dynamic:
        return [x, model.constant(model.values(w_shape) / 8), model.constant(model.values(outputs))], model.output(())
    unsigned = model.dtype == np.uint8
    scales = arrays.scale(random, -9, -7, () if unsigned or model.chance(per_tensor) else outputs)
    weights = arrays.integers(random, w_shape, np.uint8 if unsigned else np.int8)
    if unsigned:
        w = model.constant(weights, scales, model.between(0, 255))
    else:
        w = model.constant(np.maximum(weights, -127), scales, axis=axis)
    if model.is_dynamic:
        return [x, w, model.constant(model.values(outputs))], model.output(())
    wide = model.dtype == np.int16
    biases = random.integers(-9999, 9999, outputs, np.int64 if wide and not narrow_bias else np.int32) * (
        256 if wide else 1
    )
    bias = model.constant(biases, quantization[0] * scales)
    typical = quantization[0] * np.max(scales) * 2.0 ** np.round(np.log2(100 * np.sqrt(weights.size / outputs)))
    return [x, w, bias], model.output(model.quantization(typical * arrays.scale(random, -2, 2)))


def window(model, size, dilated=False):
    """Return an image size, and options under which a window of `size` fits it."""
    options = window_options(model.between(1, 3, 2), model.random.choice(["same", "valid"]), model.activation())
    dilation = model.between(1, 3, 2) if dilated and model.chance(0.3) and not model.is_dynamic else [1, 1]
    if dilated:
        options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
    return [(k - 1) * d + model.between(1, 12) for k, d in zip(size, dilation, strict=True)], options


def bias_type(model):
    return {"quantizedBiasType": INT32} if model.dtype == np.int16 and model.chance(0.3) else {}


@builds("CONV_2D")
def conv_2d(model, name):
    size, depth, narrow = model.between(1, 5, 2), model.between(1, 20), bias_type(model)
    groups = model.between(2, 3) if model.chance(0.25) and not model.is_dynamic else 1
    is_pointwise = model.chance(0.3)
    size = [1, 1] if is_pointwise else size
    image, options = window(model, size, dilated=True)
    options |= {"strideH": 1, "strideW": 1} if is_pointwise and model.chance() else {}
    w_shape = (groups * model.between(1, 20), *size, depth)
    tensors = layer(model, (1, *image, depth * groups), w_shape, 0, narrow_bias=bool(narrow))
    return model.done(name, *tensors, **options, **narrow)


@builds("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(model, name):
    size, channels, multiplier = model.between(1, 5, 2), model.between(1, 20), model.between(1, 3)
    image, options = window(model, size, dilated=True)
    tensors = layer(model, (1, *image, channels), (1, *size, channels * multiplier), 3, 0 if model.is_dynamic else 0.3)
    return model.done(name, *tensors, depthMultiplier=multiplier, **options)


@builds("TRANSPOSE_CONV")
def transpose_conv(model, name):
    size, (depth, outputs) = model.between(1, 5, 2), model.between(1, 12, 2)
    narrow = {} if model.modest else bias_type(model)  # tflite-micro would read an int32 bias as int64.
    target, options = window(model, size)
    stride = np.array([options["strideH"], options["strideW"]])
    image = (np.array(target) - np.array(size if options["padding"] else 1)) // stride + 1
    (x, w, bias), output = layer(model, (1, *image, depth), (outputs, *size, depth), 0, narrow_bias=bool(narrow))
    inputs = [model.integers([1, *target, outputs]), w, x, bias]
    return model.done(name, inputs if model.chance(0.8) else inputs[:3], output, **options, **narrow)


@builds("CONV_3D")
def conv_3d(model, name):
    size, (depth, outputs) = model.between(1, 3, 3), model.between(1, 6, 2)
    image, options = window(model, size[1:], dilated=True)
    tensors = layer(model, (1, model.between(5, 8), *image, depth), (*size, depth, outputs), 4)
    return model.done(name, *tensors, strideD=model.between(1, 2), dilationDFactor=model.between(1, 2), **options)


@builds("FULLY_CONNECTED")
def fully_connected(model, name):
    depth, narrow = model.between(1, 150), bias_type(model)
    shapes = (*model.shape(1, 9, (0, 2)), depth), (model.between(1, 60), depth)
    inputs, output = layer(model, *shapes, 0, narrow_bias=bool(narrow))
    inputs[2] = inputs[2] if narrow or model.chance(0.8) else -1
    options = {"keepNumDims": model.chance(), "asymmetricQuantizeInputs": model.is_dynamic and model.chance()}
    return model.done(name, inputs, output, **options, **model.fused(), **narrow)


@builds("BATCH_MATMUL")
def batch_matmul(model, name):
    (rows, depth, columns), batch = model.between(1, 30, 3), model.between(1, 3)
    options = {"adjX": model.chance(), "adjY": model.chance()}
    first, second = model.quantization(), model.quantization()
    a = model.input((1, batch, *((depth, rows) if options["adjX"] else (rows, depth))), first)
    b_shape = (1, batch if model.chance() else 1, *((columns, depth) if options["adjY"] else (depth, columns)))
    if model.is_dynamic:
        b = model.constant(np.maximum(arrays.integers(model.random, b_shape, np.int8), -127), model.scale(-9, -7))
        options["asymmetricQuantizeInputs"] = model.chance()
    else:
        b = model.input(b_shape, second)
    reach = 30000 if model.dtype == np.int16 else 117
    output = model.output(model.quantization(None if model.is_float else first[0] * second[0] * reach * depth**0.5))
    return model.done(name, [a, b], output, **options)


@builds("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def pool(model, name):
    size, quantization = model.between(1, 5, 2), model.quantization()
    image, options = window(model, size)
    x = model.input((1, *image, model.between(1, 9)), quantization)
    return model.done(name, [x], model.output(quantization), filterHeight=size[0], filterWidth=size[1], **options)


@builds("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(model, name):
    quantization, image, corners = model.quantization(), model.between(1, 12, 2), model.chance(0.3)
    size = [2 * length for length in image] if model.chance(0.3) else model.between(1, 25, 2)
    centres = model.chance() and not (corners and (name == "RESIZE_BILINEAR" or model.modest))
    inputs = [model.input((1, *image, model.between(1, 20)), quantization), model.integers(size)]
    return model.done(name, inputs, model.output(quantization), alignCorners=corners, halfPixelCenters=centres)


@builds("TFLite_Detection_PostProcess")
def detection(model, name):
    boxes, classes, random = model.between(40, 80), model.between(1, 5), model.random
    shape, anchors = (1, boxes, classes + model.between(0, 1)), random.uniform(0.2, 0.8, (boxes, 4)) * [1, 1, 0.5, 0.5]
    if model.is_float:
        inputs = [
            model.input((1, boxes, 4), ()),
            model.feed(random.random(shape, np.float32)),
            model.constant(np.float32(anchors)),
        ]
    else:
        scores = model.feed(random.integers(0, 256, shape, np.uint8), (1 / 256, 0))
        inputs = [model.input((1, boxes, 4), (0.02, 128)), scores, model.constant(np.uint8(anchors * 200), 0.005)]
        model.feeds = dict(sorted(model.feeds.items(), key=lambda feed: inputs.index(feed[0])))
    # LiteRT leaves rows unset if it finds too few boxes, or too few classes.
    regular = model.chance()
    options = {
        "num_classes": classes,
        "max_detections": model.between(1, 8),
        "max_classes_per_detection": 1 if regular or not model.is_float else model.between(1, classes),
        "use_regular_nms": regular,
        "detections_per_class": model.between(8, 12),
        "nms_score_threshold": random.uniform(0, 0.3),
        "nms_iou_threshold": random.uniform(0.3, 0.7),
        **{f"{axis}_scale": random.uniform(4, 12) for axis in "yxhw"},
    }
    return model.done(name, inputs, [model.output((), np.float32) for _ in range(4)], **options)
