"""Gives the primitives that rearrange one array four spellings: reshape, transpose, slice and broadcast."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jacl.formats.jaxpr.term_builder import TermBuilder
from jacl.formats.jaxpr.terms import Params, Term


def rearranged(
    terms: TermBuilder, name: str, params: Params, operands: list[Term], results: Sequence[Any]
) -> list[Term] | None:
    """Return the results of a primitive that only rearranges one array, or None for any other."""
    shape = tuple(results[0].shape)
    if name in ("split", "unstack"):
        return _parts(terms, operands[0], params["axis"], params.get("sizes"), results)
    if name == "reshape" and params["dimensions"] is not None:
        return [terms.reshape(terms.transpose(operands[0], params["dimensions"]), shape)]
    if name in ("reshape", "squeeze"):
        return [terms.reshape(operands[0], shape)]
    if name == "transpose":
        return [terms.transpose(operands[0], params["permutation"])]
    if name == "slice":
        ends = params["start_indices"], params["limit_indices"], params["strides"] or [1] * len(shape)
        return [terms.slice(operands[0], list(map(range, *ends)))]
    if name == "broadcast_in_dim":
        axes = params["broadcast_dimensions"]
        x = terms.transpose(operands[0], np.argsort(axes).tolist())
        aligned = tuple(operands[0].shape[axes.index(axis)] if axis in axes else 1 for axis in range(len(shape)))
        return [terms.broadcast(terms.reshape(x, aligned), shape)]
    return None


def _parts(terms: TermBuilder, x: Term, axis: int, sizes: Sequence[int] | None, results: Sequence[Any]) -> list[Term]:
    parts, start = [], 0
    for size, result in zip(sizes or [1] * len(results), results, strict=True):
        ranges = [range(start, start + size) if at == axis else range(length) for at, length in enumerate(x.shape)]
        parts.append(terms.reshape(terms.slice(x, ranges), tuple(result.shape)))
        start += size
    return parts
