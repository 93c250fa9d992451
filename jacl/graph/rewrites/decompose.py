"""Spells out the float operators that runtimes lack, in operators that they have."""

import math
from collections.abc import Callable, Collection

import numpy as np

from jacl.core import dtypes
from jacl.core.window import Window
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.rewrites import formulas
from jacl.graph.rewrites.editor import Editor, options, rewrite
from jacl.graph.rewrites.expression import Expression
from jacl.ops.elementwise import binary, unary
from jacl.ops.image.pooling import pool2d
from jacl.ops.linear.matrix import fully_connected, gemm, matmul
from jacl.ops.movement.pad import pad
from jacl.ops.normalization.batch_norm import batch_norm, normalize_channels
from jacl.ops.normalization.norms import instance_norm, mean_stddev_norm
from jacl.ops.reduction.reduce import mean, reduce_sum, reduce_sum_of_squares


def function_of(node: Node) -> str:
    """Return the name of what a node computes: the kind of an activation, or else the operator's name."""
    if node.operator is unary.activation:
        return options(node).kind
    return getattr(node.operator, "__name__", type(node.operator).__name__)


def decompose(graph: Graph, also: Collection[str] = ()) -> Graph:
    """Replace norms, unusual activations and the like in a graph of standard forms. Values change only by rounding.

    `also` names functions that TFLite has, but that should be replaced too if there is a way.
    """

    def rule(editor: Editor, node: Node) -> Value | None:
        name = function_of(node)
        replace = _ALWAYS.get(name) or (_ON_REQUEST.get(name) if name in also else None)
        if replace is None or any(value.spec.dtype != dtypes.FLOAT32 for value in node.operands):
            return None
        result = replace(node, *Expression.operands_of(editor, node))
        return result.value if result else None

    return rewrite(graph, rule)


def _by_formula(node: Node, x: Expression) -> Expression:
    return getattr(formulas, function_of(node))(x, **node.keywords)


def _parameter(node: Node, name: str, default: float = 1.0) -> float:
    value = getattr(node.config, name)
    return default if value is None else value


def _scaled_elu(node: Node, x: Expression) -> Expression | None:
    alpha = _parameter(node, "alpha")
    return None if alpha == 1 else x.activate("relu") + x.clamp(-math.inf, 0).activate("elu") * alpha


def _scaled_tanh(node: Node, x: Expression) -> Expression | None:
    alpha, beta = _parameter(node, "alpha"), _parameter(node, "beta")
    return None if alpha == beta == 1 else x.affine(beta).activate("tanh").affine(alpha)


def _scaled_product(node: Node, a: Expression, b: Expression) -> Expression | None:
    config = options(node)
    return None if config.scale == 1 else (a * b).apply(binary.multiply, config.scale, activation=config.activation)


def _division_by_constant(node: Node, a: Expression, b: Expression) -> Expression | None:
    divisor = b.editor.known(b.value)
    if divisor is None or not ((np.abs(divisor) > 1e-30) & (np.abs(divisor) < 1e30)).all():
        return None  # Its reciprocal might overflow or underflow.
    return a.apply(binary.multiply, 1 / divisor, activation=options(node).activation)


def _square(x: Expression) -> Expression:
    return x * x


def _sum_of_squares(node: Node, x: Expression) -> Expression:
    return _square(x).apply(reduce_sum, axis=options(node).axis, keepdims=options(node).keepdims)


def _standardize(x: Expression, axes: tuple[int, ...], epsilon: float) -> Expression:
    centred = x - x.apply(mean, axis=axes, keepdims=True)
    variance = _square(centred).apply(mean, axis=axes, keepdims=True)
    return centred * variance.affine(term=epsilon).apply(unary.rsqrt)


def _instance_norm(node: Node, x: Expression) -> Expression:
    config = options(node)
    axes = (-2, -1) if config.layout == "NCHW" else (-3, -2)
    return _standardize(x, axes, config.epsilon).affine(config.gamma, config.beta)


def _along_channels(node: Node, vector: Expression) -> Expression:
    is_last = options(node).layout == "NHWC" or node.operands[0].spec.ndim < 3
    return vector if is_last else Expression(vector.editor, vector.editor.reshape(vector.value, (-1, 1, 1)))


def _batch_norm(node: Node, x: Expression, centre: Expression, variance: Expression, *_: Expression) -> Expression:
    optional = (*node.inputs[3:], None, None)[:2]
    gamma, beta = (Expression(x.editor, value) if isinstance(value, Value) else None for value in optional)
    factor = variance.affine(term=options(node).epsilon).apply(unary.rsqrt)
    scaled = (x - _along_channels(node, centre)) * _along_channels(node, factor * gamma if gamma else factor)
    return scaled.apply(binary.add, _along_channels(node, beta) if beta else 0, activation=options(node).activation)


