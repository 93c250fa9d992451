"""PyTorch as a contender. It has no exact int8 convolution, so some of these time the nearest work that it offers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.case import Contender, Unavailable
from bench.machine import on_gpu
from bench.peers import module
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


def convolution(x: np.ndarray, ohwi: np.ndarray, stride: int, groups: int) -> Contender:
    """cuDNN's float16 convolution, channels last, without bias or activation."""
    torch = configured_torch()
    image, weights = (torch.tensor(array).cuda().half().div(128).permute(0, 3, 1, 2) for array in (x, ohwi))
    return contender(lambda: torch.conv2d(image, weights, None, stride, ohwi.shape[1] // 2, 1, groups))


def product(x: np.ndarray, w: np.ndarray, *, integer: bool) -> Contender:
    """`torch._int_mm` without requantization, or a float16 product."""
    torch = configured_torch()
    left, right = (torch.tensor(array.reshape(-1, array.shape[-1])).cuda() for array in (x, w))
    if integer:
        return contender(lambda: torch._int_mm(left, right.T))
    left, right = left.half() / 128, right.half() / 128
    return contender(lambda: left @ right.T)


def mobilenet_v2(batch: int) -> Contender:
    """torchvision's MobileNetV2 with random weights: float16, batch norm folded, compiled, in a CUDA graph."""
    torch = configured_torch()
    network = module("torch.fx.experimental.optimization").fuse(module("torchvision").models.mobilenet_v2().eval())
    compiled = torch.compile(network.cuda().half().to(memory_format=torch.channels_last))
    images = torch.randn(batch, 224, 224, 3, device="cuda").half().permute(0, 3, 1, 2)
    for _ in range(3):
        compiled(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        compiled(images)
    return contender(lambda: (graph.replay(), compiled, images))  # The graph reads their memory.


def batched_product(a: np.ndarray, b: np.ndarray) -> Contender:
    """`torch.bmm` in float16."""
    left, right = (configured_torch().tensor(array).cuda().half() / 128 for array in (a, b))
    return contender(lambda: left @ right)


def softmax(x: np.ndarray) -> Contender:
    """`torch.softmax` in float16, along the last axis."""
    logits = configured_torch().tensor(x).cuda().half() / 16
    return contender(lambda: logits.softmax(-1))
