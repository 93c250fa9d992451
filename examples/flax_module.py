"""jacl's operators in a Flax NNX module, which trains through `fake_quantize` and then runs in int8.

pip install . flax && python -m examples.flax_module
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

import jacl


@dataclasses.dataclass(frozen=True)
class Quantizations:
    """Those of a layer's input, kernel and output. They are static: new ones make a jitted step compile again."""

    x: jacl.Quantization
    kernel: jacl.Quantization
    output: jacl.Quantization


class Conv(nnx.Module):
    """A convolution with the parameters of `nnx.Conv`: an HWIO `kernel` and a `bias`.

    `options` are fields of `jacl.Conv2dConfig`. After `calibrate`, a call rounds its input, kernel and output to
    int8 and back, so that training sees the errors that `to_int8` will make.
    """

    def __init__(self, in_features: int, out_features: int, size: int, *, rngs: nnx.Rngs, **options: Any) -> None:
        self.config = jacl.Conv2dConfig(weight_layout="HWIO", **options)
        shape = (size, size, in_features // self.config.groups, out_features)
        self.kernel = nnx.Param(nnx.initializers.lecun_normal()(rngs.params(), shape))
        self.bias = nnx.Param(jnp.zeros(out_features))
        self.quantizations: Quantizations | None = None

    def __call__(self, x: jax.Array) -> jax.Array:
        kernel, bias, chosen = self.kernel[...], self.bias[...], self.quantizations
        if chosen is None:
            return jacl.conv2d(x, kernel, bias, config=self.config)
        x, kernel = jacl.fake_quantize(x, chosen.x, jnp.int8), jacl.fake_quantize(kernel, chosen.kernel, jnp.int8)
        return jacl.fake_quantize(jacl.conv2d(x, kernel, bias, config=self.config), chosen.output, jnp.int8)

    def calibrate(self, x: jax.Array) -> None:
        """Choose the quantizations from a batch and the present kernel. Call it outside jit."""
        kernel, bias = self.kernel[...], self.bias[...]
        x_quantization = jacl.choose_quantization(x, jnp.int8)
        min_scale = np.abs(bias) / (x_quantization.scale * 2**30)
        self.quantizations = Quantizations(
            x_quantization,
            jacl.choose_quantization(kernel, jnp.int8, symmetric=True, axis=-1, min_scale=min_scale),
            jacl.choose_quantization(jacl.conv2d(x, kernel, bias, config=self.config), jnp.int8),
        )

    def to_int8(self) -> Callable[[jax.Array], jacl.QuantizedArray]:
        """Return a function that quantizes its input and runs the layer, as it is now, in integers."""
        chosen = self.quantizations
        if chosen is None:
            raise ValueError("the layer has no quantizations yet: call calibrate first")
        kernel = jacl.quantize(self.kernel[...], chosen.kernel, jnp.int8)
        bias = jacl.quantize_bias(self.bias[...], chosen.x, chosen.kernel)
        config = dataclasses.replace(self.config, output=chosen.output)
        return lambda x: jacl.conv2d(jacl.quantize(x, chosen.x, jnp.int8), kernel, bias, config=config)


@nnx.jit
def train_step(layer: Conv, optimizer: nnx.Optimizer, x: jax.Array, target: jax.Array) -> jax.Array:
    """Take one step on the mean squared error, and return that error."""
    loss, gradients = nnx.value_and_grad(lambda layer: jnp.mean((layer(x) - target) ** 2))(layer)
    optimizer.update(layer, gradients)
    return loss


def main() -> None:
    """Teach a layer to copy an `nnx.Conv`: a few steps in floats, and the rest through `fake_quantize`."""
    rngs = nnx.Rngs(0)
    x = jnp.asarray(np.random.default_rng(0).standard_normal((8, 16, 16, 3), np.float32))
    target = nnx.Conv(3, 4, (3, 3), padding="SAME", rngs=rngs)(x)
    layer = Conv(3, 4, 3, padding="same", rngs=rngs)
    optimizer = nnx.Optimizer(layer, optax.sgd(0.5), wrt=nnx.Param)
    for phase, steps in (("float", 10), ("fake_quantize", 30)):
        if phase == "fake_quantize":
            layer.calibrate(x)
        losses = [train_step(layer, optimizer, x, target) for _ in range(steps)]
        print(f"{phase}: the loss goes from {losses[0]:.5f} to {losses[-1]:.5f}")
    print(f"int8: the loss is {jnp.mean((jacl.dequantize(layer.to_int8()(x)) - target) ** 2):.5f}")


if __name__ == "__main__":
    main()
