"""Decodes a constant's bytes: plain arrays, integers narrower than a byte, and sparse tensors."""

import math

import flatbuffers
import jax.numpy as jnp
import numpy as np
import tflite

from jacl.core.errors import ModelError
from jacl.formats.tflite.limits import HIGHEST_RANK, MOST_SPARSE_ELEMENTS

# The file's name for a type: its bits, and the dtype that holds its values in jacl.
_NARROW_INTEGERS = {"int4": (4, "int8"), "uint4": (4, "uint8"), "int2": (2, "int8")}
_PLAIN = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 complex128"
DTYPES = {
    **{name: np.dtype(name) for name in _PLAIN.split()},
    **{name: np.dtype(getattr(jnp, name)) for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2")},
    **{name: np.dtype(holder) for name, (_, holder) in _NARROW_INTEGERS.items()},
}
"""The dtype in which jacl holds each of the file's numeric types. Narrow integers take a byte each."""

_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}


def bits_of(dtype: str) -> int:
    """Return the bits that one value of a type takes in a file."""
    return _NARROW_INTEGERS[dtype][0] if dtype in _NARROW_INTEGERS else 8 * DTYPES[dtype].itemsize


def require_size(name: str, stored: np.ndarray, dtype: str, shape: tuple[int, ...]) -> None:
    """Check that a buffer has the bytes of a tensor."""
    size = (math.prod(shape) * bits_of(dtype) + 7) // 8
    if len(stored) != size:
        raise ModelError(f"tensor {name!r} is {dtype}{list(shape)}, {size} bytes, but its buffer has {len(stored)}")


def decode(name: str, stored: np.ndarray, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return the values in a buffer of bytes. All but narrow integers are a view of it.

    >>> decode("w", np.uint8([0xF7, 0x08]), "int4", (3,)).tolist()
    [7, -1, -8]
    """
    require_size(name, stored, dtype, shape)
    count, bits = math.prod(shape), bits_of(dtype)
    values = np.frombuffer(stored, DTYPES[dtype])
    if bits < 8:  # The first value is in the low bits. Shifting it to the top and back extends its sign.
        values = np.stack([values << (8 - bits - low) >> (8 - bits) for low in range(0, 8, bits)], -1).ravel()[:count]
    return values.reshape(shape)


def densify(
    name: str, stored: np.ndarray, dtype: str, shape: tuple[int, ...], sparsity: tflite.SparsityParameters
) -> np.ndarray:
    """Return a sparse tensor's values, with zeros where the file has none.

    The axes that `BlockMap` names are cut into blocks, which gives each an inner axis behind the tensor's own. The
    values are stored in the `TraversalOrder` of all those axes, and each level of that tree is dense or compressed.
    """
    if math.prod(shape) > MOST_SPARSE_ELEMENTS:
        raise ModelError(f"sparse tensor {name!r} has shape {shape}, and the limit is {MOST_SPARSE_ELEMENTS} elements")
    depth = min(sparsity.DimMetadataLength(), 2 * HIGHEST_RANK)
    order = np.ravel(sparsity.TraversalOrderAsNumpy()).tolist()
    blocked = sparsity.BlockMapAsNumpy().tolist() if sparsity.BlockMapLength() else []
    is_consistent = sorted(order) == list(range(depth)) and depth == len(shape) + len(blocked)
    _require(name, is_consistent and all(0 <= axis < len(shape) for axis in blocked))
    levels = [sparsity.DimMetadata(level) for level in range(depth)]
    lengths, steps = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for inner, axis in enumerate(blocked, len(shape)):
        block = levels[order.index(inner)].DenseSize()
        _require(name, block > 0 and lengths[axis] % block == 0)
        lengths, steps = [*lengths, block], [*steps, steps[axis]]
        lengths[axis], steps[axis] = lengths[axis] // block, steps[axis] * block
    positions = np.zeros(1, np.int32)
    for axis, level in zip(order, levels, strict=True):
        positions = _descend(name, positions, level, lengths[axis], steps[axis])
    dense = np.zeros(math.prod(shape), DTYPES[dtype])
    dense[positions] = decode(name, stored, dtype, positions.shape)
    return dense.reshape(shape)


def _descend(name: str, parents: np.ndarray, level: tflite.DimensionMetadata, length: int, step: int) -> np.ndarray:
    """Return the flat positions of the children of each parent, along an axis whose cells are `step` apart."""
    if level.Format() == tflite.DimensionType.DENSE:
        return (parents[:, None] + np.arange(length, dtype=np.int32) * step).ravel()
    segments = _index_vector(name, level.ArraySegmentsType(), level.ArraySegments())
    indices = _index_vector(name, level.ArrayIndicesType(), level.ArrayIndices())
    counts = np.diff(segments)
    _require(name, len(counts) == len(parents) and np.all((counts >= 0) & (counts <= length)))
    _require(name, counts.sum() == len(indices) and np.all((indices >= 0) & (indices < length)))
    return np.repeat(parents, counts) + indices * step


def _index_vector(name: str, kind: int, table: flatbuffers.Table) -> np.ndarray:
    _require(name, kind in _INDEX_VECTORS and table is not None)
    vector = _INDEX_VECTORS[kind]()
    vector.Init(table.Bytes, table.Pos)
    return vector.ValuesAsNumpy().astype(np.int32) if vector.ValuesLength() else np.zeros(0, np.int32)


def _require(name: str, condition: bool | np.bool_) -> None:
    if not condition:
        raise ModelError(f"the indices of sparse tensor {name!r} do not suit its shape")
