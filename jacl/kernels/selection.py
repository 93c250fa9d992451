"""The one table that picks a formulation for a problem, by its shape and the platform."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax

from jacl.core.explanation import Explanation, Target
from jacl.kernels import cpu, fixed_point, floating, integer
from jacl.kernels.problems import (
    FixedPointConvolution,
    FloatConvolution,
    IntegerConvolution,
    WideConvolution,
    WideWeights,
)


@dataclasses.dataclass(frozen=True)
class Call:
    """All that a choice may depend on. Only the shapes and dtypes of `x` and `packed` are read."""

    problem: Any
    x: Any
    packed: Any
    target: Target
    backend: str


# A condition returns None if it holds, and otherwise the reason why not.
Condition = Callable[[Call], str | None]


@dataclasses.dataclass(frozen=True)
class Formulation:
    """One way to compute a problem. `run` takes the call, with real arrays in it."""

    name: str
    description: str
    run: Callable[[Call], jax.Array]
    conditions: tuple[Condition, ...] = ()

    def refusal(self, call: Call) -> str | None:
        return next(filter(None, (condition(call) for condition in self.conditions)), None)


def _kernel(function: Callable[..., jax.Array], **options: Any) -> Callable[[Call], jax.Array]:
    return lambda call: function(call.problem, call.x, call.packed, **options)


def _on(platform: str) -> Condition:
    def condition(call: Call) -> str | None:
        if call.backend == "xla":
            return 'use_backend("xla") asks for the portable path'
        return None if call.target.platform == platform else f"it is for {platform} only"

    return condition


def _method(*names: str) -> Condition:
    return lambda call: None if call.problem.method in names else f"the method is {call.problem.method!r}"


def _depthwise(call: Call) -> str | None:
    return None if call.problem.depthwise else "a group reads more than one channel"


def _asked_for_or_pointwise(call: Call) -> str | None:
    problem = call.problem
    pointwise = problem.method == "auto" and problem.window.taps == 1 and problem.groups == 1
    return None if problem.method == "gemm" or pointwise else 'it serves 1x1 kernels and method="gemm"'


def _depth(call: Call) -> int:
    return call.x.shape[3] * call.problem.window.taps


def _ungrouped(call: Call) -> str | None:
    return None if call.problem.groups == 1 else "it takes no groups"


def _short_sum(call: Call) -> str | None:
    # A dot wins sooner on 1x1 kernels, where it needs no patches.
    most = 16 if call.problem.window.taps == 1 else 48
    return None if _depth(call) <= most else f"a sum has {_depth(call)} terms, and a dot is faster above {most}"


def _has_small_weight_offset(call: Call) -> str | None:
    if call.packed.offset is None:
        return "the weights have no zero point to carry"
    if call.problem.wild_offset:
        return "the weights' offset is beyond the range of a zero point"
    return None if _depth(call) * 128 * 255 <= 2**24 else "its sums could exceed 2**24, and be rounded"


def _by_bytes(call: Call) -> jax.Array:
    problem = IntegerConvolution(**vars(call.problem))
    packed: WideWeights = call.packed
    return integer.by_bytes(lambda x, narrow: run(Call(problem, x, narrow, call.target, call.backend)), call.x, packed)


# For each problem, the first formulation whose conditions hold runs. The last has no conditions.
TABLE: Mapping[type, tuple[Formulation, ...]] = {
    IntegerConvolution: (
        Formulation("depthwise", "shifted multiply-adds in int32", _kernel(integer.depthwise), (_depthwise,)),
        Formulation("tap_dots", "one int8 dot for each tap", _kernel(integer.tap_dots), (_method("direct"),)),
        Formulation(
            "cpu_unrolled",
            "multiply-adds in one loop with the output stage",
            _kernel(cpu.unrolled),
            (_on("cpu"), _method("auto"), _ungrouped, _short_sum),
        ),
        Formulation(
            "cpu_float_dot",
            "one exact float32 dot, which needs no row sums",
            _kernel(cpu.float_dot),
            (_on("cpu"), _ungrouped, _has_small_weight_offset),
        ),
        Formulation("cpu_im2col", "one int8 dot over patches", _kernel(cpu.im2col), (_on("cpu"), _ungrouped)),
        Formulation("im2col", "one int8 dot over patches, padded to a safe depth", _kernel(integer.im2col)),
    ),
    WideConvolution: (Formulation("by_bytes", "two 8-bit convolutions, joined in 64 bits", _by_bytes),),
    FloatConvolution: (
        Formulation("im2col", "one dot over patches", _kernel(floating.im2col), (_asked_for_or_pointwise,)),
        Formulation("depthwise", "shifted multiply-adds", _kernel(floating.depthwise), (_depthwise,)),
        Formulation("convolution", "XLA's own convolution", _kernel(floating.convolution)),
    ),
    FixedPointConvolution: (
        Formulation("fixed_point", "rounded products, added with saturation", _kernel(fixed_point.convolution)),
    ),
}


def select(call: Call) -> Formulation:
    """Return the formulation that runs `call`."""
    return next(entry for entry in TABLE[type(call.problem)] if entry.refusal(call) is None)


def run(call: Call) -> jax.Array:
    """Compute a call with the formulation that the table picks for it."""
    return select(call).run(call)


def explain(call: Call) -> Explanation:
    """Name the formulation that runs `call`, with the reason against each of the others."""
    chosen = select(call)
    rejected = {
        entry.name: entry.refusal(call) or f"{chosen.name} comes first"
        for entry in TABLE[type(call.problem)]
        if entry is not chosen
    }
    return Explanation(call.target.platform, chosen.name, chosen.description, rejected)
