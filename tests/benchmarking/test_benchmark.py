"""`jacl.benchmark`. Speed itself is not tested, but what is timed is."""

import functools
import json
import pickle
import time

import jax
import numpy as np
import pytest
from matplotlib.figure import Figure

import jacl
from jacl.benchmarking import machine, results
from tests.support import digits
from tests.support.tflite import BUILDERS, RandomModel, interfaces

timed = functools.partial(jacl.benchmark, seconds=0)


@pytest.fixture(scope="module")
def timing():
    return timed(jacl.load_tflite(digits.PATH), digits.IMAGES[:3], name="digits")


def test_the_first_call_is_timed_apart_from_the_others():
    pauses = iter([0.3])
    timing = timed(lambda: time.sleep(next(pauses, 0.02)))
    assert 0.02 <= timing.latency < 0.3 <= timing.first_call
    assert (timing.name, timing.layers) == ("<lambda>", ())
    assert timing.throughput <= 50
    assert "calls/s" in str(timing)


def test_a_call_is_awaited_whatever_it_returns():
    def slow(x):
        time.sleep(0.02)
        return x

    function = jax.jit(lambda x: {"parts": [jax.pure_callback(slow, x, x @ x)]})
    assert timed(function, np.ones((64, 64), np.float32)).latency >= 0.02


def test_a_model_has_a_row_for_each_layer_that_works(timing):
    source = jacl.models.model.network_of(jacl.load_tflite(digits.PATH)).source
    expected = [(at, layer.operator) for at, layer in enumerate(source.layers) if layer.operator != "RESHAPE"]
    assert [(layer.layer, layer.operator) for layer in timing.layers] == expected
    assert timing.layers[-1].shape == (1, 10)
    assert all(layer.seconds > 0 and layer.share_of_limit > 0 and layer.kernel for layer in timing.layers)
    assert timing.name == "digits batch 3"
    assert timing.device in str(timing)
    assert "<td" in timing._repr_html_()


def test_a_layers_share_follows_from_its_work_and_the_limit_of_its_dtype():
    w = np.ones((512, 256), np.float32)
    timing = timed(
        jacl.trace(lambda x: jax.numpy.sin(x @ w), np.ones((1, 64, 512), np.float32)), np.ones((2, 64, 512), "f")
    )
    (product, sine), limits = timing.layers, timing.to_dict()["limits"]
    assert (product.limit, sine.limit) == ("arithmetic", "bandwidth")
    assert product.share_of_limit * product.seconds == pytest.approx(2 * 2 * 64 * 512 * 256 / limits["float32"])
    bandwidth = limits.get("near_cache_bytes", limits["bytes"])
    assert sine.share_of_limit * sine.seconds == pytest.approx(2 * 2 * 64 * 256 * 4 / bandwidth)


def test_half_floats_have_limits():
    limits = machine.limits()
    assert min(limits["float16"], limits["bfloat16"]) > limits["float32"] / 1000 > 0
    assert [machine.arithmetic_of(np.dtype(name)) for name in ("uint8", "float16", "int32")] == [
        "int8",
        "float16",
        "float32",
    ]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("WHILE", "float32"),
        *(
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [
                ("IF", "int8"),
                ("SVDF", "int8"),
                ("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8"),
                ("GATHER", "int16"),
            ]
        ),
    ],
)
def test_models_with_loops_state_and_indices_are_timed(name, kind):
    content, inputs = BUILDERS[name](RandomModel(0, kind))
    assert timed(jacl.load_tflite(content), *inputs).layers


def test_a_model_takes_pytrees_and_inputs_that_a_batch_shares():
    def function(inputs):
        return (inputs["x"][0] * jax.numpy.exp(inputs["scale"]))[None]

    scale = np.ones((2, 4), np.float32)
    model = jacl.trace(function, {"x": np.ones((1, 2, 4), np.float32), "scale": scale})
    timing = timed(model, {"x": np.ones((5, 2, 4), np.float32), "scale": scale})
    assert (timing.name, len(timing.layers)) == ("model batch 5", 2)


def test_a_model_without_inputs_gets_a_random_sample_unless_its_axes_are_free():
    assert timed(jacl.load_tflite(digits.PATH), layers=False).name == "model batch 1"
    model = jacl.load_tflite(interfaces.convolution())
    with pytest.raises(jacl.ValidationError, match="the model has free axes, so it needs a sample"):
        timed(model)
    assert timed(model, np.ones((2, 6, 7, 3), np.int8)).layers[0].shape == (1, 4, 5, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: timed("model.tflite"), "it must be a Model or a function"),
        (lambda: timed(print, seconds=float("nan")), "seconds is nan"),
        (lambda: timed(jacl.load_tflite(digits.PATH), np.ones(3)), "input 0"),
        (lambda: jax.jit(lambda x: timed(abs, x))(1), "only real calls can be timed"),
    ],
)
def test_a_bad_call_is_refused(call, message):
    with pytest.raises(jacl.ValidationError, match=message):
        call()


def test_a_result_is_plotted_stored_and_pickled(timing, tmp_path):
    widths = [bar.get_width() for bar in timing.plot(Figure().subplots()).patches]
    assert widths == pytest.approx(sorted((1e6 * layer.seconds for layer in timing.layers), reverse=True))
    assert len(timed(abs, 1).plot(Figure().subplots()).patches) == 1
    (tmp_path / "run.json").write_text(json.dumps(timing.to_dict()))
    assert results.load(tmp_path / "run.json")["cases"]["digits batch 3"]["seconds"] == timing.latency
    assert pickle.loads(pickle.dumps(timing)) == timing
