"""The source of a quantized model. It has the float model's interface, and is built anew for each size of input."""

import dataclasses
from typing import Any, NamedTuple, Self

from jacl.graph.free_axes import has_free_axes, pinned, with_tensors
from jacl.graph.in_memory import SIGNATURE_KEY, GraphSource, signature_keys, source_of
from jacl.graph.source import Metadata, Network
from jacl.profiles import ProfileName
from jacl.quantizing.conversion import Converted, convert
from jacl.quantizing.float_form import FloatForm
from jacl.quantizing.recipe import Recipe
from jacl.quantizing.report import QuantizationReport, report_of
from jacl.quantizing.rules import with_declined_layers


class Interface(NamedTuple):
    """What callers know a model by, apart from shapes."""

    signature: str
    input_keys: tuple[str, ...]
    output_keys: tuple[str, ...]
    metadata: Metadata
    stored_metadata: tuple[bytes, bytes]

    @classmethod
    def of(cls, network: Network) -> Self:
        source, (inputs, outputs) = network.source, signature_keys(network)
        key = source.signature or SIGNATURE_KEY
        return cls(key, tuple(inputs), tuple(outputs), source.metadata, source.stored_metadata)

    def source(self, converted: Converted) -> "QuantizedSource":
        source = source_of(converted.graph, converted.names, self.input_keys, self.output_keys)
        fields = {field.name: getattr(source, field.name) for field in dataclasses.fields(source)}
        fields |= self._asdict() | {"signatures": {self.signature: (self.input_keys, self.output_keys)}}
        return QuantizedSource(**fields)


@dataclasses.dataclass(frozen=True, eq=False)
class QuantizedSource(GraphSource):
    """A quantized graph, and how it came about.

    Attributes:
        report: What `quantize_model` chose. A trained model has none.
        origin: If the model has free axes: the float network, and the recipe, which holds for any size.
    """

    report: QuantizationReport | None = None
    origin: tuple[Network, Recipe] | None = None

    def translate(self, profile: ProfileName) -> Network:
        shapes = [self.tensors[index].shape for index in self.inputs]
        if self.origin is None or shapes == [value.spec.shape for value in self.graph.inputs]:
            network = super().translate(profile)
            return dataclasses.replace(network, graph=with_declined_layers(network.graph, profile))
        floats, recipe = self.origin
        network = pinned(floats.source, dict(enumerate(shapes))).translate(floats.profile)
        if network.problems:
            return network
        resized = dataclasses.replace(recipe, form=FloatForm.of(network, recipe.request).named_like(recipe.form))
        return Interface.of(floats).source(convert(resized, recipe.request.float_io)).translate(profile)


def quantized_source(recipe: Recipe, floats: Network) -> QuantizedSource:
    """Return the source that a finished recipe describes."""
    source, theirs = Interface.of(floats).source(convert(recipe, recipe.request.float_io)), floats.source
    ends = zip((*source.inputs, *source.outputs), (*theirs.inputs, *theirs.outputs), strict=True)
    source = with_tensors(source, {ours: {"free_axes": theirs.tensors[index].free_axes} for ours, index in ends})
    origin = (floats, _without_data(recipe)) if has_free_axes(theirs) else None
    return dataclasses.replace(source, report=report_of(recipe), origin=origin)


def _without_data(recipe: Recipe) -> Recipe:
    weights = {name: dataclasses.replace(rounded, values=None) for name, rounded in recipe.weights.items()}
    emptied: dict[str, Any] = {name: {} for name in ("statistics", "measures", "histograms", "sensitivities")}
    return dataclasses.replace(recipe, calibration=None, samples=(), weights=weights, **emptied)
