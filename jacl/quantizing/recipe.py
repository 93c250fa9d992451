"""Brings a float model to the form that is quantized, calibrates it, and decides every scale."""

import dataclasses
import itertools
import warnings
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from jax.typing import DTypeLike

from jacl.core import dtypes
from jacl.core.config import read_dtype, real
from jacl.core.errors import require
from jacl.core.quantization import Quantization
from jacl.graph.in_memory import GraphSource, signature_keys, source_of
from jacl.graph.ir import Graph, Node, Value
from jacl.graph.rewrites.decompose import function_of
from jacl.graph.rewrites.editor import Editor, call_again, rewrite, tidy
from jacl.graph.rewrites.fold_layers import fold_layers
from jacl.graph.rewrites.integer_forms import integer_forms
from jacl.graph.rewrites.standard_forms import WEIGHT_LAYOUTS, standard_forms
from jacl.graph.source import Network
from jacl.models.model import Model, network_of, sized_for
from jacl.models.unchanged import unchanged_network
from jacl.ops.linear.matrix import matmul
from jacl.ops.quantization.conversion import dequantize
from jacl.profiles import ProfileName, read_profile
from jacl.quantizing.calibration import Batch, Calibration, arrays_of
from jacl.quantizing.rules import Rule, is_float, replaced_functions, rule_for
from jacl.quantizing.scales import choose_scales

Layers = Collection[str | int] | str


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """All that quantizing a network decides, apart from the values of its parameters.

    Attributes:
        source: The float network, in the form that is quantized.
        names: The name of each of its values, by id.
        scales: The quantization of each of its float values, by id.
        floors: See `Calibration`.
        means: See `Calibration`.
    """

    source: GraphSource
    profile: ProfileName
    dtype: np.dtype
    names: Mapping[int, str]
    rules: Mapping[Node, Rule]
    scales: Mapping[int, Quantization]
    floors: Mapping[int, float]
    means: Mapping[int, np.ndarray]


def make_recipe(
    model: Model, batches: Iterable[Batch], profile: str, activations: DTypeLike, keep_float: Layers, percentile: float
) -> Recipe:
    """Check the arguments of `quantize_model`, and calibrate."""
    network = unchanged_network(model)
    name, dtype = read_profile("profile", profile), read_dtype("activations", activations)
    require(dtype in (dtypes.INT8, dtypes.INT16), "activations", dtype, "it must be int8, or int16 for 16x8")
    percentile = real(50, 100)("percentile", percentile)
    is_batches = isinstance(batches, Iterable) and not isinstance(batches, str | Mapping)
    require(
        is_batches, "batches", f"a {type(batches).__name__}", "it must be an iterable of arrays, or of tuples of them"
    )
    if getattr(batches, "ndim", None) == len(model.inputs[0].shape):  # One array of samples is one batch.
        batches = [batches]  # type: ignore[list-item]
    if any(info.free_axes for info in model.inputs):  # They get the lengths that they have in the first batch.
        peeked, batches = itertools.tee(batches)
        network = next((network_of(sized_for(model, arrays_of(first))) for first in peeked), network)
    spared = _positions(network, keep_float)
    graph = _float_form(network, spared, replaced_functions(name, dtype))
    source = source_of(graph, _names(network, graph), *signature_keys(network))
    floats = source.translate(name)
    names = {value.id: floats.names[index] for index, value in source.graph.tensors.items()}
    kept = {value.id for node in graph.nodes if node.origin and node.origin.layer in spared for value in node.outputs}
    kept |= {graph.tensors[index].id for at in spared for index in network.results(at) if index in graph.tensors}
    rules = _rules(source.graph, kept, names, name, dtype)
    calibration = Calibration(floats, keeps_histograms=percentile < 100)
    calibration.run(batches)
    scales = choose_scales(source.graph, rules, calibration.observers, dtype, percentile)
    return Recipe(source, name, dtype, names, rules, scales, calibration.floors, calibration.means)


