"""Runs a float transposed convolution without the zero weights that even out its phases.

A kernel that is no multiple of the stride leaves some positions within a stride one tap short. Integer layers fill that
tap with zero, but zero times an infinity is NaN. So here each shape of kernel is a convolution of its own.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jacl.arithmetic.arrays import Operand
from jacl.arithmetic.rules.output_stage import activate
from jacl.core.config import Activation
from jacl.core.plan import compiled
from jacl.core.spec import Spec
from jacl.ops.linear.contraction import plan_layer
from jacl.ops.linear.layer_shape import LayerConfig, LayerShape
from jacl.ops.linear.weighted import WeightedPlan


@dataclasses.dataclass(frozen=True)
class _Part:
    """The phases in some `rows` and `columns` of a `stride`, which lack the first `missing` taps of each axis."""

    stride: tuple[int, ...]
    rows: range
    columns: range
    missing: tuple[int, int]

    @property
    def phases(self) -> int:
        return len(self.rows) * len(self.columns)

    def select(self, array: Operand) -> Operand:
        """Keep this part's output channels, which run along the first axis."""
        by_phase = array.reshape(*self.stride, -1, *array.shape[1:])
        kept = by_phase[self.rows.start : self.rows.stop, self.columns.start : self.columns.stop]
        return kept.reshape(self.phases * kept.shape[2], *array.shape[1:])

    def operands(self, w: Operand, bias: Operand | None) -> tuple[Operand, Operand | None]:
        return self.select(w)[:, self.missing[0] :, self.missing[1] :], None if bias is None else self.select(bias)


def plan_by_kernel_shape(
    layer: LayerShape, x: Spec, w: Spec, bias: Spec | None, config: LayerConfig, kernel: tuple[int, ...]
) -> WeightedPlan:
    """Plan the plain `layer` of a transposed convolution whose own kernel has the size `kernel`."""
    assert layer.transposition is not None
    whole, stride = plan_layer(layer, x, w, bias, config), layer.transposition.stride
    splits = [
        [(range(size % step), 0), (range(size % step, step), 1)] if size % step else [(range(step), 0)]
        for size, step in zip(kernel, stride, strict=True)
    ]
    parts = tuple(
        _Part(stride, rows, columns, (up, left)) for (rows, up), (columns, left) in itertools.product(*splits)
    )
    if len(parts) == 1:
        return whole
    plans = [_plan_part(part, layer, x, w, bias, config) for part in parts]

    def pack(weights: Operand, bias: Operand | None) -> list[Any]:
        operands = [part.operands(weights, bias) for part in parts]
        return [plan.pack(*own) if plan else own[1] for plan, own in zip(plans, operands, strict=True)]

    options = {"parts": parts, "output": whole.output, "activation": config.activation}
    compute = compiled(_compute, runs=tuple(plan and plan.compute for plan in plans), **options)
    apply = compiled(_apply, runs=tuple(plan and plan.apply for plan in plans), **options)
    return WeightedPlan(whole.output, compute, pack=pack, apply=apply)


def _plan_part(
    part: _Part, layer: LayerShape, x: Spec, w: Spec, bias: Spec | None, config: LayerConfig
) -> WeightedPlan | None:
    """Return None for phases that no tap reaches."""
    window, outputs = layer.window, w.shape[0] // (part.stride[0] * part.stride[1]) * part.phases
    size = tuple(taps - missing for taps, missing in zip(window.size, part.missing, strict=True))
    if 0 in size:
        return None
    padding = tuple(
        (before - missing, after) for (before, after), missing in zip(window.padding, part.missing, strict=True)
    )
    window = dataclasses.replace(window, size=size, padding=padding)
    own = dataclasses.replace(layer, window=window, output_shape=(*layer.output_shape[:3], outputs))
    return plan_layer(
        own, x, w._replace(shape=(outputs, *size, w.shape[3])), bias and bias._replace(shape=(outputs,)), config
    )


_Runs = tuple[Callable[..., jax.Array] | None, ...]


def _compute(
    x: jax.Array, w: Operand, bias: Operand | None, *, runs: _Runs, parts: tuple[_Part, ...], **options: Any
) -> jax.Array:
    operands = [part.operands(w, bias) for part in parts]
    results = [run(x, *own) if run else own[1] for run, own in zip(runs, operands, strict=True)]
    return _join(results, parts, **options)


def _apply(x: jax.Array, packed: list[Any], *, runs: _Runs, parts: tuple[_Part, ...], **options: Any) -> jax.Array:
    return _join([run(x, own) if run else own for run, own in zip(runs, packed, strict=True)], parts, **options)


def _join(results: list[Any], parts: tuple[_Part, ...], output: Spec, activation: Activation) -> jax.Array:
    """Put the parts' channels back in order. For a part that no tap reaches, `results` holds its bias or None."""
    pixels, channels = results[0].shape[:3], output.shape[3] // (parts[0].stride[0] * parts[0].stride[1])

    def by_phase(y: Any, part: _Part) -> jax.Array:
        if y is None or y.ndim == 1:
            y = activate(jnp.zeros((), np.float32) if y is None else jnp.asarray(y), activation).astype(output.dtype)
            y = jnp.broadcast_to(y, (*pixels, part.phases * channels))
        return y.reshape(*pixels, len(part.rows), len(part.columns) * channels)

    rows = itertools.groupby(zip(results, parts, strict=True), key=lambda pair: pair[1].rows)
    joined = jnp.concatenate([jnp.concatenate([by_phase(*pair) for pair in row], -1) for _, row in rows], -2)
    return joined.reshape(*pixels, output.shape[3])