def _normalize_channels(node: Node, x: Expression, centre: Expression, deviation: Expression) -> Expression:
    return (x - _along_channels(node, centre)) * _along_channels(node, x.like(1) / deviation)


def _product(node: Node, a: Expression, b: Expression) -> Expression:
    """A product with a constant matrix is a fully connected layer, which has a bias and a scale for each output."""
    config, editor = options(node), a.editor
    if config.transpose_a or b.value.spec.ndim != 2 or editor.known(b.value) is None:
        return a.apply(matmul, b, transpose_a=config.transpose_a, transpose_b=config.transpose_b)
    return a.apply(fully_connected, b if config.transpose_b else Expression(editor, editor.transpose(b.value, (1, 0))))


def _gemm(node: Node, a: Expression, b: Expression, c: Expression | None = None) -> Expression:
    y = _product(node, a, b).affine(options(node).alpha)
    return y + c.affine(options(node).beta) if c else y


def window_of_pool(node: Node) -> Window:
    """Return the geometry of a `pool2d` in the standard form."""
    config, image = options(node), node.operands[0].spec.shape[1:3]
    size = config.window or image
    return Window.over(image, size, config.stride or size, config.padding, ceil_mode=config.ceil_mode)


def cells_in_windows(window: Window, image: tuple[int, ...], with_padding: bool = False) -> np.ndarray:
    """Return how many cells each window of a pool covers, as a matrix. An overhang never counts."""
    counts = []
    for axis, length in enumerate(image):
        before, after = window.padding[axis]
        first, end = (-before, length + after - window.overhang[axis]) if with_padding else (0, length)
        starts = np.arange(window.output[axis]) * window.stride[axis] - before
        counts.append(np.clip(starts + window.size[axis], first, end) - np.clip(starts, first, end))
    return np.outer(*counts)


def _padded_average(node: Node, x: Expression) -> Expression | None:
    """Runtimes pad an average only as "same" does, and do not count the padding."""
    config, window, image = options(node), window_of_pool(node), x.value.spec.shape[1:3]
    is_same = window.padding == Window.over(image, window.size, window.stride, "same").padding
    if config.kind != "average" or not window.is_padded or (is_same and not config.count_padding):
        return None
    padded = x.apply(pad, widths=[(0, 0), *window.padding, (0, 0)])
    fields = {"kind": "average", "window": window.size, "stride": window.stride}
    correction = window.taps / cells_in_windows(window, image, config.count_padding)[None, :, :, None]
    if (correction == 1).all():
        return padded.apply(pool2d, activation=config.activation, **fields)
    return padded.apply(pool2d, **fields).apply(binary.multiply, correction, activation=config.activation)


# Each takes a node and its operands, and returns what replaces it, or None to keep it.
_Replacement = Callable[..., Expression | None]
_ALWAYS: dict[str, _Replacement] = {
    **dict.fromkeys(("erf", "erfc", "expm1", "log1p", "round_floats", "sort_key", "softplus"), _by_formula),
    "identity": lambda node, x: x,
    "clamp": lambda node, x: x.clamp(*options(node).bounds),
    "linear": lambda node, x: x.affine(_parameter(node, "alpha"), _parameter(node, "beta", 0)),
    "swish": lambda node, x: x * x.affine(_parameter(node, "alpha")).activate("logistic"),
    "elu": _scaled_elu,
    "tanh": _scaled_tanh,
    "multiply": _scaled_product,
    "pool2d": _padded_average,
    reduce_sum_of_squares.__name__: _sum_of_squares,
    mean_stddev_norm.__name__: lambda node, x: _standardize(x, (options(node).axis,), options(node).epsilon),
    instance_norm.__name__: _instance_norm,
    batch_norm.__name__: _batch_norm,
    normalize_channels.__name__: _normalize_channels,
    gemm.__name__: _gemm,
}
_ON_REQUEST: dict[str, _Replacement] = {
    **dict.fromkeys(("gelu", "gelu_tanh", "hard_swish"), _by_formula),
    "relu_n1_to_1": lambda node, x: x.clamp(-1, 1),
    "negative": lambda node, x: x * -1,
    "square": lambda node, x: _square(x),
    "squared_difference": lambda node, a, b: _square(a - b),
    "divide": _division_by_constant,
    "matmul": _product,
}
