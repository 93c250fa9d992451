"""Where a computation runs, and the account of which kernel it uses there."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Self

import jax

from jacl.core.config import choice


@dataclasses.dataclass(frozen=True)
class Target:
    """What is known about the hardware when a kernel is chosen. No platform means any platform.

    `mapped` tells that the kernel runs under a `vmap` which does not merely lengthen its batch: one over its weights,
    as in a batched matrix product. `donated` holds the shapes of the buffers that are donated to the program.
    """

    platform: str | None = None
    devices: int = 1
    exported: bool = False
    mapped: bool = False
    donated: frozenset[tuple[int, ...]] = dataclasses.field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, array: Any, platform: str | None = None) -> Self:
        """Return the target of an eager call on `array`, unless another `platform` is named."""
        concrete = isinstance(array, jax.Array) and not isinstance(array, jax.core.Tracer)
        devices = list(array.devices()) if concrete else [jax.default_device.value or jax.devices()[0]]
        named = choice("cpu", "cuda", "rocm", "tpu")("platform", platform) if platform else None
        return cls(named or _platform_of(devices[0]), len(devices))


def _platform_of(device: Any) -> str:
    device = jax.devices(device)[0] if isinstance(device, str) else device
    if device.platform != "gpu":
        return device.platform
    return "rocm" if "rocm" in device.client.platform_version.lower() else "cuda"


@dataclasses.dataclass(frozen=True)
class Explanation:
    """Which kernel an operator runs on a platform, and why it passes over the others."""

    platform: str | None
    kernel: str
    description: str
    rejected: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        lines = [f"{self.kernel} on {self.platform}: {self.description}"]
        return "\n".join(lines + [f"  not {name}: {reason}" for name, reason in self.rejected.items()])


def explain(jaxpr: Any, target: Target) -> Explanation:
    """Explain the first choice of kernel in a traced operator. Reading the trace keeps it truthful.

    Moves and maps often only prepare another kernel's operands, so they come last.
    """
    calls = [equation for equation in _equations(jaxpr) if "request" in equation.params]
    for equation in sorted(calls, key=lambda each: getattr(each.params["request"], "is_move_or_map", False)):
        if explanation := equation.params["request"].explain([variable.aval for variable in equation.invars], target):
            return explanation
    return Explanation(target.platform, "xla", "plain XLA operations serve this call on every platform")


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for parameter in equation.params.values():
            if hasattr(parameter, "eqns"):
                yield from _equations(parameter)
