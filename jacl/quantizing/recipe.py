"""All that is known and decided while a network is quantized. Each stage takes a recipe, and returns a fuller one."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jacl.core.quantization import Quantization
from jacl.graph.ir import Node, Value
from jacl.quantizing.calibration import Calibration, Samples
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.gradients import gradients
from jacl.quantizing.histogram import Histogram
from jacl.quantizing.parameters import RoundedWeights
from jacl.quantizing.probe import UNBOUNDED, Range, Tensors
from jacl.quantizing.quality import ErrorMeasure
from jacl.quantizing.request import Request
from jacl.quantizing.rules import Precision
from jacl.quantizing.statistics import Statistics


class Choice(NamedTuple):
    """A node's precision, and why it has it."""

    precision: Precision
    reason: str


class Smoothing(NamedTuple):
    """A dynamic-range layer reads `(x - shift) / factors`, and its weights and its bias make up for that."""

    shift: np.ndarray
    factors: np.ndarray


class LayerSensitivity(NamedTuple):
    """What an error in a layer does to the outputs.

    Attributes:
        gains: For each output channel, the sum of the squared gradients in one sample.
        rows: For a fully connected layer, rows of its input, among which those that matter are more frequent.
    """

    gains: np.ndarray
    rows: np.ndarray | None


class Measurement(NamedTuple):
    """The quantized network against the float one: the errors of the judged values, and the plain RMS error of all."""

    outputs: Mapping[str, float]
    values: Mapping[str, float]

    @property
    def error(self) -> float:
        return max(self.outputs.values(), default=0.0)


def _mapping() -> Any:
    return dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """The fields are in the order of the stages that fill them. Values and nodes go by their names in `form`.

    Attributes:
        calibration: The data and the float programs. A finished recipe has none.
        statistics: What each float value and constant has held.
        samples: Some of the data, for the stages that run the network again.
        limits: For a value that holds a mask, the range beyond which nothing that reads it can tell a difference.
        measures: How to count the errors of each value that shows the quality.
        histograms: Each value's, in which an element counts by its squared gradient.
        sensitivities: Each layer's.
        factors: For an equalized value, the numbers by which its channels are divided.
        ranges: What the scale of each value must cover, in int8 and in int16.
        reaches: For weights that start at zero, the magnitude that their scale must cover.
        smoothings: For some layers, what applies if they become dynamic-range ones.
        choices: Each node's precision, which gives its results their dtype.
        interface: The integer dtype of each float input and output, for a model that is to have such.
        scales: The quantization of each value, in each dtype that it takes.
        weights: Those of each layer, and the table of each dynamic-range lookup.
        biases: Each layer's, as real values.
    """

    request: Request
    form: FloatForm
    calibration: Calibration | None
    statistics: Mapping[str, Statistics] = _mapping()
    samples: Sequence[Samples] = ()
    limits: Mapping[str, Range] = _mapping()
    measures: Mapping[str, ErrorMeasure] = _mapping()
    histograms: Mapping[str, Histogram] = _mapping()
    sensitivities: Mapping[str, LayerSensitivity] = _mapping()
    factors: Mapping[str, np.ndarray] = _mapping()
    ranges: Mapping[np.dtype, Mapping[str, Range]] = _mapping()
    reaches: Mapping[str, float] = _mapping()
    smoothings: Mapping[str, Smoothing] = _mapping()
    choices: Mapping[str, Choice] = _mapping()
    interface: Mapping[str, np.dtype] = _mapping()
    scales: Mapping[tuple[str, np.dtype], Quantization] = _mapping()
    weights: Mapping[str, RoundedWeights] = _mapping()
    biases: Mapping[str, np.ndarray] = _mapping()
    measurement: Measurement | None = None

    def precision(self, node: Node) -> Precision:
        return self.choices[self.form.name(node)].precision

    def limits_of(self, name: str) -> Range:
        return self.limits.get(name, UNBOUNDED)

    def equalized(self, name: str, array: np.ndarray) -> np.ndarray:
        """Return the float network's values as the quantized network holds them."""
        return array / self.factors[name] if name in self.factors else array

    def constant(self, node: Node, value: Value) -> np.ndarray:
        """Return the real values of a constant operand, other than weights and biases."""
        return self.equalized(self.form.operand_name(node, value), self.form.values(value))

    def sample_count(self) -> int:
        return sum(len(group.samples) for group in self.samples)

    def backpropagate(self) -> Iterator[tuple[FloatForm, Tensors, Tensors]]:
        """Yield the values and their gradients for each chunk of the samples, in a random direction of the outputs."""
        random = np.random.default_rng(0)
        for sized, samples in self.samples:
            for chunk in sized.probe.chunks(samples):
                stored = sized.probe.run(chunk)
                tensors = sized.probe.named(stored, len(chunk))
                sources = filter(tensors.__contains__, self.measures)
                directions = {name: self.measures[name].cotangent(tensors[name], random) for name in sources}
                yield sized.form, tensors, gradients(sized.form, sized.probe, stored, directions)
