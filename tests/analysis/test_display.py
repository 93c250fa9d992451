"""What a notebook shows."""

import sys
from xml.etree import ElementTree

import jax
import numpy as np
import pytest
from matplotlib.figure import Figure

import jacl
from tests.analysis.support import chain

MARKUP, SHOWN = "<b>&\x1b[2J\n", r"<b>&\x1b[2J\n"
X = np.int32([[1, 2, 3, 4]])


def cells(displayed):
    return [[cell.text for cell in row] for row in ElementTree.fromstring(displayed._repr_html_()).iter("tr")]


@pytest.fixture(scope="module")
def model():
    return jacl.load_tflite(chain(["x", "a", MARKUP, "c"]))


@pytest.fixture(scope="module")
def comparison(model):
    return jacl.compare(model, {"a": -X, MARKUP: X + np.int32([0, 0, 0, 5]), "c": X}, X)


def test_a_model_shows_its_layers(model):
    assert cells(model)[3] == ["1", "NEG", SHOWN, "int32[1, 4]", None]
    assert cells(jax.tree.map(lambda leaf: leaf, model)) == cells(model)


def test_a_comparison_shows_names_as_text(comparison):
    assert cells(comparison)[2] == ["1", "NEG", "1", "25.00%", "5", SHOWN]
    assert f"layer 1 (NEG), tensor '{SHOWN}'" in str(comparison)
    assert all(line.isprintable() for line in str(comparison).split("\n"))


def test_a_quantized_array_shows_stored_and_real_values():
    array = jacl.QuantizedArray(np.int8([[-128, 4], [6, 127]]), jacl.Quantization([0.5, 0.25], [127, -2], axis=0))
    assert [row[1:] for row in cells(array)[1:]] == [["-128", "-127.5"], ["4", "-61.5"], ["6", "2"], ["127", "32.25"]]


@pytest.mark.parametrize(("shape", "rows"), [((), 2), ((0, 3), 0), ((100, 100), 17)])
def test_a_quantized_array_of_any_size_has_a_short_table(shape, rows):
    assert len(cells(jacl.QuantizedArray(jax.numpy.zeros(shape, np.int8), jacl.Quantization(1.0)))) == rows


def test_a_quantized_array_without_values_can_be_shown():
    spec = jacl.QuantizedArray(jax.ShapeDtypeStruct((2,), np.int8), jacl.Quantization(1.0))
    assert "int8[2]" in spec._repr_html_()
    assert jax.tree.map(lambda leaf: "placeholder", spec)._repr_html_() is None


def test_a_comparison_plots_its_shares(comparison):
    axes = Figure().subplots()
    assert comparison.plot(axes) is axes
    assert [bar.get_width() for bar in axes.patches] == [0, 25, 100]
    assert axes.patches[1].get_facecolor() != axes.patches[2].get_facecolor()


def test_plotting_without_matplotlib_says_what_to_install(comparison, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        comparison.plot()
