"""Contenders in JAX itself, and the import of other runtimes."""

import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.benchmarking import machine
from jacl.benchmarking.case import Contender, Unavailable
from jacl.benchmarking.results import EMPTY_CALL


def module(name: str) -> Any:
    """Import a peer's package, or raise `Unavailable`."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Unavailable(f"missing: {(error.name or name).partition('.')[0]} is not installed") from None


def jitted(function: Callable[..., Any], *arguments: Any) -> Contender:
    """Run a JAX function under `jax.jit`. Its results come from one program, so waiting for one waits for all."""
    run = functools.partial(jax.jit(function), *arguments)

    def first(result: Any) -> jax.Array:
        return result[0] if isinstance(result, tuple) else result

    return Contender(run, lambda y: first(y).block_until_ready(), lambda: first(run()))


def copy(size: int) -> Contender:
    """Read and write `size` bytes under `jax.jit`. XLA would not copy an array that it returns as it is."""
    return dataclasses.replace(jitted(lambda words: words + 1, jnp.ones(size // 4, np.int32)), result=None)


@jax.jit
def _first_value(x: jax.Array) -> jax.Array:
    return x.ravel()[:1]


def empty_call(x: Any = None) -> Contender:
    """Return a jitted call that does next to nothing with `x`, so that its time is that of JAX's dispatch."""
    x = jax.device_put(np.zeros(1, np.int8)) if x is None else x
    return Contender(functools.partial(_first_value, x), lambda y: y.block_until_ready())


def dispatch_cost(x: Any = None) -> dict[str, Callable[[], Contender]]:
    """Return the empty call as a peer, unless only kernels are timed."""
    return {} if machine.times_kernels() else {EMPTY_CALL: functools.partial(empty_call, x)}
