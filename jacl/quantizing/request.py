"""What a call of `quantize_model` or `trainable` asks for."""

import dataclasses
from collections.abc import Collection
from typing import Literal, Self

import numpy as np
from jax.typing import DTypeLike

from jacl.core import dtypes
from jacl.core.config import read_dtype, read_flag, real
from jacl.core.errors import require
from jacl.graph.source import Network
from jacl.profiles import ProfileName, read_profile
from jacl.quantizing.rules import Precision, has_dynamic_range_layers

Activations = Literal["auto", "dynamic"] | DTypeLike
Layers = Collection[str | int] | str


@dataclasses.dataclass(frozen=True)
class Request:
    """The checked options.

    Attributes:
        activations: The precision of every node that has a kernel for it, or None to choose one for each.
        kept: The positions of the float model's layers that stay in float.
        is_for_training: Whether the weights will change.
    """

    profile: ProfileName
    activations: Precision | None
    weights: np.dtype
    kept: frozenset[int]
    percentile: float
    float_io: bool
    is_for_training: bool = False

    @classmethod
    def read(
        cls,
        network: Network,
        profile: str,
        activations: Activations,
        weights: DTypeLike,
        keep_float: Layers,
        percentile: float,
        float_io: bool,
    ) -> Self:
        name, weights = read_profile("profile", profile), read_dtype("weights", weights)
        require(weights in (dtypes.INT8, dtypes.INT4), "weights", weights, "they must be int8 or int4")
        precision = _read_activations(activations, name)
        float_io = read_flag("float_io", float_io) or precision is Precision.DYNAMIC
        kept = _positions(network, keep_float)
        return cls(name, precision, weights, kept, real(50, 100)("percentile", percentile), float_io)


def _read_activations(activations: Activations, profile: ProfileName) -> Precision | None:
    rule = "it must be 'auto', int8, int16 for 16x8, or 'dynamic'"
    if not isinstance(activations, str):
        dtype = read_dtype("activations", activations)
        require(dtype in (dtypes.INT8, dtypes.INT16), "activations", dtype, rule)
        return Precision(dtype.name)
    require(activations in ("auto", "int8", "int16", "dynamic"), "activations", activations, rule)
    rule = f"the runtime of profile {profile!r} has no dynamic-range kernels: use 'auto', int8 or int16"
    require(activations != "dynamic" or has_dynamic_range_layers(profile), "activations", activations, rule)
    return None if activations == "auto" else Precision(activations)


def _positions(network: Network, layers: Layers) -> frozenset[int]:
    """Return the layers that are given by position, by operator or by a result's name, or that of a part of it."""
    rule = "it must hold the names of layers' results or operators, or their positions"
    require(isinstance(layers, Collection), "keep_float", layers, rule)
    spellings = [
        {position, layer.operator, *(network.names[index] for index in network.results(position))}
        for position, layer in enumerate(network.source.layers)
    ]
    found = set()
    for wanted in [layers] if isinstance(layers, str) else layers:
        whole = wanted.rpartition("/")[0] if isinstance(wanted, str) else None
        matches = [at for at, known in enumerate(spellings) if wanted in known]
        matches = matches or [at for at, known in enumerate(spellings) if whole in known]
        require(matches, "an item of keep_float", wanted, "no layer has that result, operator or position")
        found.update(matches)
    return frozenset(found)
