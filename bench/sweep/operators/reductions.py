"""Reductions, softmax, searches and normalizations."""

from typing import Any

from bench.sweep.call import Call, functional, sweeps, torch
from bench.sweep.draw import Draw


def _reduced(draw: Draw) -> tuple[tuple[int, ...], Any]:
    """Return a shape and the axes to reduce: each row, or in the form "image" each channel's pixels."""
    return (draw.image(), (1, 2)) if draw.form == "image" else (draw.rows(), -1)


@sweeps("mean", forms=("rows", "image"))
def mean(draw: Draw) -> Call:
    shape, axis = _reduced(draw)
    return Call(
        (draw.array(shape),),
        {"axis": axis},
        lambda x: x.mean(axis),
        lambda x: x.double().mean(axis),
        steps=1 if draw.is_integer else None,
    )


@sweeps("reduce_sum", forms=("rows", "image"))
def reduce_sum(draw: Draw) -> Call:
    shape, axis = _reduced(draw)
    fields = {"axis": axis, "output": draw.quantization(500)}
    return Call((draw.array(shape),), fields, lambda x: x.sum(axis, dtype=x.dtype))


@sweeps("reduce_sum_of_squares")
def reduce_sum_of_squares(draw: Draw) -> Call:
    """PyTorch's norm does the same work in one call."""
    x = draw.integers(draw.rows(), -99, 99, draw.dtype) if draw.is_integer else draw.array(draw.rows())
    return Call((x,), {"axis": -1}, lambda x: torch.linalg.vector_norm(x, 2, -1), lambda x: (x * x).sum(-1))


@sweeps("reduce_prod")
def reduce_prod(draw: Draw) -> Call:
    """Only a short product stays in range."""
    batch, rows, length = draw.rows()
    shape = batch, rows * length // 8, 8
    x = draw.integers(shape, -5, 5, draw.dtype) if draw.is_integer else draw.array(shape, 0.8, 1.2)
    fields = {"axis": -1, "output": draw.quantization(4)}
    return Call((x,), fields, lambda x: x.prod(-1, dtype=x.dtype), steps=8 * draw.is_quantized, slack=2)


@sweeps("reduce_min", "reduce_max", forms=("rows", "image"))
def reduce_extreme(draw: Draw) -> Call:
    (shape, axis), name = _reduced(draw), draw.operator.replace("reduce_", "a")
    return Call((draw.array(shape),), {"axis": axis}, lambda x: getattr(x, name)(axis), selects=True)


@sweeps("argmin", "argmax")
def search(draw: Draw) -> Call:
    x = draw.array(draw.rows())
    as_bytes = (x.view("uint8"),) if draw.kind == "bool" else None
    return Call((x,), {}, lambda x: getattr(x, draw.operator)(-1), torch_arrays=as_bytes, selects=True)


@sweeps("top_k")
def top_k(draw: Draw) -> Call:
    """Rows are as long as a list of classes, or a vocabulary. PyTorch orders equal values in any way."""
    length, k = draw.by_size((500, 2000), (20_000, 50_000)), draw.length(5, 40)
    x = draw.array((draw.batch, draw.values // length, length))
    return Call((x,), {"k": k}, lambda x: x.topk(k), lambda x: x.topk(k).values, selects=True)


@sweeps("cumsum")
def cumsum(draw: Draw) -> Call:
    x = draw.array(draw.rows())
    wrapped = (lambda _: x[:1].cumsum(-1, x.dtype).astype(float)) if draw.is_integer else None
    return Call((x,), {}, lambda x: x.cumsum(-1, dtype=x.dtype), wrapped, slack=8)


@sweeps("softmax", "log_softmax", "wide_softmax")
def softmax(draw: Draw) -> Call:
    name, is_wide = draw.operator.removeprefix("wide_"), draw.kind == "qint16" or draw.operator == "wide_softmax"
    return Call((draw.array(draw.rows()),), {}, lambda x: getattr(x, name)(-1), steps=16 if is_wide else None)


@sweeps("mean_stddev_norm")
def mean_stddev_norm(draw: Draw) -> Call:
    shape = draw.rows()
    return Call((draw.array(shape),), {}, lambda x: torch.layer_norm(x, shape[-1:]))


@sweeps("l2_normalize")
def l2_normalize(draw: Draw) -> Call:
    return Call((draw.array(draw.rows()),), {}, lambda x: functional.normalize(x, dim=-1))


@sweeps("instance_norm")
def instance_norm(draw: Draw) -> Call:
    return Call((draw.array(draw.image()),), {}, lambda x: functional.instance_norm(x), channels_first=True)


@sweeps("local_response_norm")
def local_response_norm(draw: Draw) -> Call:
    def counterpart(x: Any) -> Any:
        return functional.local_response_norm(x, 5, 0.1, 0.75)

    return Call((draw.array(draw.image()),), {"alpha": 0.1, "beta": 0.75}, counterpart, channels_first=True)


def _statistics(draw: Draw, channels: int) -> tuple[Any, ...]:
    """Return a mean, a positive variance, a factor and a term for each channel."""
    return tuple(draw.array([channels], low, 2) for low in (-2, 0.5, -2, -2))


@sweeps("batch_norm")
def batch_norm(draw: Draw) -> Call:
    shape = draw.image()
    arrays = draw.array(shape), *_statistics(draw, shape[-1])
    return Call(arrays, {}, lambda *xs: functional.batch_norm(*xs, eps=1e-3), inputs=1, channels_first=True)


@sweeps("normalize_channels")
def normalize_channels(draw: Draw) -> Call:
    shape = draw.image()
    return Call(
        (draw.array(shape), *_statistics(draw, shape[-1])[:2]),
        {"output": draw.quantization(12)},
        lambda *tensors: functional.batch_norm(*tensors, eps=1e-9),
        inputs=1,
        prepare=lambda x, mean, stddev: (x, mean, stddev**2),
        channels_first=True,
    )


@sweeps("fuse_batch_norm")
def fuse_batch_norm(draw: Draw) -> Call:
    def counterpart(w: Any, mean: Any, variance: Any, gamma: Any, beta: Any) -> Any:
        return torch.nn.utils.fusion.fuse_conv_bn_weights(w, None, mean, variance, 1e-3, gamma, beta)

    batch, rows, length = draw.rows()
    return Call((draw.array((batch * rows, length)), *_statistics(draw, batch * rows)), {}, counterpart)


@sweeps("add_mul_add")
def add_mul_add(draw: Draw) -> Call:
    shape = draw.image()
    arrays = draw.array(shape), draw.array(shape, -3, 3), *_statistics(draw, shape[-1])[2:]
    fields = {"sum_output": draw.quantization(7), "output": draw.quantization(16)}
    return Call(arrays, fields, reference=lambda a, b, scale, offset: (a + b, (a + b) * scale + offset), slack=2)
