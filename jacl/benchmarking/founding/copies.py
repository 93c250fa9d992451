"""The founding operators that only move or rescale values, each beside a copy of as many bytes."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jacl
from jacl.benchmarking import machine, peers
from jacl.benchmarking.case import Case
from jacl.benchmarking.founding import reference

_MOVED = ("int8", "int16", "float16", "bfloat16", "float32")
_WIDTHS = {"NHWC": ((0, 0), (2, 2), (1, 1), (0, 0)), "NCHW": ((0, 0), (0, 0), (2, 2), (1, 1))}


def cases() -> dict[str, Callable[[], Case]]:
    found: dict[str, Callable[[], Case]] = {}
    for layout in _WIDTHS:
        for mode in ("constant", "reflect", "symmetric"):
            found |= {f"pad {mode} {layout} {kind}": functools.partial(_pad, mode, layout, kind) for kind in _MOVED}
        for kind in ("uint8", *_MOVED):
            found[f"output_stage {layout} {kind}"] = functools.partial(_output_stage, layout, kind)
    found |= {f"offset_contribution {kind}": functools.partial(_offsets, kind) for kind in ("int32", "float32")}
    return found | {f"vector_to_tensor {kind}": functools.partial(_vector_to_tensor, kind) for kind in _MOVED}


def _images(layout: str, kind: str, reach: int = 128) -> np.ndarray:
    """Return about 128 MiB on a GPU, which its cache cannot hold, and 4 MiB on a CPU."""
    image = (112, 112, 80) if layout == "NHWC" else (80, 112, 112)
    count = (128 if machine.on_gpu() else 4) // jnp.dtype(kind).itemsize
    one = np.random.default_rng(0).integers(-reach, reach, image).astype(jnp.dtype(kind))
    return np.stack([np.roll(one, shift, 0) for shift in range(count)])


def _case(operator: Any, config: Any, arrays: tuple[np.ndarray, ...], last: np.ndarray) -> Case:
    """`last` is the expected result of the last sample. The copy reads and writes as many bytes in all."""
    traffic, arguments = arrays[0].nbytes + len(arrays[0]) * last.nbytes, jax.device_put(arrays)
    others = {"copy": lambda: peers.copy(traffic // 2)}
    kernel, function = operator.explain(*arguments, config=config).kernel, functools.partial(operator, config=config)
    return Case(function, arguments, lambda y: np.array_equal(y[-1], last), others, traffic, kernel=kernel)


def _pad(mode: Any, layout: str, kind: str) -> Case:
    x, widths = _images(layout, kind), _WIDTHS[layout]
    return _case(jacl.pad, jacl.PadConfig(widths=widths, mode=mode), (x,), np.pad(x[-1], widths[1:], mode))


def _output_stage(layout: str, kind: str) -> Case:
    """Integers are rescaled from int32, by a multiplier for each channel. Floats get their bias."""
    is_float, axis = "float" in kind, layout.index("C")
    sums, along = _images(layout, kind if is_float else "int32", 2**7 if is_float else 2**16), [-1] + [1] * (3 - axis)
    bias = np.arange(sums.shape[axis]).astype(sums.dtype)
    totals = sums[-1] + bias.reshape(along)
    if is_float:
        return _case(jacl.output_stage, jacl.OutputStageConfig(axis=axis), (sums, bias), totals)
    multiplier, shift = reference.split(np.random.default_rng(0).uniform(0.0005, 0.002, len(bias)))
    config = jacl.OutputStageConfig(multiplier=list(multiplier), shift=list(shift), offset=3, dtype=kind, axis=axis)
    last = reference.requantize(totals, multiplier.reshape(along), shift.reshape(along), 3, dtype=kind)
    return _case(jacl.output_stage, config, (sums, bias), last)


def _offsets(kind: str) -> Case:
    sums = _images("NHWC", kind)
    sums = sums.reshape(len(sums), 980, -1)
    columns = np.arange(sums.shape[2], dtype=np.int32)
    rows = np.arange(math.prod(sums.shape[:2]), dtype=np.int32).reshape(sums.shape[:2])
    last = sums[-1] + (-3 * columns + 5 * rows[-1, :, None] - 15 * 64).astype(kind)
    config = jacl.OffsetContributionConfig(depth=64, a_offset=-3, b_offset=5)
    return _case(jacl.offset_contribution, config, (sums, columns, rows), last)


def _vector_to_tensor(kind: str) -> Case:
    planes = _images("NCHW", kind)
    config = jacl.VectorToTensorConfig(height=planes.shape[2], width=planes.shape[3])
    return _case(jacl.vector_to_tensor, config, (planes.reshape(len(planes), -1),), planes[-1].transpose(1, 2, 0))
