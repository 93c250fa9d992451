"""Reads an operator's options: a table of the schema, or a custom operator's own bytes."""

import inspect
import struct
from collections.abc import Callable, Mapping
from typing import Any

import flatbuffers
import numpy as np
import tflite
from flatbuffers import flexbuffers

from jacl.core.errors import ModelError

_MOST_CUSTOM_OPTIONS = 64
_FIRST_SLOT = 4


def enum_names(enum: type) -> dict[int, str]:
    """Map the values of one of the schema's enums to their names."""
    return {value: name for name, value in vars(enum).items() if isinstance(value, int) and name[0] != "_"}


_TABLES, _NEWER_TABLES = enum_names(tflite.BuiltinOptions), enum_names(tflite.BuiltinOptions2)


def read_options(operator: tflite.Operator, name: str, content: bytes) -> dict[str, Any]:
    """Return the options of the operator `name`. The file keeps a builtin's in either of two fields."""
    if name in CUSTOM_OPERATORS:
        try:
            return CUSTOM_OPERATORS[name](_custom_bytes(operator, content))
        except (AttributeError, IndexError, KeyError, struct.error) as error:
            raise ModelError(f"the options of {name} are missing or corrupted") from error
    if name == "STABLEHLO_CASE":
        return _read_branches(operator.BuiltinOptions2())
    older = _read_table(operator.BuiltinOptions(), _TABLES.get(operator.BuiltinOptionsType(), ""))
    return older or _read_table(operator.BuiltinOptions2(), _NEWER_TABLES.get(operator.BuiltinOptions2Type(), ""))


def _read_table(table: flatbuffers.Table | None, class_name: str) -> dict[str, Any]:
    """Read every field of an options table, through the accessors that the schema generates."""
    kind = getattr(tflite, class_name, None)
    if table is None or kind is None:
        return {}
    options = kind()
    options.Init(table.Bytes, table.Pos)
    fields = {}
    for name, accessor in vars(kind).items():
        if not inspect.isfunction(accessor) or accessor.__code__.co_argcount != 1:
            continue
        if name.endswith("AsNumpy"):
            vector = accessor(options)
            fields[name.removesuffix("AsNumpy")] = vector if isinstance(vector, np.ndarray) else None
        elif not name.endswith(("Length", "IsNone")):
            fields[name] = accessor(options)
    return fields


def _read_branches(table: flatbuffers.Table | None) -> dict[str, int]:
    """Read the one field of a table that the schema package predates: a list of subgraphs."""
    if table is None or not table.Offset(_FIRST_SLOT):
        return {}
    indices = table.GetVectorAsNumpy(flatbuffers.number_types.Int32Flags, table.Offset(_FIRST_SLOT))
    return {f"Branch{at}SubgraphIndex": index for at, index in enumerate(indices.tolist())}


def _custom_bytes(operator: tflite.Operator, content: bytes) -> bytes:
    start = operator.LargeCustomOptionsOffset()
    if start > 1:  # Large models keep them behind the flatbuffer.
        return content[start : start + operator.LargeCustomOptionsSize()]
    return operator.CustomOptionsAsNumpy().tobytes()


def _read_flexbuffer(stored: bytes) -> dict[str, float]:
    """Read the numbers in a flexbuffer's map. Nothing nested is followed."""
    entries = flexbuffers.GetRoot(stored).AsMap
    names = [entries.Keys[at].AsKey for at in range(min(len(entries), _MOST_CUSTOM_OPTIONS))]
    return {name: entries[name].Value for name in names if entries[name].IsNumeric or entries[name].IsBool}


def _c_struct(*names: str) -> Callable[[bytes], dict[str, int]]:
    """Return a reader of MediaPipe's options: C ints, of which the first is a padding, 1 for SAME and 2 for VALID."""

    def read(stored: bytes) -> dict[str, int]:
        padding, *fields = struct.unpack_from(f"<{1 + len(names)}i", stored)
        padding = {1: tflite.Padding.SAME, 2: tflite.Padding.VALID}[padding]
        return {"Padding": padding} | dict(zip(names, fields, strict=True))

    return read


_read_pool = _c_struct("StrideW", "StrideH", "FilterWidth", "FilterHeight", "FusedActivationFunction")

CUSTOM_OPERATORS: Mapping[str, Callable[[bytes], dict[str, Any]]] = {
    "TFLite_Detection_PostProcess": _read_flexbuffer,
    "Convolution2DTransposeBias": _c_struct("StrideW", "StrideH"),
    "MaxPoolingWithArgmax2D": _read_pool,
    "MaxUnpooling2D": _read_pool,
}
"""The reader of the options of each custom operator that jacl knows."""
