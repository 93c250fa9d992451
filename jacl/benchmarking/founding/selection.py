"""Picks among the founding operators' cases."""

import re
from collections.abc import Callable

from jacl.benchmarking.case import Case
from jacl.benchmarking.founding import copies, layers

# Each operator in its main dtypes.
_DEFAULT = (
    r"^conv2d 3x3 stride 1 56x56x64 to 64 NHWC|^fully_connected 256x.* (float32|bfloat16|int8 prepared)$"
    r"|^(pad constant NHWC|output_stage NHWC|vector_to_tensor) (int8|float32)$|^offset_contribution int32$"
)


def matching(pattern: str | None) -> dict[str, Callable[[], Case]]:
    """Return the cases whose names match a regular expression, or with None a few of each operator."""
    cases = layers.cases() | copies.cases()
    return {name: build for name, build in cases.items() if re.search(_DEFAULT if pattern is None else pattern, name)}
