"""Builders of operators that move values or give shapes."""

import numpy as np

from tests.support.tflite.random_model import builds


def moved(model, name, shape, *constants, **options):
    """Build an operator on one array and some integer constants."""
    quantization = model.quantization()
    inputs = [model.input(shape, quantization), *map(model.integers, constants)]
    return model.done(name, inputs, model.output(quantization), **options)


def any_axis(model, rank):
    return model.between(-rank, rank - 1)


@builds("RESHAPE")
def reshape(model, name):
    shape = model.shape(ranks=(3, 3))
    target = [1, -1, shape[1]]
    return moved(model, name, shape, newShape=target) if model.chance() else moved(model, name, shape, target)


@builds("SQUEEZE")
def squeeze(model, name):
    return moved(model, name, (1, 3, 1, model.between(1, 3)), squeezeDims=[[], [2], [0, -2]][model.between(0, 2)])


@builds("EXPAND_DIMS")
def expand_dims(model, name):
    shape = model.shape()
    return moved(model, name, shape, [any_axis(model, len(shape) + 1)])


@builds("TRANSPOSE")
def transpose(model, name):
    shape = model.shape()
    return moved(model, name, shape, model.random.permutation(len(shape)))


@builds("REVERSE_V2")
def reverse(model, name):
    shape = model.shape()
    return moved(model, name, shape, [any_axis(model, len(shape))])


@builds("TILE")
def tile(model, name):
    shape = model.shape()
    return moved(model, name, shape, model.between(1, 3, len(shape)))


@builds("BROADCAST_TO")
def broadcast_to(model, name):
    target = model.between(1, 4, 4)
    return moved(model, name, [length if model.chance() else 1 for length in target[model.between(0, 2) :]], target)


@builds("ZEROS_LIKE")
def zeros_like(model, name):
    return moved(model, name, model.shape())


@builds("FILL")
def fill(model, name):
    quantization = model.quantization()
    inputs = [model.integers(model.shape()), model.feed(model.values(1).reshape(()), quantization)]
    return model.done(name, inputs, model.output(quantization))


@builds("SHAPE", "RANK")
def shape_of(model, name):
    x = model.input(model.shape(), model.quantization())
    return model.done(name, [x], model.output((), np.int32), **({"outType": 2} if name == "SHAPE" else {}))


@builds("RANGE")
def arange(model, name):
    ends = np.array([model.between(-9, 0), model.between(1, 20), model.between(1, 3)]) * (1 if model.chance() else -1)
    inputs = [model.constant(np.array(end * (0.25 if model.is_float else 1), model.dtype)) for end in ends]
    return model.done(name, inputs, model.output(()))


@builds("PAD", "PADV2", "MIRROR_PAD")
def pad(model, name):
    shape, quantization = model.shape(3, 6), model.quantization()
    inputs = [model.input(shape, quantization), model.integers([[0, 0], *model.between(0, 2, (len(shape) - 1, 2))])]
    if name == "PADV2":
        inputs.append(model.constant(model.values(1), *quantization))
    options = {"mode": model.between(0, 1)} if name == "MIRROR_PAD" else {}
    return model.done(name, inputs, model.output(quantization), **options)


@builds("SLICE")
def slice_by_size(model, name):
    shape = model.shape()
    starts = [model.between(0, length - 1) for length in shape]
    sizes = [
        -1 if model.chance(0.3) else model.between(1, length - start)
        for length, start in zip(shape, starts, strict=True)
    ]
    return moved(model, name, shape, starts, sizes)


