"""What validation knows about an array: its shape, dtype and quantization."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jacl.core import dtypes
from jacl.core.errors import invalid, naming, require
from jacl.core.quantization import Quantization, QuantizedArray, fit


class Spec(NamedTuple):
    """A hashable description of a plain or a quantized array."""

    shape: tuple[int, ...]
    dtype: np.dtype
    quantization: Quantization | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def wrap(self, values: Any) -> Any:
        """Return `values` as users see an array of this spec."""
        if self.quantization is None:
            return values
        return QuantizedArray.tree_unflatten(self.quantization, (values,))

    def abstract(self) -> Any:
        """Return what `jax.eval_shape` gives for an array of this spec."""
        return self.wrap(jax.ShapeDtypeStruct(self.shape, self.dtype))

    def __str__(self) -> str:
        plain = f"{self.dtype}[{', '.join(map(str, self.shape))}]"
        return plain if self.quantization is None else f"{plain} with {self.quantization}"


def spec_of(name: str, array: Any) -> Spec:
    """Describe an array, a `QuantizedArray` or a `jax.ShapeDtypeStruct`."""
    quantization = array.quantization if isinstance(array, QuantizedArray) else None
    try:
        return Spec(tuple(array.shape), np.dtype(array.dtype), quantization)
    except (AttributeError, TypeError):
        shown = None if array is None else f"a {type(array).__name__}"
        raise invalid(name, shown, "it must be a JAX or NumPy array, or a QuantizedArray") from None


def values_of(array: Any) -> Any:
    """Return the stored values of a `QuantizedArray`, and anything else as it is."""
    return array.values if isinstance(array, QuantizedArray) else array


def require_plain(name: str, spec: Spec, allowed: Sequence[np.dtype]) -> None:
    """Require an array without quantization, of one of the `allowed` dtypes."""
    rule = f"it must be a plain {dtypes.either(allowed)} array"
    require(spec.quantization is None and spec.dtype in allowed, name, spec, rule)


def require_real(name: str, spec: Spec) -> None:
    """Require values that stand for real numbers: floats, or integers with one scale."""
    if spec.quantization is None:
        require(spec.dtype in dtypes.FLOATS, name, spec, "it must be a float array or a QuantizedArray")
    else:
        per_tensor(name, spec)


def quantization_of(name: str, spec: Spec) -> Quantization:
    """Require a `QuantizedArray`, and return its quantization."""
    if spec.quantization is None:
        raise invalid(name, spec, "it must be a QuantizedArray")
    return spec.quantization


def per_tensor(name: str, spec: Spec) -> Quantization:
    """Require a `QuantizedArray` with a single scale, and return its quantization."""
    quantization = quantization_of(name, spec)
    require(quantization.axis is None, name, spec, "it must have one scale, not one for each channel")
    return quantization


def output_spec(shape: tuple[int, ...], dtype: np.dtype, output: Quantization) -> Spec:
    """Return the spec of a result that is quantized as a config's `output` field asks."""
    with naming("output"):
        return Spec(shape, dtype, fit(output, shape, dtype))


def axis_of(name: str, axis: int, spec: Spec) -> int:
    """Check `axis` against an array's rank, and return it counted from the front."""
    require(-spec.ndim <= axis < spec.ndim, name, axis, f"the array has shape {spec.shape}")
    return axis % spec.ndim


def broadcast_shapes(first: tuple[int, ...], second: tuple[int, ...], name: str, rule: str) -> tuple[int, ...]:
    """Broadcast two shapes as NumPy does, or blame the argument `name`, whose shape is `second`."""
    try:
        return jax.lax.broadcast_shapes(first, second)
    except (ValueError, TypeError):
        raise invalid(name, second, f"{rule} {first}") from None
