"""The source of a traced model with free axes."""

import dataclasses
import pickle
from collections.abc import Sequence
from typing import NoReturn

from jacl.core.spec import Spec
from jacl.formats.jaxpr.importer import ModelGraphs, read_jaxpr
from jacl.formats.jaxpr.lengths import SymbolicJaxpr, free_axes
from jacl.formats.jaxpr.terms import Shape
from jacl.graph.free_axes import with_tensors
from jacl.graph.in_memory import GraphSource, source_of
from jacl.graph.ir import Graph
from jacl.graph.source import Network
from jacl.profiles import ProfileName


@dataclasses.dataclass(frozen=True, eq=False)
class SymbolicFunction:
    """All that `read_jaxpr` needs. The specs have symbolic lengths."""

    jaxpr: SymbolicJaxpr
    inputs: Sequence[Spec]
    outputs: Sequence[Spec]
    model_graphs: ModelGraphs

    def graph(self, shapes: Sequence[Shape]) -> Graph:
        """Return the graph for inputs of these shapes. Raise `ModelError` if the function does not take them."""
        bindings = self.jaxpr.bindings(shapes)
        inputs = [spec._replace(shape=shape) for spec, shape in zip(self.inputs, shapes, strict=True)]
        return read_jaxpr(self.jaxpr.jaxpr, inputs, self.outputs, self.model_graphs, bindings)

    def source(self, input_keys: Sequence[str], output_keys: Sequence[str]) -> "SymbolicSource":
        """Return the source at placeholder lengths."""
        fixed = source_of(self.graph(self.jaxpr.placeholder_shapes()), {}, input_keys, output_keys)
        ends = zip((*fixed.inputs, *fixed.outputs), (*self.inputs, *self.outputs), strict=True)
        fixed = with_tensors(fixed, {index: {"free_axes": free_axes(spec.shape)} for index, spec in ends})
        fields = {field.name: getattr(fixed, field.name) for field in dataclasses.fields(fixed)}
        return SymbolicSource(**fields, function=self)

    def __reduce__(self) -> NoReturn:
        raise pickle.PicklingError("a model with symbolic lengths holds a jaxpr, which cannot be pickled")


@dataclasses.dataclass(frozen=True, eq=False)
class SymbolicSource(GraphSource):
    """Its graph has placeholder lengths. Once its inputs are pinned to others, it reads the jaxpr again."""

    function: SymbolicFunction

    def translate(self, profile: ProfileName) -> Network:
        shapes = [self.tensors[index].shape for index in self.inputs]
        if shapes == [value.spec.shape for value in self.graph.inputs]:
            return super().translate(profile)
        return source_of(self.function.graph(shapes), {}, self.input_keys, self.output_keys).translate(profile)
