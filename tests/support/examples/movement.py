"""Examples of operators that move or make values."""

import jax
import numpy as np

from tests.support.examples.case import BYTES, Acl, Case, example, like

# name: (config fields, reference), for an array of shape (2, 3, 4)
ON_ONE_ARRAY = {
    "reshape": ({"shape": (-1, 4, 3)}, lambda x: x.reshape(2, 4, 3)),
    "transpose": ({"axes": (0, 2, 1)}, lambda x: x.transpose(0, 2, 1)),
    "reverse": ({"axis": (1, -1)}, lambda x: x[:, ::-1, ::-1]),
    "tile": ({"repeats": (1, 2, 3)}, lambda x: np.tile(x, (1, 2, 3))),
    "copy": ({}, np.copy),
    "fill": ({}, np.zeros_like),
    "pad": (
        {"widths": [(0, 0), (1, 2), (0, 5)], "mode": "edge"},
        lambda x: np.pad(x, [(0, 0), (1, 2), (0, 5)], "edge"),
    ),
    "strided_slice": ({"starts": (None, -1, 3), "strides": (None, 1, -2), "squeeze": 1}, lambda x: x[:, -1, 3::-2]),
    "split": ({"sections": (1, -1), "axis": 2}, lambda x: (x[..., :1], x[..., 1:])),
    "unstack": ({"axis": 1}, lambda x: (x[:, 0], x[:, 1], x[:, 2])),
    "vector_to_tensor": ({"height": 2, "width": 1}, lambda x: x.reshape(2, 3, 2, 2, 1).transpose(0, 1, 3, 4, 2)),
}


@example(*ON_ONE_ARRAY)
def on_one_array(make):
    fields, reference = ON_ONE_ARRAY[make.name]
    if make.name == "vector_to_tensor" and make.layout == "NCHW":
        fields, reference = {**fields, "layout": "NCHW"}, lambda x: x.reshape(2, 3, 2, 2, 1)
    return Case((make.array(2, 3, 4),), fields, reference)


@example("arange")
def arange(make):
    fields = {"start": 3, "stop": 0, "step": -1, "dtype": make.dtype, "output": make.quantization(8)}
    return Case((), fields, lambda: np.array([3, 2, 1]), slack=0.501 * make.is_quantized)


@example("concatenate", variants=4, acl=BYTES)
@example("stack")
def join(make):
    first, axis = make.array(2, 8, 32), make.pick(1, 1, 2, 0)
    moves = make.kind in (*BYTES, "qint16")
    second = make.array(2, 8, 32, quantization=None if moves else getattr(first, "quantization", None))
    reference = lambda arrays: getattr(np, make.name)(arrays, axis)  # noqa: E731
    return Case(([first, second],), {"axis": axis}, reference, Acl("concatenate", (2 - axis,)), slack=0.501 * moves)


@example("gather")
def gather(make):
    indices = np.int32([[2, 0], [-1, 3], [1, 1]])
    reference = lambda x, indices: np.pad(x, [(0, 0), (0, 1), (0, 0)])[:, indices]  # noqa: E731
    return Case((make.array(2, 3, 4), indices), {"axis": 1}, reference)


@example("gather_nd")
def gather_nd(make):
    reference = lambda x, _: np.stack([x[1, 2], x[0, 1], np.zeros_like(x[0, 0])])  # noqa: E731
    return Case((make.array(2, 3, 4), np.int32([[1, 2], [0, 1], [0, 3]])), {}, reference)


def cells_of_blocks(x, rows, columns):
    return [x[:, row::rows, column::columns] for row in range(rows) for column in range(columns)]


def interleaved(images, rows, columns):
    batch, height, width, channels = images[0].shape
    result = np.zeros((batch, height * rows, width * columns, channels), images[0].dtype)
    for cells, image in zip(cells_of_blocks(result, rows, columns), images, strict=True):
        cells[:] = image
    return result


def spread(x):
    result = np.zeros((6, 9, 19, 6), x.dtype)
    result[:, 1:8:2, 1:17:3] = x
    return result


WIDTHS = ((1, 1), (1, 2))

# name: (config fields, reference), for images of shape (6, 4, 6, 6)
ON_IMAGES = {
    "space_to_depth": ({"block": 2}, lambda x: np.concatenate(cells_of_blocks(x, 2, 2), -1)),
    "depth_to_space": ({"block": (2, 3)}, lambda x: interleaved(np.split(x, 6, -1), 2, 3)),
    "space_to_batch": (
        {"block": (2, 3), "padding": WIDTHS},
        lambda x: np.concatenate(cells_of_blocks(np.pad(x, [(0, 0), *WIDTHS, (0, 0)]), 2, 3)),
    ),
    "batch_to_space": (
        {"block": (1, 3), "padding": WIDTHS},
        lambda x: interleaved(np.split(x, 3), 1, 3)[:, 1:-1, 1:-2],
    ),
    "channel_shuffle": ({"groups": 2}, lambda x: x[..., [0, 3, 1, 4, 2, 5]]),
    "insert_zeros": ({"stride": (2, 3), "padding": WIDTHS}, spread),
}


@example("space_to_depth", acl=("float32",), layouts=("NHWC", "NCHW"))
@example(*list(ON_IMAGES)[1:])
def on_images(make):
    fields, reference = ON_IMAGES[make.name]
    return Case(
        (make.image(6, 4, 6, 6),), {**fields, "layout": make.layout}, make.on_images(reference), Acl("reorg", (2,))
    )


@example("convert_fully_connected_weights")
def convert_fully_connected_weights(make):
    def reference(w):
        images = (
            w.reshape(5, 4, 2, 3).transpose(0, 2, 3, 1)
            if make.layout == "NCHW"
            else w.reshape(5, 2, 3, 4).transpose(0, 3, 1, 2)
        )
        return images.reshape(5, 24)

    return Case((make.array(5, 24),), {"image": (2, 3, 4), "layout": make.layout}, reference)


@example("reorder_weights", acl=("float32",))
def reorder_weights(make):
    w = make.array(6, 5)
    # Whatever the shape says, ACL reads the outputs as the innermost axis.
    acl = Acl(
        "reorder",
        (),
        [jax.tree.map(lambda values: values.T.reshape(6, 5), w)],
        [like(w, (8, 5))],
        "NCHW",
        select=lambda results: [results[0].reshape(2, 5, 4)],
    )
    return Case((w,), {}, lambda w: np.pad(w, [(0, 2), (0, 0)]).reshape(2, 4, 5).transpose(0, 2, 1), acl)
