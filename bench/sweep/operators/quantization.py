"""Conversions between dtypes, and the stages that follow an integer product."""

import math
from typing import Any

import numpy as np

from bench.sweep.call import Call, sweeps, torch
from bench.sweep.draw import Draw


def _to_int8(draw: Draw) -> dict[str, Any]:
    return {"quantization": draw.quantization(3.3, "qint8"), "dtype": np.int8}


@sweeps("quantize", "requantize")
def quantize(draw: Draw) -> Call:
    static = _to_int8(draw)
    target = static["quantization"]

    def counterpart(x: Any) -> Any:
        return torch.quantize_per_tensor(x, target.scale, target.zero_point, torch.qint8)

    return Call((draw.array(draw.image()),), {}, None if draw.is_quantized else counterpart, lambda x: x, static)


@sweeps("fake_quantize")
def fake_quantize(draw: Draw) -> Call:
    static = _to_int8(draw)
    target = static["quantization"]

    def counterpart(x: Any) -> Any:
        return torch.fake_quantize_per_tensor_affine(x, target.scale, target.zero_point, -128, 127)

    return Call((draw.array(draw.image()),), {}, counterpart, static=static, misses=0.001)


@sweeps("dequantize")
def dequantize(draw: Draw) -> Call:
    """PyTorch widens and scales in one call, which leaves out the zero point."""
    x = draw.array(draw.image())
    if not draw.is_quantized:
        return Call((x,), {}, lambda x: x.to(torch.float32, copy=True))
    scale = x.quantization.scale
    return Call((x,), {}, lambda x: x * scale, lambda x: x, selects=True)


@sweeps("cast")
def cast(draw: Draw) -> Call:
    x = draw.array(draw.image())
    target = {"float32": "float16", "complex64": "complex64", "complex128": "complex64"}.get(draw.kind, "float32")
    stored = (getattr(x, "values", x),)
    return Call(stored, {"dtype": target}, lambda x: x.to(getattr(torch, target), copy=True))


@sweeps("bitcast")
def bitcast(draw: Draw) -> Call:
    x = draw.array(draw.image())
    return Call((x,), {"dtype": np.uint8}, lambda x: x.view(torch.uint8).clone(), lambda _: x.view(np.uint8))


@sweeps("output_stage")
def output_stage(draw: Draw) -> Call:
    shape = draw.image()
    arrays = draw.array(shape), draw.array(shape[-1:])
    if not draw.is_integer:
        return Call(arrays, {}, lambda sums, bias: sums + bias, inputs=1)
    multipliers = draw.integers(shape[-1:], 2**14, 2**15 - 1) * 2**16
    fields = {"multiplier": multipliers.tolist(), "shift": 8, "offset": 3, "dtype": np.int8}

    def reference(sums: Any, bias: Any) -> Any:
        return (sums + bias) * torch.tensor(multipliers / 2**39, device=sums.device) + 3

    return Call(arrays, fields, reference=reference, inputs=1, steps=0.51)


@sweeps("offset_contribution")
def offset_contribution(draw: Draw) -> Call:
    shape, fields = draw.rows(), {"depth": 64, "a_offset": -3, "b_offset": 5}
    columns, rows = (draw.integers(each, -9000, 9000) for each in (shape[2:], shape[:2]))

    def reference(sums: Any, columns: Any, rows: Any) -> Any:
        return sums - 3 * columns + 5 * rows[..., None] + math.prod(fields.values())

    return Call((draw.array(shape), columns, rows), fields, reference=reference)
