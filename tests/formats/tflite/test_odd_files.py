"""Files on which a runtime surprises: jacl gives its values, warns or refuses."""

import jax
import numpy as np
import pytest

import jacl
from tests.support.arrays import assert_same
from tests.support.data import DATA, needs_data
from tests.support.tflite import RandomModel, layers
from tests.support.tflite.runtimes import assert_matches, run_in
from tools.litert import LiteRT

pytestmark = pytest.mark.filterwarnings("error::jacl.ModelWarning")

PROFILES = {"litert0": "litert", "xnnpack0": "xnnpack", "micro0": "tflite-micro"}
EQUAL = "concat_int16_scales add_pot add_pot_wider add_pot_noopts dw_u8_axis3 softmax_u8_255 hyb_conv_eqscales"
EQUAL += " fc16_nobias_i64type tanh_i8_127 add_i32_relu6 variable_input int64_inner argmax_nan"


def case(name):
    """Return a file, the profile whose runtime was recorded on it, its inputs and that runtime's output."""
    with np.load(DATA / "cases" / f"{name}.npz") as arrays:
        (key,) = set(arrays) & set(PROFILES)
        inputs = [arrays[name][0] for name in sorted(arrays) if name.startswith("input")]
        return DATA / "cases" / f"{name}.tflite", PROFILES[key], inputs, arrays[key][0]


@needs_data
@pytest.mark.parametrize("name", EQUAL.split())
def test_an_oddity_is_followed(name):
    path, profile, inputs, expected = case(name)
    assert_matches([jacl.load_tflite(path, profile=profile)(*inputs)], [expected])


@needs_data
@pytest.mark.parametrize("name", ["conv_wzp", "dw_wzp", "fc_wzp_pc", "matmul_per_channel_int16"])
def test_nonsense_is_not_followed_in_silence(name):
    path, profile, _, _ = case(name)
    with pytest.warns(
        jacl.ModelWarning, match=rf"(?s)'{profile}'.*(zero point|single scale).*\(operator 0\)"
    ) as caught:
        jacl.load_tflite(path, profile=profile)
    assert caught[0].filename == __file__


@needs_data
@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("keras_conv_transpose_int8", "xnnpack0"),
        pytest.param("keras_mobilenet_v3_16x8", "litert0", marks=pytest.mark.thorough),
    ],
)
def test_a_model_from_the_converter(name, key):
    model = jacl.load_tflite(DATA / "models" / "recent" / f"{name}.tflite", profile=PROFILES[key])
    with np.load(DATA / "models" / "recent" / f"{name}.npz") as arrays:
        for x, expected in zip(arrays["input0"], arrays[key], strict=True):
            assert_same(model(x), expected)


@needs_data
def test_a_nan_is_cast_to_zero():
    """C leaves that cast undefined."""
    path, profile, (x,), expected = case("cast_f_i32")
    assert_same(jacl.load_tflite(path, profile=profile)(x), np.where(np.isnan(x), 0, expected))


@pytest.mark.parametrize("profile", ["litert", "xnnpack", "tflite-micro"])
@pytest.mark.parametrize(
    ("name", "shape", "axis"), [("ARG_MAX", (400, 3), 1), ("ARG_MIN", (400, 9), -1), ("ARG_MAX", (1, 6, 400), 1)]
)
def test_a_search_treats_nan_as_its_runtime_does(name, shape, axis, profile):
    model = RandomModel(0, "float32")
    x = model.random.choice(np.float32([np.nan, np.nan, np.nan, np.inf, -np.inf, -0.0, 0, 1, 2]), shape)
    content, _ = model.done(name, [model.feed(x), model.integers([axis])], model.output((), np.int32), outputType=2)
    loaded = jacl.load_tflite(content, profile=profile)
    assert_matches([loaded(x)], run_in(profile, content, [[x]], loaded)[0])


def test_a_layer_that_the_runtime_refuses_follows_its_formula():
    model = RandomModel(0, "int16")
    content, (x,) = model.done("TANH", [model.input((1, 99), (1e-4, 0))], model.output((1e-4, 0)))
    with pytest.warns(jacl.ModelWarning, match="TANH: the runtime refuses a result whose scale is not 1/32768"):
        y = jacl.load_tflite(content)(x)
    np.testing.assert_allclose(y, np.tanh(x * 1e-4) / 1e-4, atol=0.51)
    with pytest.warns(jacl.ModelWarning, match="'tflite-micro'"):
        jacl.compare(jacl.load_tflite(content, profile="acl"), "tflite-micro", x)


def test_a_variable_that_is_read_before_it_is_written_holds_the_last_step():
    model = RandomModel(0, "float32")
    x, last = model.input((1, 4), ()), model.variable((1, 4), np.float32)
    y = model.operator("ADD", [x, last], model.tensor((1, 4), np.float32), fusedActivationFunction=0)
    model.operator("NEG", [y], last)
    content = model.finish([x], [y])
    loaded, runtime = jacl.load_tflite(content), LiteRT(content)
    state = loaded.initial_state()
    for step in range(3):
        state, result = loaded.step(state, model.feeds[x] + step)
        assert_matches([result], runtime(model.feeds[x] + step))


def test_a_wide_bias_beside_weights_that_are_an_input_is_not_narrowed():
    model = RandomModel(0, "int16")
    weights = model.feed(np.int8([[1, 2]]), (1.0, 0))
    inputs = [model.input((1, 2), (1.0, 0)), weights, model.constant(np.int64([2**33]), 1.0)]
    content, feeds = model.done("FULLY_CONNECTED", inputs, model.output((2.0**20, 0)), keepNumDims=False)
    with pytest.raises(jacl.ModelError, match=r"its bias passes int32.*x64 on"):
        jacl.load_tflite(content)
    with jax.enable_x64(True):
        assert_same(jacl.load_tflite(content)(*feeds), LiteRT(content)(*feeds)[0])


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "float32", "dynamic"])
@pytest.mark.parametrize(
    ("name", "size", "dilation"),
    [
        ("CONV_2D", (3, 3), (16384, 16384)),
        pytest.param("CONV_2D", (2, 3), (16384, 700), marks=pytest.mark.thorough),
        pytest.param("DEPTHWISE_CONV_2D", (5, 3), (9000, 900), marks=pytest.mark.thorough),
    ],
)
def test_a_huge_dilation_needs_no_huge_padding(kind, name, size, dilation):
    model = RandomModel(0, kind)
    shape, axis = ((5, *size, 3), 0) if name == "CONV_2D" else ((1, *size, 3), 3)
    options = {"strideH": 1, "strideW": 2, "dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
    content, inputs = model.done(name, *layers.layer(model, (1, 8, 8, 3), shape, axis, per_tensor=0), **options)
    loaded = jacl.load_tflite(content)
    assert jax.jit(loaded).lower(*inputs).compile().memory_analysis().temp_size_in_bytes < 2**20
    assert_matches([loaded(*inputs)], LiteRT(content)(*inputs))


@pytest.mark.parametrize("ends", [(0, 0.3, 0.1), (1, 0.3, -0.1), (0, 0.7, 0.1), (2, 2, 1), (-1e7, 1e7, 3e6)])
def test_a_range_of_floats_has_the_length_that_float32_gives(ends):
    model = RandomModel(0, "float32")
    ramp = model.operator("RANGE", [model.constant(np.float32(end)) for end in ends], model.output(()))
    content, inputs = model.done("ADD", [ramp, model.input((), ())], model.output(()), fusedActivationFunction=0)
    assert_matches([jacl.load_tflite(content)(*inputs)], LiteRT(content)(*inputs))
