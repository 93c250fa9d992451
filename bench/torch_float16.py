"""PyTorch on a GPU, beside int8 layers and models. It has no exact int8, so these time the nearest work it offers."""

import numpy as np

from jacl.benchmarking.case import Contender
from jacl.benchmarking.peers import module
from jacl.benchmarking.torch_peers import configured_torch, contender


def convolution(x: np.ndarray, ohwi: np.ndarray, stride: int, groups: int) -> Contender:
    """cuDNN's float16 convolution, channels last, without bias or activation."""
    torch = configured_torch()
    image, weights = (torch.tensor(array).cuda().half().div(128).permute(0, 3, 1, 2) for array in (x, ohwi))
    return contender(lambda: torch.conv2d(image, weights, None, stride, ohwi.shape[1] // 2, 1, groups))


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
