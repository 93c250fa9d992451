"""Stores a tree of weights in a safetensors file, in a form that depends on no device and on no kernel's packing."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from jacl.core import dtypes
from jacl.core.atomic_file import replacing
from jacl.core.errors import ModelError, ValidationError, naming, require
from jacl.ops.linear.columns import Columns
from jacl.ops.linear.quantized_weight import QuantizedWeight, WeightFormat, is_quantized
from jacl.ops.linear.scaled_matrix import ScaledMatrix
from jacl.weights.placement import sharded
from jacl.weights.trees import named_leaves

VERSION = 1
_KEY = "jacl.weights"
_SEQUENCES = {"list": list, "tuple": tuple}


def save_weights(weights: Any, path: str | os.PathLike[str]) -> None:
    """Write a tree from `quantize_weights`, or any other tree of arrays, as a safetensors file.

    The file appears whole or not at all, and every later release reads it.

    >>> import jacl, jax.numpy as jnp, pathlib, tempfile
    >>> weights = jacl.quantize_weights(lambda p, x: x @ p["w"], {"w": jnp.ones((128, 64))}, jnp.ones(128))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jacl.save_weights(weights, pathlib.Path(folder, "weights.safetensors"))
    ...     jacl.load_weights(pathlib.Path(folder, "weights.safetensors"))
    {'w': QuantizedWeight(float32[128, 64], int8, block=128, contracted_axes=(0,))}
    """
    names, leaves, _ = named_leaves(weights)
    tensors: dict[str, np.ndarray] = {}
    entries: dict[str, Any] = {}
    with naming("save_weights"):
        require(isinstance(path, str | os.PathLike), "path", f"a {type(path).__name__}", "it must be a path")
        for name, leaf in zip(names, leaves, strict=True):
            is_abstract = any(isinstance(x, jax.core.Tracer | jax.ShapeDtypeStruct) for x in jax.tree.leaves(leaf))
            require(not is_abstract, f"the leaf {name!r}", "abstract or traced", "only values can be saved")
            entry, arrays = _stored(leaf)
            is_new = name not in entries and not any(name + suffix in tensors for suffix in arrays)
            require(is_new, "the name of two leaves", name, "each needs its own in the file")
            entries[name] = entry
            tensors |= {name + suffix: np.asarray(array, order="C") for suffix, array in arrays.items()}
    header = {"version": VERSION, "leaves": entries, "tree": _outline(weights, iter(names))}
    try:
        content = safetensors.numpy.save(tensors, {_KEY: json.dumps(header)})
    except safetensors.SafetensorError as error:
        raise ValidationError(f"save_weights: safetensors cannot hold one of the arrays: {error}") from None
    with replacing(Path(path)) as file:
        file.write(content)


def load_weights(path: str | os.PathLike[str], like: Any = None) -> Any:
    """Read a tree that `save_weights` wrote.

    Args:
        path: The file.
        like: A tree whose structure the result takes, such as the float parameters or their `jax.eval_shape`. It also
            gives each array's sharding, and the leaves that no file holds, such as functions. Without it, the result
            is made of dicts, lists and tuples, and any other container becomes a dict.

    Raises:
        ModelError: If the file is damaged, or comes from another program or from a later format.
    """
    with naming("load_weights"):
        require(isinstance(path, str | os.PathLike), "path", f"a {type(path).__name__}", "it must be a path")
        stored, tree = _read(Path(path))
        if like is None:
            return jax.tree.map(lambda leaf: _placed(leaf, None), tree, is_leaf=is_quantized)
        names, leaves, structure = named_leaves(like)
        for name in sorted({*names} ^ {*stored}):
            raise ValidationError(f"{'like' if name in stored else 'the file'} lacks the leaf {name!r}")
        return jax.tree.unflatten(structure, [_matched(n, stored[n], x) for n, x in zip(names, leaves, strict=True)])


def plain_form(weight: QuantizedWeight) -> dict[str, Any]:
    """Return the format, values `[*stack, outputs, depth]`, scales `[..., blocks]` and columns `[*stack, depth]`.

    int4 values lie two in a byte, in two's complement, the first in the low half.
    """
    values, scales = jax.tree.map(np.asarray, weight._matrix).unpack()
    if weight.bits == 4:
        halves = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, values.shape[-1] % 2)]).view(np.uint8)
        values = halves[..., ::2] & 15 | halves[..., 1::2] << 4
    present = {f"column_{name}": array for name, array in vars(weight.columns).items() if array is not None}
    columns = {name: np.asarray(array)[..., 0, :] for name, array in present.items()}
    format = WeightFormat.of(weight._arrangement, weight.dtype, weight.bits, weight.block)
    return {"fields": format.describe(), "values": values, "scales": scales, **columns}


def from_plain_form(fields: Mapping[str, Any], values: np.ndarray, scales: np.ndarray, **parts: Any) -> QuantizedWeight:
    columns = Columns(**{name.removeprefix("column_"): array for name, array in parts.items()})
    format = WeightFormat.described(fields)
    *stack, outputs, depth = format.arrangement.stacked_shape
    stored = (dtypes.UINT8, -(-depth // 2)) if format.bits == 4 else (dtypes.INT8, depth)
    expected = (*values.shape[: values.ndim - 2 - len(stack)], *stack, outputs)
    fits = (values.dtype, values.shape[-1]) == stored and scales.shape == (*expected, -(-depth // format.block))
    fits &= all(array.shape == (*expected[:-1], depth) for array in parts.values())
    if not (fits and values.shape[:-1] == expected and dtypes.is_float(scales.dtype)):
        raise ValueError("the values and the scales of a leaf do not fit its format")
    if format.bits == 4:
        halves = np.stack([values << 4, values], -1).view(np.int8) >> 4
        values = halves.reshape(*expected, -1)[..., :depth]
    return QuantizedWeight._packed(ScaledMatrix.of(values, scales, format.bits, format.block), columns, format)


def _stored(leaf: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a leaf's entry in the header, and its tensors by the suffixes of their names."""
    if is_quantized(leaf):
        parts = plain_form(leaf)
        entry = {"kind": "quantized", **parts.pop("fields"), "parts": list(parts)}
        return entry, {f".{name}": array for name, array in parts.items()}
    if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return {"kind": "key", "implementation": str(jax.random.key_impl(leaf))}, {"": jax.random.key_data(leaf)}
    if isinstance(leaf, jax.Array | np.ndarray | np.generic):
        return {"kind": "array"}, {"": leaf}
    return ({"kind": "constant", "value": leaf} if isinstance(leaf, int | float | str) else {"kind": "absent"}), {}


