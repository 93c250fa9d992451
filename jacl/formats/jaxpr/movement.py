"""Primitives that move values."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jacl.formats.jaxpr.step import expands, translates
from jacl.formats.jaxpr.terms import Term
from jacl.formats.jaxpr.views import View, ViewEditor
from jacl.graph.passes.fold_constants import unfolded
from jacl.ops.movement.indexing import strided_slice
from jacl.ops.movement.joining import concatenate
from jacl.ops.movement.pad import pad
from jacl.ops.movement.shape import reverse, tile


@translates("reshape")
def _reshape(term: Term, editor: ViewEditor, x: View) -> View:
    return editor.reshaped(x, term.shape)


@translates("unfolded")
def _unfolded(term: Term, editor: ViewEditor, x: View) -> View:
    return x.over(editor.apply_function(unfolded, x.value, term.dtype))


@translates("transpose")
def _transpose(term: Term, editor: ViewEditor, x: View) -> View:
    return x.transposed(term.params["permutation"])


@translates("broadcast", "tile")
def _tile(term: Term, editor: ViewEditor, x: View) -> View:
    repeats = [wanted // max(length, 1) for wanted, length in zip(term.shape, x.shape, strict=True)]
    x = editor.covering(x, [axis for axis, count in enumerate(repeats) if count != 1])
    return x.over(editor.apply(tile, x.value, repeats=x.by_stored_axis(repeats, 1)))


@translates("rev")
def _reverse(term: Term, editor: ViewEditor, x: View) -> View:
    for axis in set(x.stored_axes(term.params["dimensions"])).intersection(x.long_axes):
        x = x.over(editor.apply(reverse, x.value, axis=axis))
    return x


def sliced(editor: ViewEditor, x: View, parts: Sequence[range]) -> View:
    """Take a rising range of indices along each axis."""
    changed = [axis for axis, length in enumerate(x.shape) if len(parts[axis]) != length]
    if not changed:
        return x
    x = editor.covering(x, changed)
    stored = x.by_stored_axis(parts, range(1))
    ends = {"starts": [part.start for part in stored], "stops": [part.stop for part in stored]}
    return x.over(editor.apply(strided_slice, x.value, strides=[part.step for part in stored], **ends))


@translates("slice")
def _slice(term: Term, editor: ViewEditor, x: View) -> View:
    return sliced(editor, x, term.params["parts"])


def cropped(editor: ViewEditor, x: View, widths: Sequence[Sequence[int]]) -> View:
    """Apply the negative ones among the widths of a padding."""
    pairs = zip(x.shape, widths, strict=True)
    return sliced(editor, x, [range(max(-sides[0], 0), length + min(sides[1], 0)) for length, sides in pairs])


def _padded(editor: ViewEditor, x: View, widths: Sequence[Sequence[int]], value: float | None) -> View:
    """Pad by the positive widths, and then crop by the negative ones."""
    positive = [(max(sides[0], 0), max(sides[1], 0)) for sides in widths]
    if grown := [axis for axis, sides in enumerate(positive) if any(sides)]:
        x = editor.covering(x, grown)
        x = x.over(editor.apply(pad, x.value, widths=x.by_stored_axis(positive, (0, 0)), value=value))
    return cropped(editor, x, widths)


def spread(editor: ViewEditor, x: View, gaps: Sequence[int], value: float | None = None) -> View:
    """Put some cells between each two neighbours, along each axis. They hold a value, or else zero."""
    for axis, gap in enumerate(gaps):
        if gap and x.shape[axis] > 1:
            before, after, length = x.shape[: axis + 1], x.shape[axis + 1 :], x.shape[axis] * (gap + 1)
            cells = View.of(editor.array(editor.reshaped(x, (math.prod(before), 1, math.prod(after)))))
            cells = _padded(editor, cells, [(0, 0), (0, gap), (0, 0)], value)
            x = editor.reshaped(cells, (*before[:-1], length, *after))
            x = cropped(editor, x, [(0, -gap if at == axis else 0) for at in range(len(gaps))])
    return x


@translates("pad")
def _pad(term: Term, editor: ViewEditor, x: View, filling: View) -> View:
    padding, value = term.params["padding_config"], term.operands[1].scalar
    value = None if value == 0 and math.copysign(1, value) > 0 else value
    return _padded(editor, spread(editor, x, [gap for *_, gap in padding], value), padding, value)


@expands("pad", when=lambda term: term.operands[1].scalar is None or not math.prod(term.operands[0].shape))
def _pad_by_computed_value(term: Term, x: jax.Array, value: jax.Array) -> jax.Array:
    if not x.size:
        return jnp.broadcast_to(value, term.shape)
    padding = term.params["padding_config"]
    return jnp.where(lax.pad(jnp.ones(x.shape, bool), False, padding), lax.pad(x, x.dtype.type(0), padding), value)


@expands("stack")
def _stack(term: Term, *parts: jax.Array) -> jax.Array:
    return lax.concatenate([lax.expand_dims(part, [term.params["axis"]]) for part in parts], term.params["axis"])


@translates("concatenate")
def _concatenate(term: Term, editor: ViewEditor, *parts: View) -> View:
    return joined(editor, parts, term.params["dimension"])


def joined(editor: ViewEditor, parts: Sequence[View], axis: int) -> View:
    """Concatenate, in the arrangement in which the longest computed part is stored."""
    parts = [part for part in parts if part.shape[axis]]
    if len(parts) == 1:
        return parts[0]
    lead = max(parts, key=lambda part: (editor.known(part.value) is None, part.shape[axis]))
    lead = editor.covering(lead, [axis])
    arrays = tuple(editor.aligned(part, lead) for part in parts)
    return lead.over(editor.apply(concatenate, arrays, axis=lead.axes[axis]))
