"""What recurrent layers share: their activation, and the loop over time."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import jax

from jacl.arithmetic.rules.formula import Formula, formula_of
from jacl.core import dtypes
from jacl.core.errors import require
from jacl.core.plan import compiled
from jacl.core.recording import is_recording
from jacl.core.spec import Spec, require_single_scale
from jacl.kernels.bundle import Bundle
from jacl.kernels.dispatch import dispatch_all
from jacl.kernels.recurrence import Recurrence, RecurrentLayer
from jacl.ops.elementwise.unary import ActivationConfig, ActivationKind
from jacl.ops.linear.matrix import FullyConnectedConfig

_State = TypeVar("_State")


def _read_function(name: str, value: Any) -> ActivationConfig:
    require(isinstance(value, str | ActivationConfig), name, value, "it must be a kind, or an ActivationConfig")
    return ActivationConfig(kind=value) if isinstance(value, str) else value


CellActivation = Annotated[ActivationKind | ActivationConfig, _read_function]


def product_config(asymmetric_inputs: bool) -> FullyConnectedConfig:
    """XNNPACK has no recurrent layers, so all profiles quantize float values as LiteRT does."""
    return FullyConnectedConfig(asymmetric_inputs=asymmetric_inputs, profile="litert")


def batch_size(x: Spec, time_major: bool) -> int:
    """Check that `x` is a batch of steps or of sequences, and return its size."""
    require_single_scale("x", x)
    axes = "[time, batch, inputs]" if time_major else "[batch, time, inputs]"
    require(x.ndim in (2, 3) and x.shape[-1] != 0, "x", x, f"it must be {axes}, or [batch, inputs] for one step")
    return x.shape[int(time_major and x.ndim == 3)]


def over_time(
    step: Callable[[_State, jax.Array], tuple[_State, jax.Array]], state: _State, x: jax.Array, time_major: bool
) -> tuple[jax.Array, _State]:
    """Scan `state, y = step(state, x)`, and return `(y, state)` with `y` arranged like `x`."""
    if x.ndim == 2:
        state, y = step(state, x)
        return y, state
    steps = x if time_major else x.swapaxes(0, 1)
    state, y = jax.lax.scan(step, state, steps, unroll=len(steps) == 1)
    return y if time_major else y.swapaxes(0, 1), state


def in_one_kernel(
    scan: Callable[..., Any], terms: jax.Array, layer: RecurrentLayer, time_major: bool, *others: Any
) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    """Return `scan(terms, layer.state, *others)`, the results and the last state, for which a GPU has a kernel."""
    if terms.ndim == 2:
        return scan(terms, layer.state, *others)
    state = tuple(jax.ShapeDtypeStruct(array.shape, array.dtype) for array in layer.state)
    results = jax.ShapeDtypeStruct((*terms.shape[:2], state[0].shape[1]), state[0].dtype)
    problem = Recurrence(compiled(_by_scan, scan=scan), (results, state), time_major)
    y, *last = dispatch_all(problem, [terms], Bundle.of((layer, *others)))
    return y, tuple(last)


def _by_scan(terms: jax.Array, layer: RecurrentLayer, *others: Any, scan: Callable[..., Any]) -> Any:
    return scan(terms, layer.state, *others)


def widened(tree: Any) -> Any:
    """Return a pytree with its half floats in float32."""
    return jax.tree.map(lambda x: x.astype(dtypes.accumulator(x.dtype)) if dtypes.is_float(x.dtype) else x, tree)


def float32_formula(function: Callable[..., jax.Array], arguments: int, **options: Any) -> Formula | None:
    """Return a function of float32 values as a rule, or None if it has none, or if operators are being recorded."""
    if is_recording():
        return None
    return formula_of(compiled(function, **options), (dtypes.FLOAT32,) * arguments, dtypes.FLOAT32)
