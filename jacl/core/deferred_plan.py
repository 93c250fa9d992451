"""A plan whose operands grow with its result, so that validation must not build them."""

import functools
from collections.abc import Callable
from typing import Any

from jacl.core.plan import Plan


class DeferredPlan(Plan):
    """Knows its `output` at once, and calls `make` for the rest when that is first needed. `make` must not raise."""

    _make: Callable[[], Plan]

    def __init__(self, output: Any, make: Callable[[], Plan]) -> None:
        vars(self).update(output=output, _make=functools.cache(make))

    compute = property(lambda self: self._make().compute)  # type: ignore[assignment]
    operands = property(lambda self: self._make().operands)  # type: ignore[assignment]
    kernel = property(lambda self: self._make().kernel)  # type: ignore[assignment]
