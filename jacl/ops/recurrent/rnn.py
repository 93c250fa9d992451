"""The basic recurrent layer, without gates."""

import jax

from jacl.core import dtypes, types
from jacl.core.annotations import LikeInput
from jacl.core.config import Config, Flag, config
from jacl.core.errors import require
from jacl.core.operator import operator
from jacl.core.plan import Plan, compiled
from jacl.core.spec import Spec, require_plain, require_shape, wrap
from jacl.ops.elementwise.unary import activation
from jacl.ops.linear.matrix import FullyConnectedConfig, fully_connected
from jacl.ops.recurrent.sequences import CellActivation, batch_size, over_time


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
    x, w, recurrent, state, bias = jax.tree.map(
        lambda array: array.astype(dtypes.accumulator(array.dtype)) if dtypes.is_float(array.dtype) else array, arrays
    )
    w, recurrent = wrap(specs, (w, recurrent))
    options = FullyConnectedConfig(asymmetric_inputs=config.asymmetric_inputs, profile="litert")

    def step(state: jax.Array, from_input: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = activation(from_input + fully_connected(state, recurrent, config=options), config=config.activation)
        return state, state

    results = over_time(step, state, fully_connected(x, w, bias, config=options), config.time_major)
    return jax.tree.map(lambda array: array.astype(arrays[0].dtype), results)