def _positions(network: Network, layers: Layers) -> set[int]:
    """Return the layers that are given by position, by operator or by a result's name, or that of a part of it."""
    rule = "it must hold the names of layers' results or operators, or their positions"
    require(isinstance(layers, Collection), "keep_float", layers, rule)
    spellings = [
        {position, layer.operator, *(network.names[index] for index in network.results(position))}
        for position, layer in enumerate(network.source.layers)
    ]
    found = set()
    for wanted in [layers] if isinstance(layers, str) else layers:
        whole = wanted.rpartition("/")[0] if isinstance(wanted, str) else None
        matches = [at for at, known in enumerate(spellings) if wanted in known]
        matches = matches or [at for at, known in enumerate(spellings) if whole in known]
        require(matches, "an item of keep_float", wanted, "no layer has that result, operator or position")
        found.update(matches)
    return found


def _float_form(network: Network, spared: Collection[int], replaced: Collection[str]) -> Graph:
    graph = rewrite(tidy(network.graph), _with_float_weights)
    values = [*graph.inputs, *(value for node in graph.nodes for value in node.outputs)]
    quantized = next((value for value in values if value.spec.quantization is not None), None)
    require(quantized is None, "a tensor of the model", quantized and quantized.spec, "the model must be a float one")
    require(any(map(is_float, values)), "model", "without float32 tensors", "only those can be quantized")
    return fold_layers(integer_forms(standard_forms(graph), replaced), spared)


def _with_float_weights(editor: Editor, node: Node) -> Value | None:
    """Dynamic-range layers get their weights back as floats."""
    if node.operator not in (*WEIGHT_LAYOUTS, matmul) or not is_float(node.operands[0]):
        return None
    x, w, *bias = node.operands
    return None if w.spec.quantization is None else call_again(editor, node, x, editor.call(dequantize, w), *bias)


def _names(network: Network, graph: Graph) -> dict[int, str]:
    """Values keep the names that they have in the model. A new one is named as a part of its layer."""
    names = {value.id: network.names[index] for index, value in graph.tensors.items()}
    names |= {value.id: network.names[at] for value, at in zip(graph.inputs, network.source.inputs, strict=True)}
    taken = set(names.values())
    for node in graph.nodes:
        results = network.results(node.origin.layer) if node.origin else []
        for value in node.outputs:
            if value.id not in names and results:
                stem = f"{network.names[results[0]]}/{function_of(node)}"
                names[value.id] = next(name for at in itertools.count() if (name := f"{stem}_{at}") not in taken)
                taken.add(names[value.id])
    return names


def _rules(
    graph: Graph, kept: Collection[int], names: Mapping[int, str], profile: ProfileName, dtype: np.dtype
) -> dict[Node, Rule]:
    """Give each node its rule, and warn of those that stay in float without being asked to."""
    rules: dict[Node, Rule] = {}
    in_float: set[int] = set()
    forced = []
    for node in graph.nodes:
        rule, is_kept = rule_for(node, graph.constants, profile, dtype), node.outputs[0].id in kept
        if rule is Rule.FLOAT and not is_kept and any(map(is_float, node.operands)):
            forced.append(f"{names[node.outputs[0].id]} ({function_of(node)})")
        # Moving values between two float layers is no reason to round them.
        computed = [value.id for value in node.operands if is_float(value) and value.id not in graph.constants]
        follows_floats = rule in (Rule.SHARES, Rule.READS) and computed and in_float.issuperset(computed)
        rules[node] = Rule.FLOAT if is_kept or follows_floats else rule
        if rules[node] is Rule.FLOAT:
            in_float.update(value.id for value in node.outputs)
    if forced:
        message = f"these layers stay in float, because they have no {dtype} kernel under profile {profile!r}"
        warnings.warn(f"{message}: {', '.join(forced)}", stacklevel=4)
    return rules
