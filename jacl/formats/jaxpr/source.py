"""The source of a traced model."""

import dataclasses
import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from jacl.core.spec import Spec
from jacl.formats.jaxpr.importer import ModelGraphs, read_jaxpr
from jacl.formats.jaxpr.jaxprs import Bindings
from jacl.formats.jaxpr.lengths import SymbolicLengths, free_axes
from jacl.formats.jaxpr.terms import Shape
from jacl.graph.free_axes import with_tensors
from jacl.graph.in_memory import GraphSource, source_of, under_profile
from jacl.graph.source import Network
from jacl.profiles import ProfileName


@dataclasses.dataclass(frozen=True, eq=False)
class TracedFunction:
    """A closed jaxpr, with the spec of each input and output by its name. Lengths may be symbolic."""

    jaxpr: Any
    inputs: Mapping[str, Spec]
    outputs: Mapping[str, Spec]
    model_graphs: ModelGraphs
    profile: ProfileName

    def source(self) -> GraphSource:
        """Return the model's source. One with free axes has placeholder lengths."""
        if not any(free_axes(spec.shape) for spec in self.inputs.values()):
            return self.source_at([spec.shape for spec in self.inputs.values()], None)
        lengths = SymbolicLengths(self.jaxpr)
        shapes = lengths.placeholder_shapes()
        fixed = self.source_at(shapes, lengths.bindings(shapes))
        ends = zip((*fixed.inputs, *fixed.outputs), (*self.inputs.values(), *self.outputs.values()), strict=True)
        fixed = with_tensors(fixed, {index: {"free_axes": free_axes(spec.shape)} for index, spec in ends})
        fields = {field.name: getattr(fixed, field.name) for field in dataclasses.fields(fixed)}
        return SymbolicSource(**fields, function=self, lengths=lengths)

    def source_at(self, shapes: Sequence[Shape], bindings: Bindings | None) -> GraphSource:
        inputs = [spec._replace(shape=shape) for spec, shape in zip(self.inputs.values(), shapes, strict=True)]
        graph = read_jaxpr(self.jaxpr, inputs, list(self.outputs.values()), self.model_graphs, bindings)
        # Only the nodes of a called model have an origin, and they follow the profile already.
        graph = under_profile(graph, self.profile, lambda node: node.origin is None)
        return dataclasses.replace(source_of(graph, {}, list(self.inputs), list(self.outputs)), profile=self.profile)

    def __reduce__(self) -> NoReturn:
        raise pickle.PicklingError("a model with symbolic lengths holds a jaxpr, which cannot be pickled")


@dataclasses.dataclass(frozen=True, eq=False)
class SymbolicSource(GraphSource):
    """Its graph has placeholder lengths. Once its inputs are pinned to others, it reads the jaxpr again."""

    function: TracedFunction
    lengths: SymbolicLengths

    def translate(self, profile: ProfileName) -> Network:
        shapes = [self.tensors[index].shape for index in self.inputs]
        if shapes == [value.spec.shape for value in self.graph.inputs]:
            return super().translate(profile)
        return self.function.source_at(shapes, self.lengths.bindings(shapes)).translate(profile)
