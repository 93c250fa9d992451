"""Builds the tables and vectors of a flatbuffer."""

from collections.abc import Mapping, Sequence

import flatbuffers
import numpy as np
import tflite

ALIGNMENT = 16  # tflite-micro reads weights in place.


def table(builder: flatbuffers.Builder, kind: str, **fields: object) -> int:
    """Add one of the schema's tables, and return its offset."""
    values = {name: integers(builder, value) if isinstance(value, list) else value for name, value in fields.items()}
    values |= {name: builder.CreateString(value) for name, value in fields.items() if isinstance(value, str)}
    getattr(tflite, f"{kind}Start")(builder)
    for name, value in values.items():
        getattr(tflite, f"{kind}Add{name}")(builder, value)
    return builder.EndObject()


def tables(builder: flatbuffers.Builder, offsets: Sequence[int]) -> int:
    """Add a vector of tables."""
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def integers(builder: flatbuffers.Builder, values: Sequence[int]) -> int:
    return builder.CreateNumpyVector(np.array(values, np.int32))


def signature(builder: flatbuffers.Builder, key: str, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> int:
    """Add the list of signatures, with one for the first graph. `inputs` and `outputs` map its names to tensors."""

    def side(indices: Mapping[str, int]) -> int:
        return tables(builder, [table(builder, "TensorMap", Name=name, TensorIndex=at) for name, at in indices.items()])

    definition = table(builder, "SignatureDef", Inputs=side(inputs), Outputs=side(outputs), SignatureKey=key)
    return tables(builder, [definition])


def finish(builder: flatbuffers.Builder, **fields: object) -> bytearray:
    """Add the root table, and return the flatbuffer. Its length is a multiple of `ALIGNMENT`.

    A builder counts offsets back from its end. So a negative offset points at what the caller writes behind it.
    """
    root = table(builder, "Model", Version=3, **fields)
    builder.Prep(ALIGNMENT, 0)
    builder.Finish(root, b"TFL3")
    return builder.Output()
