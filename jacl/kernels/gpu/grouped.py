"""A grouped 8-bit layer as an ungrouped one with block-diagonal weights. Tensor cores have time for the zeros."""

import dataclasses

import jax
import numpy as np

from jacl.kernels.bundle import whole
from jacl.kernels.call import AnyCall
from jacl.kernels.layouts import Plain, Weights, module_of

MOST_GROUPS = 32


def without_groups(call: AnyCall) -> AnyCall:
    """Return the call that gives the same sums. For an input that is only a spec, so are its weights."""
    packed, groups = call.packed, call.problem.groups
    shape = *packed.layout.shape[:3], call.x.shape[3]
    buffer = jax.ShapeDtypeStruct(shape, np.int8)
    if isinstance(call.x, jax.Array):
        ohwi, offset = packed.ohwi, whole(packed.offset)
        zeros = np.int8(0) if offset is None else (-offset).astype(np.int8).reshape(-1, 1, 1, 1, 1)
        is_own = np.eye(groups, dtype=bool).repeat(len(ohwi) // groups, 0)[:, None, None, :, None]
        buffer = module_of(ohwi, offset).where(is_own, ohwi[:, :, :, None], zeros).reshape(shape)
    problem = dataclasses.replace(call.problem, groups=1, depthwise=False)
    return call.replace(problem=problem, packed=packed.replace(weights=Weights(buffer, Plain(shape, "OHWI"))))
