"""The generated CPU kernels as a row of the selection table: whether they take a call, and running one alone."""

import dataclasses
from typing import Any

import jax

from jacl.core.explanation import Target
from jacl.kernels.broadcasting import as_one_map
from jacl.kernels.call import Call
from jacl.kernels.cpu import products
from jacl.kernels.cpu.instruction_sets.host import host_instruction_set, why_no_instruction_set
from jacl.kernels.cpu.lowering import LOWERINGS
from jacl.kernels.cpu.program.launch import Program
from jacl.kernels.cpu.program.network import Input, Network, Stage
from jacl.kernels.kernel import first_refusal
from jacl.kernels.operations import Map, Operation
from jacl.kernels.parameters import Parameters

_SHORT_MAP = 4096  # Below this many values, starting each sample of a `vmap` costs much of the time.


def refuse_target(target: Target) -> str | None:
    """Say why no generated kernel can be part of a program for a CPU, or return None."""
    if target.exported:
        return "an exported program must not depend on this process"
    if target.devices > 1:
        return "XLA cannot partition it, and would gather a sharded array: use shard_map"
    return why_no_instruction_set()


def refusal(call: Call[Any, Any]) -> str | None:
    """Say why the generated kernels do not take a call for a CPU, or return None."""
    if reason := refuse_target(call.target):
        return reason
    if any(0 in x.shape for x in call.inputs) or _has_empty_result(call):
        return "it needs arrays that are not empty"
    return first_refusal(LOWERINGS[type(call.problem)].refusals, call)


def _has_empty_result(call: Call[Any, Any]) -> bool:
    return isinstance(call.problem, Operation) and 0 in call.result.shape


def new_network() -> Network:
    isa = host_instruction_set()
    assert isa is not None
    return Network(isa)


def pack(call: Call[Any, Parameters]) -> Parameters:
    return products.pack(new_network().isa, call)


def run(call: Call[Any, Any]) -> jax.Array:
    """Compute one call."""
    if products.takes_one_image(call) and len(call.x) > 1:
        return jax.vmap(lambda *inputs: run(call.replace(inputs=tuple(x[None] for x in inputs)))[0])(*call.inputs)
    if isinstance(call.problem, Map) and call.target.mapped and call.result.size < _SHORT_MAP:
        return as_one_map(run, call.replace(target=dataclasses.replace(call.target, mapped=False)))
    network, count, lowering = new_network(), len(call.inputs), LOWERINGS[type(call.problem)]
    output = lowering.add(network, call, [Input(at) for at in range(count)])
    if not isinstance(output, Stage):  # No value moves.
        return call.x.reshape(call.result.shape)
    return Program(network, count, [output], [call.result], lowering.in_place)(*call.inputs)[0]
