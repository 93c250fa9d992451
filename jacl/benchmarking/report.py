"""`jacl.benchmark`, and what it returns."""

import copy
import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jacl.benchmarking import calls, machine, results, tables
from jacl.benchmarking.chart import plot_case
from jacl.core.display import as_html, as_text
from jacl.core.errors import naming, require
from jacl.core.primitives import is_eager
from jacl.models.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True)
class LayerTiming:
    """One layer of a model, timed alone.

    Attributes:
        layer: Its position in the file.
        operator: The file's name for its operator.
        shape: The shape of its result, for one sample.
        kernel: The kernels that it runs. Their names are internal, and may change between releases.
        seconds: Its time for the whole batch, without JAX's dispatch.
        limit: What bounds it: "arithmetic" or "bandwidth".
        share_of_limit: The time that it would take at the device's measured limit, over `seconds`.
    """

    layer: int
    operator: str
    shape: tuple[int, ...]
    kernel: str
    seconds: float
    limit: str
    share_of_limit: float


@dataclasses.dataclass(frozen=True, repr=False)
class Benchmark:
    """The result of `benchmark`. It prints as a table, and all its times are in seconds."""

    _run: dict[str, Any]

    @property
    def name(self) -> str:
        """The name of its row in a table."""
        return next(iter(self._run["cases"]))

    @property
    def device(self) -> str:
        """The name of the processor or the card."""
        return self._run["machine"]["device"]

    @property
    def first_call(self) -> float:
        """The time of the first call, which compiles unless an earlier call with the same shapes has."""
        return self._row["compile_seconds"] + self._row["seconds"]

    @property
    def latency(self) -> float:
        """The median time of a later call, until its result is ready."""
        return self._row["seconds"]

    @property
    def spread(self) -> float:
        """The interquartile range of the rounds' times, as a share of `Benchmark.latency`."""
        return self._row["spread"]

    @property
    def throughput(self) -> float:
        """A model's samples in a second, or a function's calls. On an accelerator the calls are queued for this."""
        return results.speed(self._row)[0]

    @property
    def layers(self) -> tuple[LayerTiming, ...]:
        """A model's layers in the file's order, without those that cost nothing or that joined another."""
        return tuple(LayerTiming(**row | {"shape": tuple(row["shape"])}) for row in self._row.get("layers", ()))

    def to_dict(self) -> dict[str, Any]:
        """Return what `jacl bench --json` prints. Saved as JSON, it can be merged with other machines' results."""
        return copy.deepcopy(self._run)

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """Draw a bar chart of a model's slowest layers, or of a function's latency. This needs matplotlib.

        Args:
            axes: Where to draw. By default it makes a new figure.

        Returns:
            The axes on which it drew.
        """
        return plot_case(self.name, self._row, axes)

    @property
    def _row(self) -> results.Row:
        return self._run["cases"][self.name]

    def __repr__(self) -> str:
        return as_text(tables.of_run(self._run))

    def _repr_html_(self) -> str:
        return as_html(tables.of_run(self._run))


def benchmark(
    model_or_function: Callable[..., Any],
    *inputs: Any,
    seconds: float = 1.0,
    layers: bool = True,
    name: str | None = None,
) -> Benchmark:
    """Time a model or a function on JAX's default device.

    It is called as it is, on the inputs as they are. So pass `jax.jit(function)` to time a compiled function, and
    arrays from `jax.device_put` to leave out their copy to a GPU.

    Args:
        model_or_function: A `Model`, or anything that can be called again and again.
        inputs: Its arguments. A model that is given none gets one random sample.
        seconds: About how long to time it after the first call. It runs at least five rounds.
        layers: Whether to time each of a model's layers too, which compiles each.
        name: What tables call it. Results of one name share a row when they are merged.

    Returns:
        A `Benchmark`.

    >>> import jacl, jax, numpy as np
    >>> timing = jacl.benchmark(jax.jit(jax.nn.softmax), np.ones((64, 10), np.float32), seconds=0.1)
    >>> timing.name, timing.latency < timing.first_call
    ('softmax', True)
    """
    with naming("benchmark"):
        kind = f"a {type(model_or_function).__name__}"
        require(callable(model_or_function), "model_or_function", kind, "it must be a Model or a function")
        is_time = isinstance(seconds, numbers.Real) and 0 <= float(seconds) < math.inf
        require(is_time, "seconds", seconds, "it must be a finite number of 0 or more")
        require(name is None or isinstance(name, str), "name", name, "it must be a string")
        require(is_eager(), "the caller", "a JAX transformation", "only real calls can be timed")
        has_free_axes = isinstance(model_or_function, Model) and any(x.free_axes for x in model_or_function.inputs)
        require(inputs or not has_free_axes, "the list of inputs", [], "the model has free axes, so it needs a sample")
    if isinstance(model_or_function, Model):
        arrays = inputs or calls.on_device(calls.random_sample(model_or_function))
        row = calls.measure_model(model_or_function, arrays, seconds, layers, {})
        limits, name = machine.limits(), f"{name or 'model'} batch {row['samples']}"
    else:
        row = calls.measure_function(model_or_function, inputs, seconds)
        limits, name = None, name or getattr(model_or_function, "__name__", "function")
    return Benchmark(results.new_run(limits) | {"cases": {name: row}})
