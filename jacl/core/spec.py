"""What validation knows about an array: its shape, dtype and quantization."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from jacl.core import dtypes
from jacl.core.errors import invalid, naming, require
from jacl.core.quantization import Quantization, QuantizedArray, fit

# Nested tuples and named tuples of arrays or of specs, which may hold None. Each operator has its own structure.
Nested: TypeAlias = Any


class Spec(NamedTuple):
    """A hashable description of a plain or a quantized array."""

    shape: tuple[int, ...]
    dtype: np.dtype
    quantization: Quantization | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def wrap(self, values: Any) -> Any:
        """Return `values` in a `QuantizedArray` if this spec is quantized, and otherwise unchanged."""
        if self.quantization is None:
            return values
        return QuantizedArray.tree_unflatten(self.quantization, (values,))

    def __str__(self) -> str:
        plain = f"{self.dtype}[{', '.join(map(str, self.shape))}]"
        return plain if self.quantization is None else f"{plain} with {self.quantization}"


def spec_of(name: str, array: Any) -> Spec:
    """Describe an array, a `QuantizedArray` or a `jax.ShapeDtypeStruct`."""
    quantization = array.quantization if isinstance(array, QuantizedArray) else None
    with contextlib.suppress(AttributeError, TypeError):
        if not hasattr(type(array), "contracted_axes"):  # A `QuantizedWeight` has a shape too.
            return Spec(tuple(array.shape), np.dtype(array.dtype), quantization)
    shown = None if array is None else f"a {type(array).__name__}"
    raise invalid(name, shown, "it must be a JAX or NumPy array, or a QuantizedArray")


def describe(name: str, arrays: Nested) -> Nested:
    """Describe an array, or each array in nested tuples, which may also hold None."""
    if not isinstance(arrays, list | tuple):
        return spec_of(name, arrays)
    labels = [f".{field}" for field in getattr(arrays, "_fields", ())] or [f"[{at}]" for at in range(len(arrays))]
    items = zip(labels, arrays, strict=True)
    return _rebuilt(arrays, [None if item is None else describe(name + label, item) for label, item in items])


def values_of(array: Nested) -> Nested:
    """Return the stored values of a `QuantizedArray`, or of each one in nested tuples, and anything else as it is."""
    if isinstance(array, QuantizedArray):
        return array.values
    return _rebuilt(array, [values_of(item) for item in array]) if isinstance(array, list | tuple) else array


def leaves_of(specs: Nested) -> list[Spec]:
    """Return a spec in a list, or all the specs in nested tuples."""
    if isinstance(specs, Spec):
        return [specs]
    return [leaf for item in specs for leaf in leaves_of(item)] if isinstance(specs, tuple) else []


def wrap(specs: Nested, values: Nested) -> Nested:
    """Wrap each array whose spec is quantized in a `QuantizedArray`. Both arguments have the same structure."""
    if isinstance(specs, Spec):
        return specs.wrap(values)
    return specs and _rebuilt(specs, [wrap(*pair) for pair in zip(specs, values, strict=True)])


def abstract(specs: Nested) -> Nested:
    """Return what `jax.eval_shape` gives for a spec, or for nested tuples of them."""
    if isinstance(specs, Spec):
        return specs.wrap(jax.ShapeDtypeStruct(specs.shape, specs.dtype))
    return specs and _rebuilt(specs, [abstract(item) for item in specs])


def _rebuilt(group: Nested, items: list[Nested]) -> Nested:
    """Return `items` in the named tuple type of `group`, or in a plain tuple."""
    return group._make(items) if hasattr(group, "_make") else tuple(items)


def require_plain(name: str, spec: Spec, allowed: Sequence[np.dtype]) -> None:
    """Require an array without quantization, of one of the `allowed` dtypes."""
    rule = f"it must be a plain {dtypes.either(allowed)} array"
    require(spec.quantization is None and spec.dtype in allowed, name, spec, rule)


def require_like(name: str, spec: Spec, first_name: str, first: Spec) -> None:
    """Require the dtype of `first`, and per-tensor quantization if `first` is quantized or none if it is plain."""
    kind = "a plain" if first.quantization is None else "a quantized"
    alike = spec.dtype == first.dtype and (spec.quantization is None) == (first.quantization is None)
    require(alike, name, spec, f"it must be {kind} {first.dtype} array, like {first_name}")
    require_single_scale(name, spec)


def require_single_scale(name: str, spec: Spec) -> None:
    """Refuse an array that has a scale for each channel."""
    if spec.quantization is not None:
        per_tensor(name, spec)


def require_symmetric(name: str, spec: Spec) -> None:
    """Refuse quantized int16 values with a zero point, as the runtimes do."""
    if spec.quantization is not None and spec.dtype == dtypes.INT16:
        require(per_tensor(name, spec).zero_point == 0, name, spec, "int16 values must have zero point 0")


def require_shape(name: str, spec: Spec, shape: tuple[int, ...], meaning: str) -> None:
    """Require a shape. `meaning` names its axes in the error message."""
    require(spec.shape == shape, name, spec, f"it must have shape {shape}: {meaning}")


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


def result_like(x: Spec, output: Quantization | None, shape: tuple[int, ...] | None = None) -> Spec:
    """Return the spec of a result of `x`'s dtype, which keeps `x`'s quantization unless `output` names another."""
    shape = x.shape if shape is None else shape
    if x.quantization is None:
        require(output is None, "output", output, "plain arrays in give plain arrays out: quantize the result")
        return Spec(shape, x.dtype)
    return output_spec(shape, x.dtype, output or x.quantization)


def axis_of(name: str, axis: int, spec: Spec) -> int:
    """Check `axis` against an array's rank, and return it counted from the front."""
    require(-spec.ndim <= axis < spec.ndim, name, axis, f"the array has shape {spec.shape}")
    return axis % spec.ndim


def axes_of(name: str, axes: int | Sequence[int] | None, spec: Spec) -> tuple[int, ...]:
    """Check distinct axes, and return them in their order, counted from the front. None is all of them."""
    listed = range(spec.ndim) if axes is None else [axes] if isinstance(axes, int) else axes
    found = tuple(axis_of(name, axis, spec) for axis in listed)
    require(len(set(found)) == len(found), name, axes, "it names an axis twice")
    return found


def broadcast_shapes(first: tuple[int, ...], second: tuple[int, ...], name: str, rule: str) -> tuple[int, ...]:
    """Broadcast two shapes as NumPy does. An error names the argument `name`, whose shape is `second`."""
    try:
        return jax.lax.broadcast_shapes(first, second)
    except (ValueError, TypeError):
        raise invalid(name, second, f"{rule} {first}") from None
