"""ResNet-18 in plain `jax.lax`, with its batch norms unfolded: the reference for `resnet18.py`."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

Weights = Mapping[str, Any]  # PyTorch's tensors, under its names.
EPSILON = 1e-5  # PyTorch's default. jacl's is ACL's, 1e-3.


def block_names(weights: Weights) -> list[str]:
    """Return "layer1.0", "layer1.1" and so on."""
    return sorted(name.removesuffix(".conv2.weight") for name in weights if name.endswith(".conv2.weight"))


@jax.jit
def lax_logits(weights: Weights, image: jax.Array) -> jax.Array:
    """Classify NHWC images."""
    x = jax.nn.relu(_normalized_convolution(weights, "conv1", "bn1", image, stride=2))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0)))
    for block in block_names(weights):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = jax.nn.relu(_normalized_convolution(weights, f"{block}.conv1", f"{block}.bn1", x, stride))
        y = _normalized_convolution(weights, f"{block}.conv2", f"{block}.bn2", y, stride=1)
        if stride == 2:
            x = _normalized_convolution(weights, f"{block}.downsample.0", f"{block}.downsample.1", x, stride)
        x = jax.nn.relu(x + y)
    return jnp.dot(x.mean((1, 2)), weights["fc.weight"].T, precision="highest") + weights["fc.bias"][None]


def _normalized_convolution(weights: Weights, name: str, norm: str, x: jax.Array, stride: int) -> jax.Array:
    kernel = weights[f"{name}.weight"]
    padding = [(kernel.shape[2] // 2,) * 2] * 2
    y = lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=("NHWC", "OIHW", "NHWC"), precision="highest"
    )
    parts = ("running_mean", "running_var", "weight", "bias")
    mean, variance, gamma, beta = (weights[f"{norm}.{part}"].reshape(1, 1, 1, -1) for part in parts)
    return gamma * (y - mean) / jnp.sqrt(variance + EPSILON) + beta