def _restored(name: str, entry: Mapping[str, Any], tensor: Callable[[str], np.ndarray]) -> Any:
    if entry["kind"] == "quantized":
        return from_plain_form(entry, **{part: tensor(f"{name}.{part}") for part in entry["parts"]})
    if entry["kind"] == "key":
        return jax.random.wrap_key_data(jax.device_put(tensor(name)), impl=entry["implementation"])
    return tensor(name) if entry["kind"] == "array" else None if entry["kind"] == "absent" else entry["value"]


def _outline(node: Any, names: Iterator[str]) -> Any:
    """Return a tree's containers as JSON's types, with the names of its leaves."""
    if node is None:
        return None
    if is_quantized(node) or jax.tree_util.all_leaves([node]):
        return next(names)
    children = jax.tree.flatten_with_path(node, is_leaf=lambda child: child is not node)[0]
    outlines = [_outline(child, names) for _, child in children]
    if type(node) in (list, tuple):
        return {type(node).__name__: outlines}
    keys = [getattr(path[0], "key", None) for path, _ in children]
    texts = [jax.tree_util.keystr(path, simple=True) for path, _ in children]
    return {"dict": [[k if type(k) is int else text, x] for k, text, x in zip(keys, texts, outlines, strict=True)]}


def _built(outline: Any, leaves: Mapping[str, Any]) -> Any:
    if not isinstance(outline, dict):
        return None if outline is None else leaves[outline]
    ((kind, items),) = outline.items()
    if kind == "dict":
        return {key: _built(item, leaves) for key, item in items}
    return _SEQUENCES[kind](_built(item, leaves) for item in items)


def _read(path: Path) -> tuple[dict[str, Any], Any]:
    """Return a file's leaves by name, and its tree of them."""
    path.open("rb").close()  # Python's error for a missing file or a folder is clearer than the library's.
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if _KEY not in (file.metadata() or {}):
                raise ModelError(f"{path} was not written by save_weights: load its floats, and quantize them")
            header = json.loads(file.metadata()[_KEY])
            if header["version"] > VERSION:
                raise ModelError(f"a later jacl wrote {path}: its version is {header['version']}, not {VERSION}")
            leaves = {name: _restored(name, entry, file.get_tensor) for name, entry in header["leaves"].items()}
        return leaves, _built(header["tree"], leaves)
    except ModelError:
        raise
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ModelError(f"{path} is damaged, or is no safetensors file: {error}") from error


def _matched(name: str, leaf: Any, like: Any) -> Any:
    if leaf is None:
        return like
    shape, stored = getattr(like, "shape", ()), getattr(leaf, "shape", ())
    require(tuple(shape) == stored, f"the shape of {name!r} in like", shape, f"the file has {stored}")
    return _placed(leaf, like)


def _placed(leaf: Any, like: Any) -> Any:
    if is_quantized(like) and is_quantized(leaf) and jax.tree.flatten(like)[1:] == jax.tree.flatten(leaf)[1:]:
        return jax.tree.map(_placed, leaf, like)
    sharding = getattr(like, "sharding", None)
    sharding = sharding if isinstance(getattr(sharding, "mesh", None), jax.sharding.Mesh) else None
    if is_quantized(leaf):
        return sharded(leaf, sharding)
    # JAX would narrow a 64-bit array while x64 is off.
    is_kept = not hasattr(leaf, "dtype") or (isinstance(leaf, np.ndarray) and jax.typeof(leaf).dtype != leaf.dtype)
    return leaf if is_kept else jax.device_put(leaf, sharding)
