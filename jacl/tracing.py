"""Turns a JAX function into a model: its jaxpr gives the graph, and a `Model` runs it."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from jacl.core.errors import naming, require
from jacl.core.quantization import QuantizedArray
from jacl.core.recording import RecordedCall, RecordedModel
from jacl.core.spec import Spec, abstract, leaves_of, spec_of
from jacl.formats.jaxpr.importer import record_function
from jacl.formats.jaxpr.jaxprs import equations_of
from jacl.formats.jaxpr.lengths import free_axes
from jacl.formats.jaxpr.source import TracedFunction
from jacl.graph.ir import Graph
from jacl.graph.source import Network
from jacl.models.model import Model, build_model
from jacl.models.pytree_inputs import named_arrays
from jacl.models.unchanged import unchanged_network
from jacl.profiles import ProfileName, read_profile


def trace(function: Callable[..., Any], *examples: Any, profile: ProfileName | None = None) -> Model:
    """Turn a JAX function of one sample into a `Model`, which can be quantized, compared and saved.

    The function may call jacl's operators, other models, and the JAX primitives of ordinary networks. What it closes
    over is copied, and becomes constant. Compound functions such as a softmax become one layer, and biases, batch norms
    and ReLUs are folded into the layers before them.

    Args:
        function: It takes arrays or pytrees of them, and returns the same.
        examples: One for each argument, made of arrays or `jax.ShapeDtypeStruct`s with a leading axis of length 1. Only
            shapes, dtypes and quantizations matter. An input without that axis is shared by a batch. A length from
            `jax.export.symbolic_shape` becomes a free axis.
        profile: The runtime by which all of the function's quantized operators round. By default it is the one that
            their configs and the models that it calls name, or "litert" if there are none.

    Returns:
        A `Model` with an input for each array in the examples, and an output for each in the result.

    Raises:
        ModelError: If the function uses unsupported primitives. The message lists each with its line.

    >>> import jacl, jax, numpy as np
    >>> w = np.ones((4, 3), np.float32)
    >>> jacl.trace(lambda x: jax.nn.softmax(x @ w), np.zeros((1, 4), np.float32))
    <jacl.Model float32[1, 4] -> float32[1, 3], profile 'litert'>
    """
    with naming("trace"):
        require(callable(function), "function", f"a {type(function).__name__}", "it must be callable")
        inputs = _specs("examples", examples)
        rule = "it must be one sample, with a leading axis of length 1"
        is_sample = any(free_axes(x.shape) or x.shape[:1] == (1,) for x in inputs)
        require(is_sample, "the example", ", ".join(map(str, inputs)) or None, rule)
        profile = None if profile is None else read_profile("profile", profile)
    arguments = jax.tree.unflatten(jax.tree.structure(examples, _is_quantized), map(abstract, inputs))
    jaxpr, result = record_function(function, arguments)
    with naming("trace"):
        outputs = _specs("the result", result)
        require(outputs, "the function's result", result, "it must hold at least one array")
        requests = list(_requests(jaxpr))
        models = dict.fromkeys(call.model for call in requests if isinstance(call, RecordedModel))
        networks = {model: unchanged_network(model) for model in models}
        profile = profile or _common_profile(requests, list(networks.values()))
    model_graphs = {model: _graph_under(profile, network) for model, network in networks.items()}
    named_inputs = dict(zip(_input_keys(function, examples), inputs, strict=True))
    named_outputs = dict(zip(_output_keys(result), outputs, strict=True))
    source = TracedFunction(jaxpr, named_inputs, named_outputs, model_graphs, profile).source()
    return build_model(source.translate(profile))


def _is_quantized(node: object) -> bool:
    return isinstance(node, QuantizedArray)


def _specs(name: str, tree: Any) -> list[Spec]:
    leaves = jax.tree.leaves_with_path(tree, _is_quantized)
    return [spec_of(f"{name}{jax.tree_util.keystr(path)}", leaf) for path, leaf in leaves]


def _requests(jaxpr: Any) -> Iterator[object]:
    """Yield each recorded call of an operator or a model, also from under `vmap`."""
    for equation in equations_of(jaxpr):
        request: Any = equation.params.get("request")
        while hasattr(request, "request"):
            request = request.request
        yield request


def _common_profile(requests: Sequence[object], networks: Sequence[Network]) -> ProfileName:
    calls = (call for call in requests if isinstance(call, RecordedCall) and call.operator._rounding)
    configs = (call.static["config"] for call in calls if any(y.quantization for y in leaves_of(call.result)))
    profiles = {config.profile for config in configs if hasattr(config, "profile")}
    profiles |= {network.profile for network in networks if network.source.is_quantized}
    rule = "a model has one: give the configs the same, or pass profile="
    require(len(profiles) <= 1, "the list of the quantized operators' profiles", sorted(profiles), rule)
    return next(iter([*profiles, *(network.profile for network in networks)]), "litert")


def _graph_under(profile: ProfileName, network: Network) -> Graph:
    translated = network if network.profile == profile else network.source.translate(profile)
    translated.require_supported()
    return translated.decoded_graph()


def _input_keys(function: Callable[..., Any], examples: Sequence[Any]) -> list[str]:
    """Name the inputs after the function's parameters, if it has one for each example, and the paths in pytrees."""
    if len(examples) == 1 and _has_named_parts(examples[0]):
        return _distinct([name for name, _ in named_arrays(examples[0])])
    try:
        parameters = list(inspect.signature(function).parameters.values())[: len(examples)]
    except (TypeError, ValueError):
        parameters = []
    names = [item.name for item in parameters if item.kind in (item.POSITIONAL_ONLY, item.POSITIONAL_OR_KEYWORD)]
    if len(names) != len(examples):
        names = ["input"] if len(examples) == 1 else [f"input_{position}" for position in range(len(examples))]
    return _distinct([key for name, tree in zip(names, examples, strict=True) for key, _ in named_arrays(tree, name)])


def _output_keys(result: object) -> list[str]:
    keys = [name for name, _ in named_arrays(result, "" if _has_named_parts(result) else "output")]
    return ["output"] if keys == ["output_0"] else _distinct(keys)


def _has_named_parts(tree: object) -> bool:
    """Return whether a pytree is like a dict or a named tuple, and not an array or a sequence."""
    paths = [path for path, _ in jax.tree.leaves_with_path(tree, _is_quantized)]
    return all(path and isinstance(path[0], jax.tree_util.DictKey | jax.tree_util.GetAttrKey) for path in paths)


def _distinct(names: Sequence[str]) -> list[str]:
    """Put its position before each name if two paths give the same one, as `a_b` and `a["b"]` do."""
    is_distinct = len(set(names)) == len(names)
    return [name if is_distinct else f"{position}_{name}" for position, name in enumerate(names)]
