"""Profiles: for each named runtime, the rule by which each operator rounds."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import numpy as np

from jacl.core.config import choice

Derivation = Callable[[Any, Any, Any], Any]


def in_float64(x_scale: Any, w_scale: Any, output_scale: Any) -> Any:
    return np.float64(x_scale) * np.float64(w_scale) / np.float64(output_scale)


def in_float32(x_scale: Any, w_scale: Any, output_scale: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.float64(np.float32(x_scale) * np.float32(w_scale) / np.float32(output_scale))


@dataclasses.dataclass(frozen=True)
class Rule:
    """How a contraction derives `x_scale * w_scale / output_scale`, and how it then rounds."""

    derive: Derivation
    rounding: str


@dataclasses.dataclass(frozen=True)
class Rules:
    """A runtime's rules by kind of contraction, for 8-bit inputs and for int16 inputs."""

    narrow: Mapping[str, Rule]
    wide: Mapping[str, Rule]


_DOUBLE, _F64, _Q15 = (Rule(in_float64, rounding) for rounding in ("double", "f64", "q15"))

_LITERT = Rules(
    narrow={"convolution": _DOUBLE, "fully_connected": _F64, "matmul": _DOUBLE},
    wide={"convolution": _Q15, "fully_connected": _F64, "matmul": _Q15},
)
# ACL has no 16x8 layers, so those keep LiteRT's rules.
_ACL = Rules(narrow=dict.fromkeys(_LITERT.narrow, Rule(in_float32, "double")), wide=_LITERT.wide)

PROFILES: Mapping[str, Rules] = {"acl": _ACL, "litert": _LITERT}

read_profile = choice(*PROFILES)
Profile = Annotated[str, read_profile]
