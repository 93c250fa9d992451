"""The basic recurrent layer, without gates."""

from collections.abc import Sequence
from typing import Any

import jax
from jax.tree_util import Partial

from jacl.arithmetic.rules.formula import Formula
from jacl.arithmetic.values import Value
from jacl.core import dtypes, types
from jacl.core.annotations import LikeInput
from jacl.core.config import Config, Flag, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_plain, require_shape
from jacl.kernels.recurrence import RecurrentLayer
from jacl.ops.elementwise.unary import activation
from jacl.ops.linear.matrix import fully_connected
from jacl.ops.recurrent.sequences import (
    CellActivation,
    batch_size,
    float32_formula,
    in_one_kernel,
    over_time,
    product_config,
    widened,
)


@config
class RnnConfig(Config):
    """Options of `rnn`.

    Attributes:
        activation: The function of the state: a kind of `activation`, or an `ActivationConfig`.
        time_major: Whether time is the first axis, and the batch the second.
        asymmetric_inputs: Whether LiteRT's dynamic-range arithmetic gives each row of float values a zero point.
    """

    activation: CellActivation = "tanh"
    time_major: Flag = False
    asymmetric_inputs: Flag = False


@operator(types.FLOATS, returns=tuple[LikeInput, LikeInput])
def rnn(
    x: Spec, w: Spec, recurrent: Spec, state: Spec, bias: Spec | None = None, *, config: RnnConfig = RnnConfig()
) -> Plan:
    """Run `state = f(x @ w.T + state @ recurrent.T + bias)` over `[batch, time, inputs]`, or once on `[batch, inputs]`.

    Returns the state after each step, and the last one. float32 values may have int8 weights, which is dynamic-range
    arithmetic, as in LiteRT.

    >>> import jacl, jax.numpy as jnp
    >>> one, config = jnp.ones((1, 1)), jacl.RnnConfig(activation="relu")
    >>> jacl.rnn(jnp.ones((1, 3, 1)), one, 2 * one, 0 * one, config=config)[0].ravel().tolist()
    [1.0, 3.0, 7.0]
    """
    batch = batch_size(x, config.time_major)
    require(w.ndim == 2 and w.shape[0] != 0 and w.shape[1] == x.shape[-1], "w", w, f"it must be [units, {x.shape[-1]}]")
    units = w.shape[0]
    shapes = {"w": w.shape, "recurrent": (units, units), "state": (batch, units), "bias": (units,)}
    for (name, shape), spec in zip(shapes.items(), (w, recurrent, state, bias), strict=True):
        if spec is not None:
            is_dynamic = name in ("w", "recurrent") and x.dtype == dtypes.FLOAT32 and types.type_of(spec) == "qint8"
            require_plain(name, spec._replace(dtype=x.dtype, quantization=None) if is_dynamic else spec, [x.dtype])
            require_shape(name, spec, shape, f"there are {units} units and {batch} sequences")
    return Plan((Spec((*x.shape[:-1], units), x.dtype), state), compiled(_rnn, specs=(w, recurrent), config=config))


def _rnn(*arrays: jax.Array, specs: tuple[Spec, Spec], config: RnnConfig) -> tuple[jax.Array, jax.Array]:
    x, w, recurrent, state, bias = arrays
    terms = fully_connected(
        widened(x), specs[0].wrap(widened(w)), widened(bias), config=product_config(config.asymmetric_inputs)
    )
    scan, formula = compiled(_scan, spec=specs[1], config=config), float32_formula(_activate, 1, config=config)
    if formula is None or recurrent.dtype != x.dtype or x.dtype == dtypes.FLOAT64:
        y, (state,) = scan(terms, (state,), recurrent)
    else:
        layer = RecurrentLayer((recurrent,), (state,), Partial(_step, formula))
        y, (state,) = in_one_kernel(scan, terms, layer, config.time_major, recurrent)
    return y, state


def _activate(total: jax.Array, *, config: RnnConfig) -> jax.Array:
    return activation(total, config=config.activation)


def _step(formula: Formula, gates: Sequence[Value]) -> list[Value]:
    return [formula(*gates)]


def _scan(terms: jax.Array, first: tuple[jax.Array], recurrent: jax.Array, *, spec: Spec, config: RnnConfig) -> Any:
    matrix = spec.wrap(widened(recurrent))

    def step(state: tuple[jax.Array], from_input: jax.Array) -> tuple[tuple[jax.Array], jax.Array]:
        hidden = _activate(
            from_input + fully_connected(state[0], matrix, config=product_config(config.asymmetric_inputs)),
            config=config,
        )
        return (hidden,), hidden

    results = over_time(step, widened(first), terms, config.time_major)
    return jax.tree.map(lambda array: array.astype(first[0].dtype), results)
