"""Runs the PyTorch side of a call: as a peer, and as the reference."""

import functools
from typing import Any

import jax
import numpy as np

import jacl
from bench.sweep.call import Call, torch
from jacl.benchmarking import machine, torch_peers
from jacl.benchmarking.case import Contender
from jacl.core import dtypes


def contender(call: Call, stand_in: str | None = None, *, tunes: bool) -> Contender:
    """Return PyTorch's call on the stored values, or on the real ones in the float dtype that stands in.

    `tunes` lets cuDNN try its algorithms first.
    """
    assert call.torch is not None
    torch_peers.configured_torch().backends.cudnn.benchmark = tunes
    arguments = _arguments(call, stand_in, stand_in)
    return torch_peers.contender(functools.partial(call.torch, *(call.prepare or _same)(*arguments)))


def expected(call: Call, is_wide: bool) -> list[Any]:
    """Return the reference's results as tensors. It computes in int64, and in float32 or, if `is_wide`, float64."""
    torch_peers.configured_torch().backends.cudnn.benchmark = False
    arguments = _arguments(call, "float64" if is_wide else "float32", "int64")
    function: Any = call.reference or call.torch
    results = function(*(arguments if call.reference else (call.prepare or _same)(*arguments)))
    results = [torch.as_tensor(result) for result in jax.tree.leaves(results if type(results) is list else [results])]
    return [result.movedim(1, -1) if call.channels_first and result.ndim >= 4 else result for result in results]


def two_copies(size: int) -> Contender:
    """Copy `size` bytes twice, into a buffer that exists. A GPU runs a kernel, because CUPTI times only those."""
    words = max(size // 4, 1)
    if not machine.on_gpu():
        source, target = np.ones((2, words), np.int32)
        copy: Any = functools.partial(np.copyto, target, source)
        return Contender(lambda: (copy(), copy()))
    source, target = (torch.ones(words, dtype=torch.int32, device="cuda") for _ in range(2))
    return torch_peers.contender(lambda: (torch.neg(source, out=target), torch.neg(source, out=target)))


def _same(*arguments: Any) -> tuple[Any, ...]:
    return arguments


def _arguments(call: Call, floats: str | None, integers: str | None) -> list[Any]:
    """Convert the arrays. Without dtypes for their real values and their plain integers, they stay as stored."""

    def converted(array: Any) -> Any:
        if floats is None or integers is None:
            tensor = _tensor(getattr(array, "values", array))
        elif isinstance(array, jacl.QuantizedArray):
            tensor = _real(array).to(getattr(torch, floats))
        elif dtypes.is_float(array.dtype):
            tensor = _tensor(array).to(getattr(torch, floats))
        else:
            tensor = _tensor(array).to(getattr(torch, integers)) if array.dtype.kind in "iu" else _tensor(array)
        return tensor.movedim(-1, 1) if call.channels_first and tensor.ndim >= 4 else tensor

    arrays = call.arrays if call.torch_arrays is None else call.torch_arrays
    tensors = jax.tree.map(converted, arrays, is_leaf=lambda node: isinstance(node, jacl.QuantizedArray))
    return [*tensors, *(_tensor(indices).long() for indices in call.indices)]


def _tensor(array: Any) -> Any:
    """PyTorch has few operators for wide unsigned dtypes, so it gets the same bytes as signed ones."""
    array = np.asarray(array, np.int8 if array.dtype == dtypes.INT4 else None, order="C")
    is_signed_view = array.dtype == dtypes.BFLOAT16 or (array.dtype.kind == "u" and array.itemsize > 1)
    tensor = torch.tensor(array.view(f"i{array.itemsize}") if is_signed_view else array, device=torch_peers.device())
    return tensor.view(torch.bfloat16) if array.dtype == dtypes.BFLOAT16 else tensor


def _real(array: jacl.QuantizedArray) -> Any:
    quantization, stored = array.quantization, _tensor(array.values)
    stored = stored.int() & 0xFFFF if array.dtype == dtypes.UINT16 else stored
    shape = (-1, *[1] * (-quantization.axis - 1)) if quantization.axis else ()
    scale, zero_point = (
        _tensor(np.asarray(part, np.float32).reshape(shape)) for part in (quantization.scale, quantization.zero_point)
    )
    return (stored.float() - zero_point) * scale