@builds("STRIDED_SLICE")
def strided_slice(model, name):
    shape, rows = model.between(3, 7, 3), []
    masks = dict.fromkeys(["beginMask", "endMask", "shrinkAxisMask", "newAxisMask", "ellipsisMask"], 0)
    roles = [model.random.choice(["up", "up", "down", "shrink"]) for _ in shape]
    roles[model.between(0, 2)] = "up"
    if model.rarely(0.3):
        roles[:2] = ["ellipsis"]
    if model.rarely(0.3):
        roles.insert(model.between(0, len(roles)), "new")
    for position, role in enumerate(roles):
        first, last = model.random.choice([0, 1, -9]), model.random.choice([-1, 3, 9])
        up = (first, last, model.between(1, 2))
        rows.append({"down": (last, first, -model.between(1, 2)), "shrink": (1, 2, 1)}.get(role, up))
        own = {"shrink": ["shrinkAxisMask"], "new": ["newAxisMask"], "ellipsis": ["ellipsisMask"]}
        for mask in own.get(role, [mask for mask in ("beginMask", "endMask") if model.chance(0.3)]):
            masks[mask] |= 1 << position
    return moved(model, name, shape, *zip(*rows, strict=True), **masks)


def indices(model, values):
    values = np.asarray(values, np.int64 if model.rarely(0.3) else np.int32)
    return model.feed(values) if model.chance() else model.constant(values)


@builds("GATHER")
def gather(model, name):
    shape, quantization, shared = model.between(2, 5, 3), model.quantization(), model.between(0, 1)
    axis, x = model.between(shared, 2), model.input(shape, quantization)
    picks = indices(
        model, model.between(0, shape[axis] - 1, (*shape[:shared], *model.between(2, 4, model.between(0, 2))))
    )
    return model.done(name, [x, picks], model.output(quantization), axis=axis - 3 * model.chance(), batchDims=shared)


@builds("GATHER_ND")
def gather_nd(model, name):
    shape, quantization, depth = model.between(2, 5, 3), model.quantization(), model.between(1, 3)
    x = model.input(shape, quantization)
    picks = indices(model, model.random.integers(0, shape[:depth], (*model.between(2, 4, model.between(1, 2)), depth)))
    return model.done(name, [x, picks], model.output(quantization))


@builds("CONCATENATION", "PACK")
def join(model, name):
    shape, quantization, count = model.shape(2, 9), model.quantization(), model.between(2, 4)
    axis, inputs = model.between(1, len(shape) - 1), []
    for _ in range(count):
        shape[axis] = shape[axis] if name == "PACK" else model.between(1, 9)
        is_moved = name == "CONCATENATION" and model.dtype == np.uint8 and model.chance()
        inputs.append(model.input(shape, model.quantization() if is_moved else quantization))
    options = {"valuesCount": count} if name == "PACK" else {}
    return model.done(name, inputs, model.output(quantization), axis=axis - len(shape) * model.chance(), **options)


@builds("SPLIT", "SPLIT_V", "UNPACK")
def split(model, name):
    shape, quantization, count = model.shape(2, 4), model.quantization(), model.between(2, 4)
    axis, sizes = model.between(1, len(shape) - 1), model.between(1, 3, count)
    shape[axis] = {"SPLIT": count * sizes[0], "SPLIT_V": sum(sizes), "UNPACK": count}[name]
    x, outputs = model.input(shape, quantization), [model.output(quantization) for _ in range(count)]
    axis -= len(shape) * model.chance()
    if name == "UNPACK":
        return model.done(name, [x], outputs, num=count, axis=axis)
    sizes[0] = -1 if model.chance() else sizes[0]
    inputs = [model.integers(axis), x] if name == "SPLIT" else [x, model.integers(sizes), model.integers(axis)]
    return model.done(name, inputs, outputs, numSplits=count)


@builds("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def depth_blocks(model, name):
    block, shape = model.between(2, 3), np.array(model.shape(1, 4, (3, 3)))
    factors = [1, block, block, 1] if name == "SPACE_TO_DEPTH" else [1, 1, 1, block * block]
    return moved(model, name, tuple(shape * factors), blockSize=block)


@builds("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def batch_blocks(model, name):
    axes = model.between(1, 2)
    block, cells, widths = (np.array(model.between(*span)) for span in [(1, 3, axes), (3, 5, axes), (0, 1, (axes, 2))])
    shape = (1, *(block * cells - widths.sum(1))) if name == "SPACE_TO_BATCH_ND" else (block.prod(), *cells)
    return moved(model, name, (*shape, model.between(1, 4)), block, widths)
