"""The steps of a sum in ACL's 2017 fixed-point formats, QS8 and QS16, on int32 values."""

import numpy as np

from jacl.arithmetic.values import Value
from jacl.core import dtypes


def rounded_product(x: Value, w: Value, position: int) -> Value:
    """Return `(x * w + 2**(position - 1)) >> position`."""
    return (x * w + (1 << (position - 1))) >> position


def accumulate(total: Value, term: Value, stored: np.dtype) -> Value:
    """Add in an accumulator twice as wide as the `stored` dtype, saturating."""
    return (total + term).clip(*dtypes.limits(dtypes.INT16)) if stored == dtypes.INT8 else total.saturating_add(term)


def terms_without_saturation(position: int) -> int:
    """Return how many terms a total within half of its accumulator's range can take before it may saturate."""
    return 2**position
