"""Trains the network that bare `jacl run` demonstrates, and writes it to `jacl/data/`.

    pip install ".[train]" && python -m tools.train_digits

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak, UCI Machine Learning Repository, 1998, CC BY 4.0). A quarter of it is held out.
"""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import jacl
from tools.litert import LiteRT
from tools.tflite_writer import ModelWriter, window_options

DATA = Path(__file__).parents[1] / "jacl" / "data"
INK_LEVELS = 16
STEPS, BATCH = 4000, 64


class Layer(NamedTuple):
    """A convolution with "same" padding and a ReLU. `shape` is that of its weights in the file."""

    operator: str
    shape: tuple[int, int, int, int]
    stride: int = 1

    @property
    def output_axis(self) -> int:
        return 0 if self.operator == "CONV_2D" else 3


LAYERS = (
    Layer("CONV_2D", (16, 3, 3, 1)),
    Layer("DEPTHWISE_CONV_2D", (1, 3, 3, 16)),
    Layer("CONV_2D", (32, 1, 1, 16)),
    Layer("DEPTHWISE_CONV_2D", (1, 3, 3, 32), stride=2),
    Layer("CONV_2D", (64, 1, 1, 32)),
    Layer("DEPTHWISE_CONV_2D", (1, 3, 3, 64)),
    Layer("CONV_2D", (64, 1, 1, 64)),
)

Parameters = list[tuple[Any, Any]]


def initial_parameters(random: np.random.Generator) -> Parameters:
    """Return He-initialized weights and zero biases, for each layer and then the classifier."""
    parameters = []
    for shape, axis in [*((layer.shape, layer.output_axis) for layer in LAYERS), ((10, 64), 0)]:
        weights = random.normal(0, np.sqrt(2 * shape[axis] / np.prod(shape)), shape)
        parameters.append((weights.astype(np.float32), np.zeros(shape[axis], np.float32)))
    return parameters


def activations(parameters: Parameters, x: Any) -> list[jax.Array]:
    """Return the output of each layer, the pooled features, and the logits."""
    outputs = []
    for layer, (w, bias) in zip(LAYERS, parameters[:-1], strict=True):
        config = jacl.Conv2dConfig(stride=layer.stride, padding="same", activation="relu")
        if layer.operator == "CONV_2D":
            x = jacl.conv2d(x, w, bias, config=config)
        else:
            x = jacl.depthwise_conv2d(x, w[0], bias, config=config)
        outputs.append(x)
    features = jacl.mean(x, config=jacl.ReduceConfig(axis=(1, 2)))
    return [*outputs, features, jacl.fully_connected(features, *parameters[-1])]


def train(images: np.ndarray, labels: np.ndarray) -> Parameters:
    """Fit the float network to images in [0, 1]."""
    random = np.random.default_rng(0)
    optimizer = optax.adamw(optax.cosine_decay_schedule(1e-2, STEPS), weight_decay=0.05)

    def loss(parameters: Parameters, x: jax.Array, y: jax.Array) -> jax.Array:
        targets = optax.smooth_labels(jax.nn.one_hot(y, 10), 0.02)
        return jnp.mean(optax.softmax_cross_entropy(activations(parameters, x)[-1], targets))

    @jax.jit
    def update(parameters: Parameters, state: Any, x: jax.Array, y: jax.Array) -> tuple[Parameters, Any]:
        changes, state = optimizer.update(jax.grad(loss)(parameters, x, y), state, parameters)
        return optax.apply_updates(parameters, changes), state

    parameters = initial_parameters(random)
    state = optimizer.init(parameters)
    for _ in range(STEPS):
        chosen = random.integers(len(images), size=BATCH)
        noisy = images[chosen] + random.normal(0, 0.1, images[chosen].shape).astype(np.float32)
        parameters, state = update(parameters, state, noisy, labels[chosen])
    return jax.tree.map(np.asarray, parameters)


def write_model(parameters: Parameters, images: np.ndarray) -> bytes:
    """Quantize to int8, with each activation's range taken from `images`, and return the file."""
    writer = ModelWriter()
    observed = iter(activations(parameters, images))

    def result(name: str) -> int:
        values = np.asarray(next(observed))
        low, high = min(values.min(), 0), values.max()
        scale = (high - low) / 255
        return writer.tensor((1, *values.shape[1:]), np.int8, scale, round(-128 - low / scale), name=name)

    def operands(x: int, w: np.ndarray, bias: np.ndarray, axis: int) -> list[int]:
        others = tuple(other for other in range(w.ndim) if other != axis)
        scales = np.maximum(np.abs(w).max(others), 1e-3) / 127
        bias_scales = scales * writer.graph.tensors[x].quantization.scale[0]
        stored = np.round(w / np.expand_dims(scales, others)).astype(np.int8)
        stored_bias = np.round(bias / bias_scales).astype(np.int32)
        return [x, writer.constant(stored, scales, axis=axis), writer.constant(stored_bias, bias_scales)]

    x = image = writer.tensor((1, 8, 8, 1), np.int8, 1 / 255, -128, name="image")
    for number, (layer, (w, bias)) in enumerate(zip(LAYERS, parameters[:-1], strict=True)):
        options: dict[str, Any] = window_options((layer.stride,) * 2, "same", "relu")
        options |= {} if layer.operator == "CONV_2D" else {"depthMultiplier": 1}
        x = writer.operator(
            layer.operator, operands(x, w, bias, layer.output_axis), result(f"layer{number}"), **options
        )
    x = writer.operator("MEAN", [x, writer.constant(np.array([1, 2], np.int32))], result("features"), keepDims=False)
    x = writer.operator("FULLY_CONNECTED", operands(x, *parameters[-1], 0), result("logits"), keepNumDims=False)
    scores = writer.tensor((1, 10), np.int8, 1 / 256, -128, name="scores")
    return writer.finish([image], [writer.operator("SOFTMAX", [x], scores, beta=1.0)])


def main() -> None:
    digits = load_digits()
    images = (digits.images[..., None] / INK_LEVELS).astype(np.float32)
    split = train_test_split(images, digits.target.astype(np.uint8), random_state=0, stratify=digits.target)
    train_images, held_out, train_labels, labels = split
    content = write_model(train(train_images, train_labels), train_images)
    stored = (np.round(held_out * 255) - 128).astype(np.int8)
    reference = LiteRT(content)
    scores = np.concatenate([reference(image[None])[0] for image in stored])
    (DATA / "digits.tflite").write_bytes(content)
    np.savez_compressed(DATA / "digits.npz", images=stored, labels=labels, litert_scores=scores)
    print(f"{len(content)} bytes; held-out accuracy in LiteRT {np.mean(scores.argmax(1) == labels):.1%}")


if __name__ == "__main__":
    main()
