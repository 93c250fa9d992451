"""Runs the graph of one sample over a batch."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jacl.core.explanation import Target
from jacl.core.primitives import HeldWeakly, dispatch_at_lowering, embed
from jacl.core.sharding import BatchSplit, batch_split, on_mesh_of, with_inferred_sharding
from jacl.graph.interpreter import run_graph
from jacl.graph.ir import Graph, Stored
from jacl.graph.passes.drop_dead_nodes import drop_unused_constants
from jacl.graph.pipeline import specialize
from jacl.kernels.backend import BackendName, current_backend, use_backend
from jacl.kernels.cpu.instruction_sets.host import usable_cores

Run = Callable[..., list[jax.Array]]

# Chunks bound the memory that a batch takes, as estimated by the int32 sums of the widest layer that XLA runs.
_BYTES_PER_CORE = 2**24
_GPU_BYTES = 2**31


@dataclasses.dataclass(frozen=True, eq=False)
class Embedded:
    """A model's constants, to be compiled into its program. It hashes by identity."""

    constants: Mapping[int, Stored] = dataclasses.field(repr=False)


Constants = Embedded | Mapping[int, Stored]


def run_batch(
    graph: Graph, constants: Constants, inputs: Sequence[jax.Array], batched: tuple[bool, ...], *, fuse: bool = True
) -> list[jax.Array]:
    """Return the outputs of a prepared graph for a batch.

    Args:
        graph: A graph without state or dead nodes, whose constants come apart from it.
        constants: Its constants. Unless they are `Embedded`, they are arguments of the compiled program.
        inputs: The stored values of its inputs.
        batched: For each input, whether it has a batch axis.
        fuse: Whether passes for the target may rewrite the graph.
    """
    leaves, structure = ([], constants) if isinstance(constants, Embedded) else jax.tree.flatten(constants)
    run = functools.partial(dispatch_at_lowering, _BatchRequest(graph, structure, batched, fuse, current_backend()))
    samples = [array for array, mapped in zip(inputs, batched, strict=True) if mapped]
    with on_mesh_of(samples):
        return with_inferred_sharding(run, samples)(*inputs, *leaves)


