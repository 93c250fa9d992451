"""Sparse constants, and builders of the operators that read them."""

import jax.numpy as jnp
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.tflite.random_model import builds


def sparse_constant(model, dense, block, *quantization, **options):
    """Add a constant whose last axis is compressed, in blocks of `block` values."""
    blocks = dense.reshape(-1, dense.shape[-1] // block, block)
    is_stored = blocks.any(-1)
    index = model.constant(blocks[is_stored], *quantization, **options)
    kind = model.random.choice(["Int32Vector", "Uint16Vector"])
    compressed = schema.DimensionMetadataT(format=schema.DimensionType.SPARSE_CSR)
    compressed.arraySegmentsType = compressed.arrayIndicesType = getattr(schema.SparseIndexVector, kind)
    compressed.arraySegments = getattr(schema, f"{kind}T")([0, *np.cumsum(is_stored.sum(1)).tolist()])
    compressed.arrayIndices = getattr(schema, f"{kind}T")(np.nonzero(is_stored)[1].tolist())
    levels = [*(schema.DimensionMetadataT(denseSize=length) for length in dense.shape[:-1]), compressed]
    levels += [schema.DimensionMetadataT(denseSize=block)] * (block > 1)
    tensor = model.graph.tensors[index]
    tensor.shape = list(dense.shape)
    tensor.sparsity = schema.SparsityParametersT(list(range(len(levels))), [dense.ndim - 1] * (block > 1), levels)
    return index


def pruned(model, values, block):
    """Set about half of the blocks to zero, but not the first."""
    is_kept = model.random.random(values.size // block) < 0.5
    is_kept[0] = True
    return values * is_kept.repeat(block).reshape(values.shape)


@builds("DENSIFY")
def densify(model, name):
    block, quantization = model.between(1, 4), model.quantization()
    dense = pruned(model, model.values((*model.between(1, 5, model.between(1, 3)), block * model.between(1, 6))), block)
    return model.done(name, [sparse_constant(model, dense, block, *quantization)], model.output(quantization))


def stored_as(model, values, form, quantization=()):
    """Return a tensor of constant values that the file stores in some form, and may expand with operators."""
    if form == "float16":
        stored = model.constant(values.astype(np.float16))
    elif form == "sparse float16":
        stored = stored_as(model, values.astype(np.float16), "densified")
    elif form in ("int8", "int4", "uint8"):
        stored = model.constant((values * 4).clip(0, 7).astype(getattr(jnp, form)), 0.25)
    elif form == "int8 by channel":
        stored = model.constant((values * 4).astype(np.int8), [0.25] * len(values))
    elif form == "densified":
        stored = sparse_constant(model, values, 1, *quantization)
        return model.operator("DENSIFY", [stored], model.tensor(values.shape, values.dtype, *quantization))
    elif form == "input":
        return model.feed(values, quantization)
    else:
        return (
            sparse_constant(model, values, 1, *quantization)
            if form == "sparse"
            else model.constant(values, *quantization)
        )
    return model.operator("DEQUANTIZE", [stored], model.tensor(values.shape, np.float32))
