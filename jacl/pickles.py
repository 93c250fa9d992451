"""Keeps pickles loading when jacl's modules move.

New pickles name this module and an export, and hold the constructor's arguments. So this module, `find`,
`restore` and `restore_packed` must keep their names. Release 0.1.0's pickles name the modules of that time, which get
aliases here.
"""

import contextlib
import copy
import copyreg
import dataclasses
import pickle
import sys
import types
import warnings
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

import jacl
from jacl.formats.tflite.importer import TfliteSource
from jacl.models.unchanged import unchanged_network
from jacl.quantizing.histogram import Histogram
from jacl.saving import tflite_bytes
from jacl.weights.files import from_plain_form, plain_form

VERSION = 1
_MODULES_OF_FIRST_RELEASE = {
    "jacl": "calibration",
    "jacl.analysis": "comparison differences",
    "jacl.calibration": "histogram ranges",
    "jacl.core": "config errors explanation quantization",
    "jacl.models": "signature",
    "jacl.ops": """blocks channel_affine conversion convolution creation detection elementwise fourier indexing joining
        logic matrix normalization offset_contribution output_stage pad pooling proposals rearranged reduction regions
        resize shape softmax unary""",
    "jacl.ops.recurrent": "lstm simple weights",
}


def find(name: str) -> Any:
    """Return the operator or the class that a pickle names."""
    if name == "Histogram":  # It is part of a `RangeObserver`.
        return Histogram
    if name not in jacl.__all__:
        raise AttributeError(f"jacl {jacl.__version__} has no {name!r}")
    return getattr(jacl, name)


def restore(version: int, name: str, arguments: Mapping[str, Any]) -> object:
    """Rebuild an instance of the named class."""
    _check_version(version, name)
    if name == "QuantizedArray":  # Its leaf may be a placeholder, which the constructor would refuse.
        return jacl.QuantizedArray.tree_unflatten(arguments["quantization"], [arguments["values"]])
    if name == "QuantizedWeight":
        return jax.device_put(from_plain_form(**arguments))
    return find(name)(**arguments)


def restore_packed(version: int, name: str, stored: "Mapping[str, Any] | _Packed") -> object:
    """Rebuild a model or prepared weights: as they were in the release that pickled them, or else from a file."""
    if isinstance(stored, _Packed):  # A copy is being made.
        return jax.tree.map(lambda leaf: leaf, stored.value)
    _check_version(version, name)
    if stored["release"] == jacl.__version__ and stored["internal"] is not None:
        leaves, structure = pickle.loads(stored["internal"])
        return jax.tree.unflatten(structure, leaves)
    if stored["file"] is None:
        raise pickle.UnpicklingError(
            f"jacl {stored['release']} pickled this {name}, and no .tflite file could hold it: only that release has "
            "the layout of its packed weights"
        )
    return jacl.load_tflite(**stored["file"])


def _check_version(version: int, name: str) -> None:
    if version > VERSION:
        raise pickle.UnpicklingError(f"a later jacl wrote this {name}: its version is {version}, not {VERSION}")


@dataclasses.dataclass(frozen=True)
class _Packed:
    """A model or prepared weights, which become bytes only if they are pickled, and not if they are copied."""

    value: object

    def __reduce__(self) -> tuple[Any, ...]:
        # Another release must not even look up the internal classes, so they are in a pickle of their own.
        file, internal = _load_arguments(self.value), None
        # A model that was traced with symbolic lengths has only its file.
        with contextlib.suppress(*([pickle.PicklingError] if file else [])):
            internal = pickle.dumps(jax.tree.flatten(self.value))
        return dict, ({"release": jacl.__version__, "internal": internal, "file": file},)

    def __deepcopy__(self, memo: dict[int, object]) -> "_Packed":
        return _Packed(jax.tree.map(lambda leaf: copy.deepcopy(leaf, memo), self.value))


def _load_arguments(model: Any) -> dict[str, object] | None:
    """Return the arguments with which `load_tflite` gives a model again, if there are any."""
    try:
        source = unchanged_network(model).source
        with warnings.catch_warnings(action="ignore"):
            content = source.content if isinstance(source, TfliteSource) else tflite_bytes(model)
    except (jacl.ModelError, jacl.ValidationError):
        return None
    shapes = [None if info.free_axes or 0 in info.shape else info.shape for info in model.inputs]
    return {"path_or_bytes": content, "profile": model.profile, "signature": source.signature, "input_shapes": shapes}


def install() -> None:
    """Set how the exported types are pickled, and add the aliases."""
    for export in (Histogram, *map(find, jacl.__all__)):
        kind = type(export) if isinstance(export, jacl.Operator) else export  # Its class may be a private one.
        if isinstance(kind, type) and _is_stored_by_name(kind):
            copyreg.pickle(kind, _reduce)
    for package, names in _MODULES_OF_FIRST_RELEASE.items():
        for name in (f"{package}.{module}" for module in names.split()):
            vars(sys.modules.setdefault(name, types.ModuleType(name)))["__getattr__"] = find


def _is_stored_by_name(kind: type) -> bool:
    others = tuple, jacl.Quantization, jacl.QuantizedArray, jacl.RangeObserver, jacl.Operator, jacl.Model
    return dataclasses.is_dataclass(kind) or issubclass(kind, (*others, jacl.Trainable, jacl.QuantizedWeight))


def _reduce(value: Any) -> tuple[Any, ...]:
    if isinstance(value, jacl.Operator):
        return find, (value.__name__,)
    if isinstance(value, jacl.Model | jacl.PreparedWeights):
        return restore_packed, (VERSION, type(value).__name__, _Packed(value))
    if isinstance(value, jacl.RangeObserver):
        return restore, (VERSION, "RangeObserver", {}), vars(value)
    return restore, (VERSION, type(value).__name__, _arguments(value))


def _arguments(value: Any) -> Mapping[str, object]:
    if isinstance(value, jacl.FixedPoint):
        return {"position": value.position}
    if isinstance(value, jacl.Quantization):
        scale, zero_point = (np.asarray(numbers).tolist() for numbers in (value.scale, value.zero_point))
        return {"scale": scale, "zero_point": zero_point, "axis": value.axis}
    if isinstance(value, jacl.QuantizedArray):
        return {"values": value.values, "quantization": value.quantization}
    if isinstance(value, jacl.QuantizedWeight):
        return plain_form(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    return value._asdict()
