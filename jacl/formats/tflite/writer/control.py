"""Loops and branches. Each region becomes a subgraph."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jacl.core import dtypes
from jacl.core.spec import Spec
from jacl.formats.tflite.writer.contents import FileOperator
from jacl.formats.tflite.writer.emission import Emission, emits
from jacl.formats.tflite.writer.nodes import write_region
from jacl.graph.ir import Graph, Value
from jacl.graph.rewrites.editor import Editor
from jacl.ops.elementwise.binary import add
from jacl.ops.elementwise.logic import less

_COUNTER = Spec((), dtypes.INT32)


@emits("branch")
def _branch(node: Emission) -> None:
    sides = zip(("Then", "Else"), node.node.regions, strict=True)
    _call(node, "IF", dict(sides), _arguments(node), _results(node))


@emits("while_loop")
def _while_loop(node: Emission) -> None:
    _call(node, "WHILE", dict(zip(("Cond", "Body"), node.node.regions, strict=True)), _arguments(node), _results(node))


@emits("counted_loop")
def _counted_loop(node: Emission) -> None:
    """The loop gains a last argument, which counts the steps that are left down to 0."""
    (body,) = node.node.regions
    steps = node.scope.target.integers(f"{node.name}/steps", node.node.keywords["steps"])
    left = node.scope.target.declare(f"{node.name}/left", _COUNTER)
    regions = {"Cond": _has_steps_left(body.inputs), "Body": _counting_down(body)}
    _call(node, "WHILE", regions, [*_arguments(node), steps], [*_results(node), left])


def _has_steps_left(arguments: Sequence[Value]) -> Graph:
    editor = Editor()
    inputs = [*(editor.placeholder(value.spec) for value in arguments), editor.placeholder(_COUNTER)]
    return editor.finish(inputs, [editor.apply(less, editor.constant(np.array(0, np.int32)), inputs[-1])])


def _counting_down(body: Graph) -> Graph:
    editor = Editor(body)
    counter = editor.placeholder(_COUNTER)
    left = editor.apply(add, counter, editor.like(counter, -1), overflow="wrap")
    counting = editor.finish([*body.inputs, counter], [*body.outputs, left])
    return dataclasses.replace(counting, nodes=(*body.nodes, *counting.nodes))


def _arguments(node: Emission) -> list[int]:
    return [node.scope.stored(value, f"{node.name}/argument") for value in node.node.operands]


def _results(node: Emission) -> list[int]:
    """The last result counts the steps of loops, for jacl's own limit."""
    return [node.scope.write(value, node.name) for value in node.node.outputs[:-1]]


def _call(node: Emission, name: str, regions: dict[str, Graph], arguments: list[int], results: list[int]) -> None:
    fields = {
        f"{role}SubgraphIndex": write_region(node.scope.file, region, f"{node.name}/{role.lower()}")
        for role, region in regions.items()
    }
    node.add(FileOperator(name, arguments, results, name.title(), fields))
