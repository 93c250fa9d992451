"""Operators that run other subgraphs: loops, branches and composites."""

from collections.abc import Mapping, Sequence

import numpy as np

from jacl.core import dtypes
from jacl.core.spec import Spec
from jacl.formats.tflite.file import Subgraph
from jacl.formats.tflite.limits import MOST_UNROLLED_STEPS
from jacl.formats.tflite.tensor_lists import with_list_updates
from jacl.formats.tflite.translation import FLOAT, NUMBERS, Translation, Unsupported, translates
from jacl.formats.tflite.variables import Variables
from jacl.graph.control_flow import MOST_STEPS, STEP_COUNT, branch, count_steps, counted_loop, has_loop, while_loop
from jacl.graph.ir import Graph, Value
from jacl.ops.elementwise.binary import minimum
from jacl.ops.elementwise.logic import equal, less, select
from jacl.ops.movement.shape import TileConfig, tile


@translates("STABLEHLO_COMPOSITE", NUMBERS)
def _composite(node: Translation) -> tuple[Value, ...]:
    return _inline(node, called_subgraph(node, "Decomposition"), _arguments(node))


@translates("IF", NUMBERS)
def _if(node: Translation) -> tuple[Value, ...]:
    _require_one_bool([node.spec(0)])
    (condition, *arguments), sides = _arguments(node), (called_subgraph(node, "Then"), called_subgraph(node, "Else"))
    if (known := node.builder.known(condition)) is not None:
        return _inline(node, sides[0 if known.item() else 1], arguments)
    return _branch(node, condition, arguments, [_branch_region(node, side, arguments) for side in sides])


@translates("STABLEHLO_CASE", (*FLOAT, "int32"))
def _case(node: Translation) -> tuple[Value, ...]:
    """Each branch has a node that runs it or gives zeros. An index that names no branch takes the last."""
    index, arguments = node.reshaped(node.input(0), ()), _arguments(node)[1:]
    graphs = [called_subgraph(node, f"Branch{at}") for at in range(max(len(node.layer.options), 1))]
    regions = [_branch_region(node, graph, arguments) for graph in graphs]
    zeros = _zeros_region(node, arguments, _specs(regions[0].outputs))
    numbers = [node.builder.constant(np.array(at, np.int32)) for at in range(len(regions))]
    index = node.call(minimum, index, numbers[-1])
    index = node.call(select, node.call(less, index, numbers[0]), numbers[-1], index)
    results: Sequence[Value] = ()
    for number, region in zip(numbers, regions, strict=True):
        is_taken = node.call(equal, index, number)
        own = _branch(node, is_taken, arguments, [region, zeros])
        results = [node.call(select, is_taken, *pair) for pair in zip(own, results, strict=False)] or own
    return tuple(results)


def _branch_region(node: Translation, graph: Subgraph, arguments: Sequence[Value]) -> Graph:
    return _region(node, graph, arguments, _known(node, dict(enumerate(arguments))))


def _zeros_region(node: Translation, arguments: Sequence[Value], results: Sequence[Spec]) -> Graph:
    builder = node.builder.for_region()
    inputs = list(map(builder.placeholder, _specs(arguments)))
    zeros = [(builder.constant(np.zeros((), spec.dtype)), TileConfig(repeats=spec.shape)) for spec in results]
    return builder.finish(inputs, [builder.call(tile, zero, config=config) for zero, config in zeros])


def _branch(
    node: Translation, condition: Value, arguments: Sequence[Value], regions: Sequence[Graph]
) -> tuple[Value, ...]:
    first, second = (_specs(region.outputs) for region in regions)
    if first != second:
        raise Unsupported(f"one branch gives {_listed(first)}, and another {_listed(second)}")
    return node.builder.control_flow(branch, [condition, *arguments], regions, [*first, STEP_COUNT])[:-1]