@dataclasses.dataclass(frozen=True)
class _BatchRequest(HeldWeakly):
    """`constants` is `Embedded`, or the tree structure of constants that follow the inputs as operands."""

    graph: Graph = dataclasses.field(repr=False)
    constants: Embedded | jax.tree_util.PyTreeDef = dataclasses.field(repr=False)
    batched: tuple[bool, ...]
    fuse: bool
    backend: BackendName
    batched_operands = ()

    def explain(self, operands: Sequence[object], target: Target) -> None:
        return None

    def result_types(self, operands: Sequence[jax.core.ShapedArray]) -> list[jax.core.ShapedArray] | None:
        """Read the types from the graph, unless there is a mesh or a symbolic batch size."""
        sizes = [x.shape[0] for x, mapped in zip(operands, self.batched, strict=False) if mapped]
        has_mesh = not jax.sharding.get_abstract_mesh().empty or any(not x.sharding.mesh.empty for x in operands)
        if has_mesh or not all(isinstance(size, int) for size in sizes):
            return None
        batch, specs = sizes[0] if sizes else 1, [value.spec for value in self.graph.outputs]
        shapes = [spec.shape if batch == 1 else (batch, *spec.shape[spec.shape[:1] == (1,) :]) for spec in specs]
        return [jax.core.ShapedArray(shape, spec.dtype) for shape, spec in zip(shapes, specs, strict=True)]

    def implementation(self, target: Target) -> Run:
        return functools.partial(self._run, target)

    def _run(self, target: Target, *operands: jax.Array) -> list[jax.Array]:
        inputs, leaves = operands[: len(self.batched)], operands[len(self.batched) :]
        if split := self._split(target, inputs):
            run = self.implementation(dataclasses.replace(target, devices=1))
            return split.map(run, (*self.batched, *[False] * len(leaves)))(*operands)
        with use_backend(self.backend):  # Lowering may come after the user's own context has ended.
            graph = self._graph_for(target, leaves, _batch_size(inputs, self.batched))
            return self._run_samples(graph, inputs, _chunk_size(graph, target))

    def _split(self, target: Target, inputs: Sequence[jax.Array]) -> BatchSplit | None:
        """Return how each GPU can run the whole graph on its own samples, with the fused kernels, or None."""
        if target.platform != "cuda" or target.exported or target.mapped or self.backend == "xla":
            return None
        splits = {batch_split(x, target.devices) for x, mapped in zip(inputs, self.batched, strict=True) if mapped}
        return splits.pop() if len(splits) == 1 else None

    def _graph_for(self, target: Target, leaves: Sequence[jax.Array], samples: int) -> Graph:
        """Join the graph and its constants, and apply the passes for the target."""
        held = self.constants
        constants = held.constants if isinstance(held, Embedded) else jax.tree.unflatten(held, leaves)
        graph = drop_unused_constants(dataclasses.replace(self.graph, constants=constants))
        return specialize(graph, target, min(samples, _chunk_size(graph, target) or samples)) if self.fuse else graph

    def _run_samples(self, graph: Graph, inputs: Sequence[jax.Array], chunk_size: int | None) -> list[jax.Array]:
        samples = [array for array, mapped in zip(inputs, self.batched, strict=True) if mapped]

        def run_one(*sample: jax.Array) -> list[jax.Array]:
            own = iter(sample)
            arrays = [next(own) if mapped else array for array, mapped in zip(inputs, self.batched, strict=True)]
            # Constants are embedded here, inside any loop: XLA does not see that an array from outside is a constant.
            constants = (
                jax.tree.map(embed, graph.constants) if isinstance(self.constants, Embedded) else graph.constants
            )
            return run_graph(dataclasses.replace(graph, constants=constants), arrays)

        if all(array.shape[0] == 1 for array in samples):
            return run_one(*samples)
        # Mapping over samples makes any batch size that is built into the graph harmless.
        results = _in_chunks(jax.vmap(run_one), [array[:, None] for array in samples], chunk_size)
        return [result[:, 0] if result.shape[1:2] == (1,) else result for result in results]


def _batch_size(inputs: Sequence[jax.Array], batched: Sequence[bool]) -> int:
    """A symbolic size counts as 1: such a program is exported, and is not fused."""
    size = next((x.shape[0] for x, mapped in zip(inputs, batched, strict=True) if mapped), 1)
    return max(size, 1) if isinstance(size, int) else 1


def _chunk_size(graph: Graph, target: Target) -> int | None:
    """Return how many samples to run at once, or None for all. A loop would hinder sharding and symbolic sizes."""
    if target.platform is None or target.devices > 1 or target.exported:
        return None
    widest = max((math.prod(value.spec.shape) for node in graph.nodes for value in node.outputs), default=0)
    sample_bytes = 4 * max(widest, 1)
    if target.platform == "cpu":
        return usable_cores() * max(_BYTES_PER_CORE // sample_bytes, 1)
    return max(_GPU_BYTES // sample_bytes, 1)


def _in_chunks(run: Run, samples: Sequence[jax.Array], most: int | None) -> list[jax.Array]:
    """Loop over equal chunks. The last overlaps the one before it, so `run` compiles once and nothing is copied."""
    total = samples[0].shape[0]
    if most is None or total <= most:
        return run(*samples)
    count = -(-total // most)
    size = -(-total // count)
    run = jax.jit(run)

    def run_chunk(index: jax.Array, results: list[jax.Array]) -> list[jax.Array]:
        start = jnp.minimum(index * size, total - size)
        parts = run(*(lax.dynamic_slice_in_dim(array, start, size) for array in samples))
        return [
            lax.dynamic_update_slice_in_dim(whole, part, start, 0) for whole, part in zip(results, parts, strict=True)
        ]

    shapes = jax.eval_shape(run, *(array[:size] for array in samples))
    return lax.fori_loop(0, count, run_chunk, [jnp.zeros((total, *part.shape[1:]), part.dtype) for part in shapes])
