"""Which kernels run a layer, and whether they fail on it, against the live runtimes."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest

from jacl.formats.tflite.opening import read_tflite
from tests.support.tflite import RandomModel, sweep
from tests.support.tflite.narrow import blockwise_constant
from tests.support.tflite.sparse import pruned, sparse_constant, stored_as
from tests.support.tiers import tiered
from tools.litert import LiteRT
from tools.tflite_writer import window_options

pytestmark = pytest.mark.filterwarnings("ignore::jacl.ModelWarning")

LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
FORMS = ("plain", "float16", "sparse float16", "int8", "int8 by channel", "int4", "uint8", "densified", "input")
CHANNELS = 16
QUANTIZATIONS = {"int8": ((0.05, 3), (0.2, 0)), "int16": ((0.001, 0), (0.0071, 0))}


def weighted(model, name, weights, bias, **options):
    """Finish a model of one layer. `weights` makes a tensor from values and a quantization; `bias` is a list."""
    is_product, is_depthwise = name == "FULLY_CONNECTED", name == "DEPTHWISE_CONV_2D"
    shape = (36, CHANNELS) if is_product else (1, 6, 6, CHANNELS)
    w_shape = (CHANNELS, CHANNELS) if is_product else (1 if is_depthwise else CHANNELS, 2, 2, CHANNELS)
    if model.is_float and not model.is_dynamic:
        w = weights(pruned(model, model.values(w_shape), 1), ())
    else:
        values = pruned(model, model.random.integers(-127, 128, w_shape, np.int8), CHANNELS)
        w = weights(values, ([0.0123] * CHANNELS, 0, 3 * is_depthwise))
    source, target = QUANTIZATIONS.get(model.dtype.name, ((), ()))
    x = model.input(shape, source)
    options |= {"keepNumDims": False} if is_product else window_options((1, 1), "same")
    options |= {"depthMultiplier": 1} if is_depthwise else {}
    inputs = [model.integers(shape), w, x] if name == "TRANSPOSE_CONV" else [x, w]
    return sweep.Case(name, *model.done(name, [*inputs, *bias], model.tensor(shape, model.dtype, *target), **options))


def in_forms(name, kind, weights_form, bias_form):
    model = RandomModel(0, kind)
    if kind == "int8":
        bias = model.constant(np.arange(CHANNELS, dtype=np.int32), [0.05 * 0.0123] * CHANNELS)
    else:
        bias = stored_as(model, model.values(CHANNELS), bias_form)
    return weighted(model, name, lambda values, scales: stored_as(model, values, weights_form, scales), [bias])


def verdict(case, profile, runtimes):
    return sweep.verdict(case, profile, runtimes[profile](case.content, case.inputs))[0]


@pytest.mark.parametrize("name", LAYERS)
def test_xnnpack_takes_the_float_layers_that_it_does_live(name):
    for weights_form, bias_form in itertools.product(FORMS, ("plain", "float16", "input")):
        content = in_forms(name, "float32", weights_form, bias_form).content
        network = read_tflite(content).translate("xnnpack")
        is_taken = network.source.outputs[0] in LiteRT(content, xnnpack=True).delegated_tensors()
        assert (network.graph.nodes[-1].config.profile == "xnnpack") == is_taken, (weights_form, bias_form)


@pytest.mark.parametrize("case", tiered(list(itertools.product(LAYERS, ("float32", "dynamic", "int8"))), one_in=4))
def test_sparse_weights_and_a_float16_bias_give_the_values_or_a_warning(case, runtimes):
    for forms in itertools.product(("plain", "densified", "sparse"), ("plain", "float16")):
        for profile in runtimes:
            assert verdict(in_forms(*case, *forms), profile, runtimes) in ("is equal", "warns"), (forms, profile)


@pytest.mark.parametrize("kind", tiered(["float32", "dynamic", "int8", "int16"], one_in=2))
def test_sparse_blocks_of_each_size_give_the_values_or_a_warning(kind, runtimes):
    for block, profile in itertools.product((1, 2, 4, 16), ("litert", "xnnpack")):
        model = RandomModel(0, kind)

        def weights(values, scales, model=model, block=block):
            return sparse_constant(model, values, block, *scales)

        case = weighted(model, "FULLY_CONNECTED", weights, [-1])
        assert verdict(case, profile, runtimes) in ("is equal", "warns"), (block, profile)


@pytest.mark.parametrize(
    ("size", "depth", "dtype", "scale", "expected"),
    [
        *((32, 64, jnp.int4, scale, "warns") for scale in (0, -0.1, np.inf, np.nan)),
        (32, 64, jnp.int4, 1e-7, "is equal"),
        (16, 64, jnp.int4, 0, "is equal"),
        (16, 16, jnp.int4, 0.1, "warns"),
        (32, 64, jnp.int2, 0.1, "warns"),
        (16, 64, jnp.int8, 0.1, "warns"),
    ],
)
def test_blockwise_weights_that_the_default_kernels_refuse(size, depth, dtype, scale, expected, runtimes):
    model = RandomModel(0, "float32")
    x, w = model.input((1, depth), ()), blockwise_constant(model, (4, depth), size, dtype)
    scales = model.model.buffers[-1]
    scales.data = np.concatenate([np.float16([scale]).view(np.uint8), scales.data[2:]])
    case = sweep.Case(
        "", *model.done("FULLY_CONNECTED", [x, w, -1], model.tensor((1, 4), np.float32), keepNumDims=False)
    )
    assert verdict(case, "xnnpack", runtimes) == expected


@pytest.mark.parametrize(
    "name", tiered(["TRANSPOSE_CONV", "CONV_2D", "FULLY_CONNECTED"], 0, lambda name: name == "TRANSPOSE_CONV")
)
@pytest.mark.parametrize("has_bias", [False, True])
def test_tflite_micro_sums_16x8_layers_as_the_bias_and_the_options_ask(name, has_bias, runtimes):
    model = RandomModel(0, "int16")
    bias = [model.constant(np.arange(CHANNELS, dtype=np.int64), [0.001 * 0.0123] * CHANNELS)] if has_bias else []
    case = weighted(model, name, lambda values, scales: model.constant(values, *scales), bias, quantizedBiasType=2)
    assert verdict(case, "tflite-micro", runtimes) == "is equal"


@pytest.mark.parametrize(
    ("length", "size", "corners", "centres", "expected"),
    [
        (33, 513, False, False, "warns"),
        (14, 300, False, False, "warns"),
        (3, 2000, True, False, "is equal"),
        (3, 3300, True, False, "warns"),
        (3, 2000, False, True, "warns"),
        (33, 513, False, True, "is equal"),
        (7, 224, False, False, "is equal"),
    ],
)
@pytest.mark.parametrize("profile", ["litert", "tflite-micro"])
def test_a_resize_that_reads_beyond_the_image_warns(length, size, corners, centres, expected, profile, runtimes):
    model, quantization = RandomModel(0, "int8"), (0.1, 0)
    inputs = [model.input((1, 2, length, 1), quantization), model.integers([2, size])]
    y = model.tensor((1, 2, size, 1) if profile == "tflite-micro" else (), np.int8, *quantization)
    case = sweep.Case("", *model.done("RESIZE_BILINEAR", inputs, y, alignCorners=corners, halfPixelCenters=centres))
    assert verdict(case, profile, runtimes) == expected


# The shapes of two operands.
SUMS = [((1, 299), (1, 299)), ((5, 61), (5, 61)), ((1, 7, 43), (43,)), ((1, 40, 13), (40, 1)), ((3, 2, 19), (1,))]


@pytest.mark.parametrize("kind", ["int8", "uint8"])
@pytest.mark.parametrize("shapes", tiered(SUMS, one_in=2))
def test_a_sum_that_xnnpack_declines(shapes, kind):
    """The operands nearly cancel, so that the last bits of their terms show in a result of a far finer scale."""
    model, zero, results = RandomModel(0, kind), 128 * (kind == "uint8"), []
    for _ in range(40):
        steps, scale = model.random.integers(-9, 10, shapes[1]), model.random.uniform(0.2, 0.3)
        operands = (
            (np.broadcast_to(-3 * steps, shapes[0]), scale * model.random.uniform(0.9999, 1.0001)),
            (steps, 3 * scale),
        )
        inputs = [model.feed((values + zero).astype(kind), (own, zero)) for values, own in operands]
        total = model.tensor(shapes[0], kind, scale * 2**-15, zero)
        results.append(model.operator("ADD", inputs, total, fusedActivationFunction=0))
    content, feeds = model.finish(list(model.feeds), results), list(model.feeds.values())
    case, expected = sweep.Case("", content, feeds), LiteRT(content, xnnpack=True)(*feeds)
    assert not all(map(np.array_equal, expected, LiteRT(content)(*feeds))), "the reference kernels must differ"
    assert sweep.verdict(case, "xnnpack", expected)[0] == "warns, and is equal"  # Other values would overflow.


def test_a_batch_that_the_runtime_rounds_as_one_row_is_refused():
    model = RandomModel(0, "uint8")
    weights, x = (model.input(shape, (0.5, 128)) for shape in ((3, 1, 1, 2), (2, 3, 3, 2)))
    inputs = [model.integers([2, 3, 3, 3]), weights, x]
    content, _ = model.done("TRANSPOSE_CONV", inputs, model.output((1.0, 128)), **window_options((1, 1), "same"))
    assert "by its place in the batch" in next(iter(read_tflite(content).translate("xnnpack").problems))
    assert not read_tflite(content).translate("litert").problems
