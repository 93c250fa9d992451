"""What the quantizer did, as a table for terminals and notebooks."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from jacl.core.display import Table, as_html, as_text, counted
from jacl.graph.rewrites.decompose import function_of
from jacl.profiles import ProfileName
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.rules import is_float


class QuantizedLayer(NamedTuple):
    """One row of a `QuantizationReport`.

    Attributes:
        tensor: The name of the layer's result in the float model, or of a part of that layer.
        operator: What it computes.
        precision: "int8", "int16", "dynamic" or "float32".
        weights: The dtype of its weights or its table, or None if it has none.
        reason: Why it has that precision. A percentage is an estimate for the error of the outputs.
        error: The RMS error of its result over the RMS value, with what it inherits, and without masks. It is None
            if there were no data, or if the result holds no real numbers.
    """

    tensor: str
    operator: str
    precision: str
    weights: str | None
    reason: str
    error: float | None


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class QuantizationReport:
    """What `quantize_model` chose for each layer, why, and with what error. It prints as a table.

    Attributes:
        profile: The runtime among whose kernels it chose.
        samples: The number of calibration samples on which the errors were measured.
        layers: A row for each layer that reads floats in the float model.
        errors: The error of each output as a share of its spread, by name. For classes or detections, it is that of the
            scores from which they come.
    """

    profile: ProfileName
    samples: int
    layers: tuple[QuantizedLayer, ...]
    errors: Mapping[str, float]

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())

    def _parts(self) -> list[str | Table]:
        rows = [
            [
                row.tensor,
                row.operator,
                row.precision,
                row.weights or "",
                "" if row.error is None else f"{row.error:.2%}",
                row.reason,
            ]
            for row in self.layers
        ]
        counts = collections.Counter(row.precision for row in self.layers)
        summary = ", ".join(f"{count} {precision}" for precision, count in counts.most_common())
        samples = counted(self.samples, "calibration sample")
        errors = [
            f"The error of {name!r} is {error:.2%} of its spread, on {samples}." for name, error in self.errors.items()
        ]
        return [
            Table(["Tensor", "Operator", "Precision", "Weights", "Error", "Why"], rows, {"Error"}),
            f"{counted(len(rows), 'layer')} for profile {self.profile!r}: {summary}.",
            *(errors if self.samples else ["Without data, no error was measured."]),
        ]


def report_of(recipe: Recipe) -> QuantizationReport:
    """Describe a finished recipe."""
    form, layers = recipe.form, []
    outputs, errors = recipe.measurement or ({}, {})
    for node in (node for node in form.graph.nodes if any(map(is_float, node.operands))):
        name = form.name(node)
        precision, reason = recipe.choices[name]
        weights = recipe.weights[name].stored.dtype.name if name in recipe.weights else None
        layers.append(QuantizedLayer(name, function_of(node), precision.value, weights, reason, errors.get(name)))
    return QuantizationReport(
        profile=recipe.request.profile, samples=recipe.sample_count(), layers=tuple(layers), errors=dict(outputs)
    )
