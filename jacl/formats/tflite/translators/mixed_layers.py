"""The rarer mixes of types that LiteRT's FULLY_CONNECTED takes, in terms of the usual ones."""

from typing import Any

import numpy as np

from jacl.core import dtypes
from jacl.core.quantization import Quantization
from jacl.core.spec import per_tensor
from jacl.formats.tflite.translation import Translation, Unsupported
from jacl.graph.ir import Value
from jacl.ops.elementwise.binary import subtract
from jacl.ops.quantization.cast import cast


def usual_operands(node: Translation) -> tuple[Value, Value, dict[str, Any]]:
    """Return the values and the weights, and any config fields that replace the usual ones."""
    x, w = node.input(0), node.input(1)
    if x.spec.dtype == dtypes.FLOAT32 and w.spec.dtype == dtypes.UINT8 and w.spec.quantization is not None:
        # Early converters declared signed weights as uint8.
        return x, _as_bytes(node, w, dtypes.INT8).with_quantization(w.spec.quantization), {}
    if x.spec.dtype in dtypes.BYTES and node.output.dtype == dtypes.INT16:
        return _widened(node, x), _unsigned_weights(node, w), {"accumulator": np.int32}
    if node.tensor(1).is_sparse and x.spec.dtype == dtypes.INT8:
        # LiteRT's one sparse kernel rounds twice, as tflite-micro's dense one does.
        return x, w, {"profile": "tflite-micro"}
    return x, w, {}


def _as_bytes(node: Translation, value: Value, dtype: np.dtype) -> Value:
    return node.call(cast, value, dtype=dtype, overflow="wrap")


def _widened(node: Translation, x: Value) -> Value:
    """The kernel with an int16 result is for uint8, and reads int8 values and weights as that too."""
    quantization = per_tensor("its input", x.spec)
    zero_point = node.builder.constant(np.array(quantization.zero_point, np.int16))
    steps = node.call(subtract, node.call(cast, _as_bytes(node, x, dtypes.UINT8), dtype=np.int16), zero_point)
    return steps.with_quantization(Quantization(quantization.scale))


def _unsigned_weights(node: Translation, w: Value) -> Value:
    quantization = per_tensor("its weights", w.spec)
    if quantization.zero_point < 0:
        raise Unsupported("for an int16 result, the zero point of 8-bit weights must not be negative")
    return _as_bytes(node, w, dtypes.UINT8).with_quantization(quantization)
