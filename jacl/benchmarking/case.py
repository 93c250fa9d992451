"""What a benchmark case is."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any


class Unavailable(Exception):
    """A peer or a case that cannot run here. The message says why."""


@dataclasses.dataclass(frozen=True)
class Contender:
    """`run` starts one computation, and `wait` blocks until what it returned is done.

    `result` returns the output, to compare with jacl's. It is None if the peer computes something else.
    If it `times_itself`, as a benchmark program does, `run` returns the seconds that count.
    """

    run: Callable[[], Any]
    wait: Callable[[Any], Any] = lambda _: None
    result: Callable[[], Any] | None = None
    times_itself: bool = False


@dataclasses.dataclass(frozen=True)
class Case:
    """A computation, jacl's way and the peers'.

    `function(*arguments)` is timed under `jax.jit`, like the `lax` peer, or as it is if `eager`. `check`, if there is
    one, tells whether an output is right. `operations` counts a multiply-add as two, and
    `traffic` is the bytes of the inputs and the output. On a GPU, a case that is not `eager` is timed by its
    kernels alone.

    If none of the `peers` runs, the first of the `stand_ins` that does takes their place. `check` gets the first
    result, or with `checks_every_result` a list of all. `x64` turns JAX's 64-bit dtypes on.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    check: Callable[[Any], bool] | None
    peers: Mapping[str, Callable[[], Contender]]
    traffic: int
    operations: int = 0
    arithmetic: str = "int8"
    kernel: str | None = None
    eager: bool = False
    samples: int | None = None
    stand_ins: Mapping[str, Callable[[], Contender]] = dataclasses.field(default_factory=dict)
    checks_every_result: bool = False
    x64: bool = False
    shapes: str | None = None
