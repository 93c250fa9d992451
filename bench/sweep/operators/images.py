"""Pooling, resizing, and the operators that cut regions out of an image."""

import dataclasses
from typing import Any

import numpy as np

from bench.sweep.call import Call, functional, sweeps, torch, vision
from bench.sweep.draw import Draw

_BINS = 7


@sweeps("pool2d", "pool3d", forms=("max", "average"))
def pool(draw: Draw) -> Call:
    axes, is_max = int(draw.operator[4]), draw.form == "max"
    name, window = f"{'max' if is_max else 'avg'}_pool{axes}d", draw.length(2, 3)
    fields = {"kind": draw.form, "window": window, "stride": 2}
    x = draw.array(draw.image(axes=axes))
    return Call((x,), fields, lambda x: getattr(functional, name)(x, window, 2), channels_first=True, selects=is_max)


@sweeps("argmax_pool2d")
def argmax_pool2d(draw: Draw) -> Call:
    """PyTorch counts pixels, and jacl values."""

    def counterpart(x: Any) -> Any:
        return functional.max_pool2d(x, 2, return_indices=True)[1]

    def reference(x: Any) -> Any:
        return counterpart(x) * x.shape[1] + torch.arange(x.shape[1], device=x.device)[:, None, None]

    return Call((draw.array(draw.image()),), {"window": 2}, counterpart, reference, channels_first=True, selects=True)


@sweeps("max_unpool2d")
def max_unpool2d(draw: Draw) -> Call:
    shape = _, height, width, channels = draw.image(0.25)
    rows, columns, own = np.indices(shape[1:], np.int32)
    pixels = (2 * rows + draw.integers(shape, 0, 1)) * 2 * width + 2 * columns + draw.integers(shape, 0, 1)
    x = draw.array(shape)
    return Call(
        (x, pixels * channels + own),
        {"size": (2 * height, 2 * width)},
        lambda x, pixels: functional.max_unpool2d(x, pixels, 2),
        torch_arrays=(x,),
        indices=(pixels,),
        prepare=lambda x, pixels: (x, pixels.movedim(-1, 1)),
        channels_first=True,
        selects=True,
    )


@sweeps("resize", forms=("", "nearest"))
def resize(draw: Draw) -> Call:
    """An image doubles its sides, by bilinear interpolation unless it is int32."""
    shape, kind = draw.image(0.25), "nearest" if draw.form or draw.kind == "int32" else "bilinear"
    size, is_nearest = (2 * shape[1], 2 * shape[2]), kind == "nearest"

    def counterpart(x: Any) -> Any:
        return functional.interpolate(x, size, mode=kind)

    return Call(
        (draw.array(shape),),
        {"size": size, "kind": kind, "half_pixel_centers": not is_nearest},
        counterpart,
        lambda x: counterpart(x if x.is_floating_point() else x.float()),
        channels_first=True,
        selects=is_nearest,
        steps=1.5,
    )


def _stored(x: Any) -> tuple[Any]:
    return (getattr(x, "values", x),)


@sweeps("crop")
def crop(draw: Draw) -> Call:
    x = draw.array(draw.image())
    fields = {"first": (1, 2), "last": (x.shape[1] - 3, x.shape[2] - 2)}

    def counterpart(x: Any) -> Any:
        return x[:, 1:-2, 2:-1].to(torch.float32, memory_format=torch.contiguous_format, copy=True)

    return Call((x,), fields, counterpart, torch_arrays=_stored(x), selects=True)


def _regions(draw: Draw, shape: tuple[int, ...]) -> np.ndarray:
    """Return rows of (image, left, top, right, bottom) inside an image. The first region has one cell for each bin."""
    count, sides = draw.by_size((8, 16), (64, 128)) * (8 if draw.on_gpu else 1), np.array(shape[2:0:-1])
    first = draw.random.integers(0, sides // 2, (count, 2))
    last = first + draw.random.integers(2, sides // 2, (count, 2))
    first[0], last[0] = 1, 1 + _BINS
    return np.column_stack([np.arange(count) % shape[0], first, last])


@sweeps("roi_align", "roi_pool")
def pool_regions(draw: Draw) -> Call:
    """The reference has the first region, whose bins are cells. Their centres lie between four cells."""
    shape = draw.image(0.5)
    x, regions = draw.array(shape), _regions(draw, shape).astype(np.float32 if draw.is_quantized else draw.dtype)
    call = Call((x, regions), {"size": _BINS}, channels_first=True, prepare=lambda x, rois: (x.contiguous(), rois))
    if draw.operator == "roi_pool":
        return dataclasses.replace(
            call,
            torch=lambda x, regions: vision.roi_pool(x, regions, _BINS),
            reference=lambda x, _: x[:1, :, 1 : _BINS + 1, 1 : _BINS + 1],
        )
    return dataclasses.replace(
        call,
        fields={"size": _BINS, "sampling_ratio": 2},
        torch=lambda x, regions: vision.roi_align(x, regions, _BINS, 1, 2),
        reference=lambda x, _: functional.avg_pool2d(x[:1, :, 1 : _BINS + 2, 1 : _BINS + 2], 2, 1),
    )


@sweeps("crop_resize")
def crop_resize(draw: Draw) -> Call:
    """ROI align with one sample for each bin does the same work. The reference has the first box, at its own size."""
    shape, size = draw.image(0.5), _BINS + 1
    x, regions = draw.array(shape), _regions(draw, shape)
    boxes = (regions[:, [2, 1, 4, 3]] / (np.tile(shape[1:3], 2) - 1)).astype(np.float32)
    return Call(
        (x, boxes, regions[:, 0].astype(np.int32)),
        {"size": size},
        lambda x, regions: vision.roi_align(x, regions, size, 1, 1),
        lambda x, _: x[:1, :, 1 : size + 1, 1 : size + 1].float(),
        torch_arrays=(*_stored(x), regions.astype(np.float32)),
        prepare=lambda x, regions: (x.contiguous(), regions.to(x.dtype)),
        channels_first=True,
    )
