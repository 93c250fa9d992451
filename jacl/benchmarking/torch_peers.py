"""PyTorch as a peer, if it is installed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jacl.benchmarking.case import Contender, Unavailable
from jacl.benchmarking.machine import on_gpu
from jacl.benchmarking.peers import module
from jacl.kernels.cpu.instruction_sets.host import usable_cores


def configured_torch() -> Any:
    torch = module("torch")
    if on_gpu() and not torch.cuda.is_available():
        raise Unavailable("missing: this PyTorch has no CUDA")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.set_num_threads(usable_cores())
    torch.set_grad_enabled(False)
    return torch


def device() -> str:
    return "cuda" if on_gpu() else "cpu"


def contender(run: Callable[[], Any]) -> Contender:
    synchronize = module("torch").cuda.synchronize
    return Contender(run, lambda _: synchronize()) if on_gpu() else Contender(run)


def layer(
    x: np.ndarray, w: np.ndarray, bias: np.ndarray, dtype: str, stride: int = 1, channels_last: bool = True
) -> Contender:
    """A fully connected layer, or a convolution of NHWC values by OHWI weights that is padded by half the kernel."""
    torch = configured_torch()
    arrays = [torch.tensor(array.astype(np.float32)).to(device(), getattr(torch, dtype)) for array in (x, w, bias)]
    if x.ndim == 2:
        return contender(lambda: torch.nn.functional.linear(*arrays))
    arrays[:2] = (array.permute(0, 3, 1, 2) for array in arrays[:2])
    arrays = arrays if channels_last else [array.contiguous() for array in arrays]
    return contender(lambda: torch.conv2d(*arrays, stride, w.shape[1] // 2))


def product(x: np.ndarray, w: np.ndarray, *, integer: bool) -> Contender:
    """`torch._int_mm` without requantization, or a float16 product."""
    torch = configured_torch()
    left, right = (torch.tensor(array.reshape(-1, array.shape[-1])).cuda() for array in (x, w))
    if integer:
        return contender(lambda: torch._int_mm(left, right.T))
    left, right = left.half() / 128, right.half() / 128
    return contender(lambda: left @ right.T)
