"""Functions of one real value: on floats for a device, and step by step in float32 for the host's tables."""

import dataclasses
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.rules.output_stage import activate
from jacl.arithmetic.steps.math_library import C_LIBRARY, MathLibrary

exp = C_LIBRARY.exp
_SIXTH, _ROOT_HALF, _GELU_SLOPE = np.float32(1 / 6), np.float32(0.5**0.5), np.float32((2 / np.pi) ** 0.5)

_DeviceFormula = Callable[[jax.Array, float, float], jax.Array]
_HostFormula = Callable[[MathLibrary, np.ndarray, np.float32, np.float32], np.ndarray]

# name: (on a device, on the host). Each takes x, alpha and beta, and the second a math library before those.
_FORMULAS: Mapping[str, tuple[_DeviceFormula, _HostFormula]] = {
    "abs": (lambda x, a, b: jnp.abs(x), lambda m, x, a, b: abs(x)),
    "ceil": (lambda x, a, b: jnp.ceil(x), lambda m, x, a, b: np.ceil(x)),
    "clamp": (lambda x, a, b: activate(x, (a, b)), lambda m, x, a, b: np.clip(x, a, b)),
    "cos": (lambda x, a, b: jnp.cos(x), lambda m, x, a, b: m.cos(x)),
    "elu": (lambda x, a, b: jax.nn.elu(x, a), lambda m, x, a, b: np.where(x >= 0, x, a * (m.exp(x) - 1))),
    "exp": (lambda x, a, b: jnp.exp(x), lambda m, x, a, b: m.exp(x)),
    "floor": (lambda x, a, b: jnp.floor(x), lambda m, x, a, b: np.floor(x)),
    "gelu": (lambda x, a, b: jax.nn.gelu(x, False), lambda m, x, a, b: 0.5 * x * m.erfc(x * -_ROOT_HALF)),
    "gelu_tanh": (
        lambda x, a, b: jax.nn.gelu(x, True),
        lambda m, x, a, b: 0.5 * x * (1 + m.tanh(_GELU_SLOPE * m.multiply_add(0.044715 * x * x, x, x))),
    ),
    "hard_swish": (lambda x, a, b: jax.nn.hard_swish(x), lambda m, x, a, b: x * (np.clip(x + 3, 0, 6) * _SIXTH)),
    "leaky_relu": (lambda x, a, b: jax.nn.leaky_relu(x, a), lambda m, x, a, b: np.where(x > 0, x, a * x)),
    "linear": (
        lambda x, a, b: a * x + b if b else a * x,
        lambda m, x, a, b: (np.float64(a) * x + b).astype(np.float32),
    ),
    "log": (lambda x, a, b: jnp.log(x), lambda m, x, a, b: m.log(x)),
    "logistic": (lambda x, a, b: jax.nn.sigmoid(x), lambda m, x, a, b: 1 / (1 + m.exp(-x))),
    "negative": (lambda x, a, b: -x, lambda m, x, a, b: -x),
    "round": (lambda x, a, b: jnp.round(x), lambda m, x, a, b: np.rint(x)),
    "rsqrt": (lambda x, a, b: jax.lax.rsqrt(x), lambda m, x, a, b: 1 / np.sqrt(x)),
    "sin": (lambda x, a, b: jnp.sin(x), lambda m, x, a, b: m.sin(x)),
    "softplus": (lambda x, a, b: jax.nn.softplus(x), lambda m, x, a, b: np.where(x > 12, x, m.log(1 + m.exp(x)))),
    "sqrt": (lambda x, a, b: jnp.sqrt(x), lambda m, x, a, b: np.sqrt(x)),
    "square": (lambda x, a, b: x * x, lambda m, x, a, b: x * x),
    "swish": (lambda x, a, b: x * jax.nn.sigmoid(a * x), lambda m, x, a, b: x / (1 + m.exp(-a * x))),
    "tanh": (lambda x, a, b: a * jnp.tanh(b * x), lambda m, x, a, b: a * m.tanh(b * x)),
}


@dataclasses.dataclass(frozen=True)
class Function:
    """A function by name, with its two parameters. Those of "clamp" are its bounds."""

    name: str
    alpha: float = 1.0
    beta: float = 1.0

    def on_device(self, x: jax.Array) -> jax.Array:
        """Apply the function to a JAX array, in its dtype."""
        return _FORMULAS[self.name][0](x, self.alpha, self.beta)

    def on_host(self, x: np.ndarray, library: MathLibrary) -> np.ndarray:
        """Apply the function to float32 values, rounding after each step as C code does."""
        return _FORMULAS[self.name][1](library, x, np.float32(self.alpha), np.float32(self.beta))

    def rounded_once(self, x: np.ndarray, library: MathLibrary) -> np.ndarray:
        """Apply the logistic function or ELU to float32 values in float64, and any other function as `on_host` does."""
        wide = x.astype(np.float64)
        if self.name == "logistic":
            return (1 / (1 + np.exp(-wide))).astype(np.float32)
        if self.name == "elu":
            return np.where(x >= 0, x, self.alpha * np.expm1(wide)).astype(np.float32)
        return self.on_host(x, library)