@translates("WHILE", NUMBERS)
def _while(node: Translation) -> tuple[Value, ...]:
    condition, body, arguments = called_subgraph(node, "Cond"), called_subgraph(node, "Body"), _arguments(node)
    try:
        regions = _loop_regions(node, condition, body, arguments)
    except Unsupported as error:
        return _unrolled(node, condition, body, arguments, error)
    results = [*_specs(arguments), STEP_COUNT]
    steps = count_steps(*regions, lambda position: node.builder.known(arguments[position]))
    if steps is not None and steps > MOST_STEPS:
        raise Unsupported(f"it does not end within the limit of {MOST_STEPS:,} steps")
    if steps is None or has_loop(regions[1]):
        return node.builder.control_flow(while_loop, arguments, regions, results)[:-1]
    return node.builder.control_flow(counted_loop, arguments, regions[1:], results, steps=steps)[:-1]


def _loop_regions(
    node: Translation, condition: Subgraph, body: Subgraph, arguments: Sequence[Value]
) -> tuple[Graph, Graph]:
    # Converters pass weights and lengths through the loop. Those that the body returns as they are stay constants.
    triples = enumerate(zip(arguments, body.inputs, body.outputs, strict=False))
    fixed = _known(node, {position: value for position, (value, before, after) in triples if before == after})
    regions = _region(node, condition, arguments, fixed), _region(node, body, arguments, fixed)
    _require_one_bool(_specs(regions[0].outputs))
    if (before := _specs(arguments)) != (after := _specs(regions[1].outputs)):
        raise Unsupported(f"its body turns {_listed(before)} into {_listed(after)}")
    return regions


def _unrolled(
    node: Translation, condition: Subgraph, body: Subgraph, arguments: Sequence[Value], obstacle: Unsupported
) -> tuple[Value, ...]:
    """Write out each step of a loop whose shapes depend on its counter, or whose body uses variables."""
    for _ in range(MOST_UNROLLED_STEPS + 1):
        goes_on = _inline(node, condition, arguments)
        _require_one_bool(_specs(goes_on))
        if (known := node.builder.known(goes_on[0])) is None:
            raise obstacle
        if not known.item():
            return tuple(arguments)
        arguments = _inline(node, body, arguments)
    raise Unsupported(f"it does not end within {MOST_UNROLLED_STEPS:,} steps, and must be unrolled because {obstacle}")


def called_subgraph(node: Translation, role: str) -> Subgraph:
    """Return the subgraph that the option `<role>SubgraphIndex` names."""
    graph = node.workspace.graph.called.get(node.option(f"{role}SubgraphIndex"))
    if graph is None:
        raise Unsupported("the graph that it calls is missing")
    return graph


def _arguments(node: Translation) -> list[Value]:
    return [node.input(position) for position in range(len(node.layer.inputs))]


def _known(node: Translation, arguments: Mapping[int, Value]) -> dict[int, np.ndarray]:
    found = {position: node.builder.known(value) for position, value in arguments.items()}
    return {position: values for position, values in found.items() if values is not None}


def _inline(node: Translation, graph: Subgraph, arguments: Sequence[Value]) -> tuple[Value, ...]:
    return node.workspace.call(graph, arguments, node.builder, node.workspace.variables)


def _region(node: Translation, graph: Subgraph, arguments: Sequence[Value], fixed: Mapping[int, np.ndarray]) -> Graph:
    """Translate a subgraph into a graph of its own, which reads constants in place of the `fixed` arguments."""
    builder = node.builder.for_region()
    inputs, variables = list(map(builder.placeholder, _specs(arguments))), Variables(builder)
    read = [builder.constant(fixed[position]) if position in fixed else value for position, value in enumerate(inputs)]
    outputs = node.workspace.call(with_list_updates(graph), read, builder, variables)
    if variables.finish():
        raise Unsupported("variables are not supported where control flow depends on the model's inputs")
    return builder.finish(inputs, [value.with_quantization(None) for value in outputs])


def _specs(values: Sequence[Value]) -> list[Spec]:
    return [value.with_quantization(None).spec for value in values]


def _require_one_bool(specs: Sequence[Spec]) -> None:
    if len(specs) != 1 or specs[0].dtype != dtypes.BOOL or np.prod(specs[0].shape) != 1:
        raise Unsupported(f"its condition is {_listed(specs)}, but it must be one bool")


def _listed(specs: Sequence[Spec]) -> str:
    return ", ".join(map(str, specs)) or "nothing"
