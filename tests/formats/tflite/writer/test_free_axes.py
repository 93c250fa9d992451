"""A saved file takes any length along its free axes, in the live runtimes and in jacl."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import jacl
from jacl.graph.in_memory import GraphSource
from jacl.models.model import network_of
from tests.formats.tflite.writer.support import exported, operators
from tests.support import networks
from tests.support.networks import conv, dense, pool, samples, weights
from tests.support.tflite import interfaces
from tests.support.tflite.runtimes import assert_matches
from tests.support.tiers import tiered


@dataclasses.dataclass(frozen=True, eq=False)
class Retraced(GraphSource):
    """Traces a function anew for each size, so that all that depends on the size is folded."""

    function: object = None

    def translate(self, profile):
        inputs = [self.tensors[index] for index in self.inputs]
        try:
            model = jacl.trace(self.function, *(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs))
        except (TypeError, ValueError) as error:
            raise jacl.ModelError(str(error)) from None
        network = network_of(model)
        return dataclasses.replace(network, source=self) if any(x.free_axes for x in inputs) else network


def saved(function, *shapes):
    """Return the file of a function. A negative length is free."""
    source = network_of(jacl.trace(function, *(np.zeros(np.abs(shape), np.float32) for shape in shapes))).source
    tensors = list(source.tensors)
    for index, shape in zip(source.inputs, shapes, strict=True):
        axes = tuple(axis for axis, length in enumerate(shape) if length < 0)
        tensors[index] = dataclasses.replace(tensors[index], free_axes=axes)
    fields = {field.name: getattr(source, field.name) for field in dataclasses.fields(source)}
    return exported(Retraced(**fields | {"tensors": tensors}, function=function).translate("litert"))


def resized(content, kernels, inputs):
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    for detail, x in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.resize_tensor_input(detail["index"], x.shape, strict=True)
    interpreter.allocate_tensors()
    for detail, x in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def image_network(x):
    x = conv(conv(x, 4, stride=2), 4, stride=2, padding=((1, 1), (1, 1)))
    return pool(x, "max").reshape(1, -1, 4)


def upsampling(x):
    y = jax.image.resize(x, (1, 2 * x.shape[1], 2 * x.shape[2], 3), "linear")
    return y + jax.lax.conv_transpose(x, weights(3, 3, 3, 3), (2, 2), "SAME")


def causal(x):
    x = x + weights(40, 8)[None, : x.shape[1]]
    return networks.attention(networks.layer_norm(x), is_causal=True)[:, -1]


def counting(x):
    length = x.shape[1]
    ramp = jnp.arange(length, dtype=np.float32)[None, :, None]
    return jnp.concatenate([x * ramp / np.float32(np.sqrt(length)), jnp.ones_like(x)], 2)[:, : length // 2]


def two_sequences(a, b):
    return jnp.concatenate([a, b], 1).reshape(1, -1, 2, 2), jnp.einsum("bic,bjc->bij", dense(a, 4), b)


CASES = {
    "image": (image_network, [(1, -9, -9, 3)], [[(1, 8, 21, 3)], [(1, 15, 10, 3)]]),
    "upsampling": (upsampling, [(1, -4, -4, 3)], [[(1, 3, 7, 3)]]),
    "causal": (causal, [(1, -5, 8)], [[(1, 1, 8)], [(1, 8, 8)], [(1, 40, 8)]]),
    "counting": (counting, [(1, -6, 2)], [[(1, 2, 2)], [(1, 501, 2)]]),
    "two lengths": (two_sequences, [(1, -3, 4), (1, -3, 4)], [[(1, 2, 4), (1, 9, 4)]]),
}


@pytest.mark.parametrize("name", tiered(CASES, 0, lambda name: name in ("image", "counting")))
def test_other_lengths_give_the_functions_results(name):
    function, shapes, others = CASES[name]
    content = saved(function, *shapes)
    model = jacl.load_tflite(content)
    assert [info.free_axes for info in model.inputs] == [tuple(np.flatnonzero(np.less(x, 0))) for x in shapes]
    for other in others:
        inputs = [samples(*shape) for shape in other]
        expected = jax.tree.map(np.asarray, jax.tree.leaves(function(*inputs)))
        assert_matches(jax.tree.leaves(model(*inputs)), expected)
        for kernels in (OpResolverType.BUILTIN_REF, OpResolverType.AUTO):
            assert_matches(resized(content, kernels, inputs), expected)


def sliding_window(x):
    """Up to a length of 300, it is a causal mask."""
    mask = np.tri(x.shape[1], dtype=bool) ^ np.tri(x.shape[1], k=-300, dtype=bool)
    return jnp.where(mask[None], x[:, None], 0).sum(2)


def test_a_graph_without_shapes_gains_no_operator():
    original, x = interfaces.convolution(), np.random.default_rng(0).integers(-128, 128, (1, 5, 9, 3), np.int8)
    content = exported(network_of(jacl.load_tflite(original)))
    assert operators(content) == ["CONV_2D"]
    assert_matches([interfaces.resized_in_litert(content, x)], [interfaces.resized_in_litert(original, x)])


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x + np.sin(np.arange(x.shape[1], dtype=np.float32))[None], "a constant depends on the free lengths"),
        (sliding_window, "a constant depends on the free lengths"),
        (lambda x: jnp.tanh(x) if x.shape[1] % 2 else jnp.exp(x), "its operators, their options or"),
        (lambda x: x[:, : x.shape[1] // 7 + 1], "a length follows the free ones by a rule"),
    ],
)
def test_what_would_be_wrong_at_another_length_is_refused(function, cause):
    with pytest.raises(jacl.ModelError, match=f"cannot keep the model's free axes, as {cause}"):
        saved(function, (1, -8))
