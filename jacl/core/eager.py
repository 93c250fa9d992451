"""The plans of eager calls, by the arguments' fingerprints, and a bound on the programs that those calls compile.

JAX would keep thousands of programs, and each holds memory and some of the few mappings that a process may have.
"""

import contextlib
import threading
from collections.abc import Hashable, Sequence
from typing import Any

import jax

from jacl.core.plan import Plan

_MOST_PLANS, _MOST_PROGRAMS = 16384, 512
_LOCK = threading.Lock()
_programs: set[tuple[Any, ...]] = set()
PLANS: dict[Hashable, Plan] = {}


def remember(key: Hashable, plan: Plan, values: Sequence[Any]) -> None:
    """Note a plan that is about to run on some values. Too many programs are all dropped, and compiled on demand."""
    program = plan.eager_program[0], *((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(values))
    with _LOCK:
        if len(PLANS) >= _MOST_PLANS:
            PLANS.clear()
        if program not in _programs and len(_programs) >= _MOST_PROGRAMS:
            for function in {function for function, *_ in _programs}:
                function.clear_cache()
            _programs.clear()
            PLANS.clear()
        _programs.add(program)
        with contextlib.suppress(TypeError):  # A call with an unhashable argument is planned each time.
            PLANS[key] = plan
