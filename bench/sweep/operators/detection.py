"""Boxes: their priors, their decoding and their suppression."""

from typing import Any

import numpy as np

import jacl
from bench.sweep.call import Call, sweeps, torch, vision
from bench.sweep.draw import Draw

_EIGHTHS = jacl.Quantization(0.125)
_SIDE = 240  # Of the image. Every float dtype holds the whole numbers up to it.


def _boxes(draw: Draw, *shape: int) -> np.ndarray:
    """Return the two corners of boxes inside the image."""
    first = draw.integers((*shape, 2), 0, _SIDE * 2 // 3)
    return np.concatenate([first, first + draw.integers((*shape, 2), 16, _SIDE // 3 - 1)], -1)


def _greedy(boxes: Any, scores: Any, count: int, threshold: float) -> np.ndarray:
    """Return the indices of the first `count` boxes that non-maximum suppression keeps."""
    boxes, left = boxes.cpu().numpy(), scores.cpu().numpy().copy()
    areas, kept = (boxes[:, 2:] - boxes[:, :2]).prod(1), []
    for _ in range(count):
        kept.append(best := left.argmax())
        shared = (np.minimum(boxes[:, 2:], boxes[best, 2:]) - np.maximum(boxes[:, :2], boxes[best, :2])).clip(0).prod(1)
        left[shared > threshold * (areas + areas[best] - shared)] = -np.inf
    return np.array(kept)


def _moved(boxes: Any, deltas: Any) -> Any:
    """Move `[N, 4]` boxes by `[N, classes, 4]` deltas."""
    first, sizes = boxes[:, None, :2], (boxes[:, 2:] - boxes[:, :2] + 1)[:, None]
    centres, halves = first + (0.5 + deltas[..., :2]) * sizes, deltas[..., 2:].exp() * sizes / 2
    return torch.cat([centres - halves, centres + halves], -1).clamp(0, _SIDE - 1)


@sweeps("non_max_suppression")
def non_max_suppression(draw: Draw) -> Call:
    count, most, threshold = draw.by_size((200, 500), (2000, 6000)), draw.by_size((10, 20), (50, 100)), 0.4567
    return Call(
        (_boxes(draw, 1, count).astype(np.float32), draw.array((1, count), 0, 1)),
        {"max_boxes": most, "iou_threshold": threshold},
        lambda boxes, scores: vision.nms(boxes[0], scores[0], threshold)[:most],
        lambda boxes, scores: _greedy(boxes[0], scores[0], most, threshold),
    )


@sweeps("detection_postprocess")
def detection_postprocess(draw: Draw) -> Call:
    """The reference has the boxes of the first image."""
    count, classes = draw.by_size((500, 1000), (2000, 8000)), draw.by_size((2, 20), (60, 90))
    encodings, scores = draw.array((draw.batch, count, 4)), draw.array((draw.batch, count, classes), 0, 1)

    def reference(encodings: Any, scores: Any, anchors: Any) -> Any:
        centres = encodings[0, :, :2] / 10 * anchors[:, 2:] + anchors[:, :2]
        halves = (encodings[0, :, 2:] / 5).exp() * anchors[:, 2:] / 2
        boxes = torch.cat([centres - halves, centres + halves], 1)
        return boxes[_greedy(boxes, scores[0].amax(1), 10, 0.6)]

    return Call((encodings, scores, draw.array((count, 4), 0.1, 1)), {"classes": classes}, None, reference, inputs=2)


@sweeps("bounding_box_transform")
def bounding_box_transform(draw: Draw) -> Call:
    classes = draw.by_size((2, 20), (60, 90))
    count = draw.batch * draw.values // (4 * classes)
    boxes = _boxes(draw, count)
    deltas = draw.array((count, 4 * classes), -1, 1, "quint8" if draw.is_quantized else None)
    arrays = _coordinates(draw, boxes, np.uint16), deltas
    return Call(arrays, {"image": _SIDE}, reference=lambda boxes, deltas: _moved(boxes, deltas.view(count, -1, 4)))


def _coordinates(draw: Draw, boxes: np.ndarray, stored: Any) -> Any:
    return jacl.QuantizedArray((8 * boxes).astype(stored), _EIGHTHS) if draw.is_quantized else boxes.astype(draw.dtype)


@sweeps("generate_proposals")
def generate_proposals(draw: Draw) -> Call:
    """The reference has the best box."""
    stride, count = 6 if draw.is_large else 16, draw.by_size((3, 6), (9, 15))
    cells = _SIDE // stride, _SIDE // stride - draw.length(0, 4)
    halves = draw.integers((count, 2), 16, 48)
    anchors = _coordinates(draw, np.hstack([-halves, halves]), np.int16)
    arrays = draw.array((1, *cells, count), 0, 1), draw.array((1, *cells, 4 * count), -0.1, 0.1), anchors
    most = (6000, 300) if draw.is_large else (500, 50)
    fields = {"image": _SIDE, "spatial_scale": 1 / stride, "pre_nms_count": most[0], "post_nms_count": most[1]}

    def reference(scores: Any, deltas: Any, anchors: Any) -> Any:
        row, column, anchor = map(int, np.unravel_index(int(scores.argmax()), scores.shape[1:]))
        box = anchors[anchor] + anchors.new_tensor([column, row, column, row]) * stride
        best = _moved(box[None], deltas[0, row, column].view(-1, 1, 4)[anchor][None])
        return torch.cat([best.new_zeros(1), best.flatten()])

    return Call(arrays, fields | {"min_size": 1}, reference=reference)


@sweeps("prior_box")
def prior_box(draw: Draw) -> Call:
    """Only the feature map's shape counts. The reference has the boxes, without their variances."""
    height, width = (draw.by_size((15, 25), (60, 100)) for _ in range(2))

    def reference(_: Any) -> np.ndarray:
        rows, columns = (np.indices((height, width))[..., None] + 0.5) / np.reshape((height, width), (2, 1, 1, 1))
        widths, heights = 30 / _SIDE * np.sqrt([[1, 2, 0.5], [1, 0.5, 2]]) / 2
        return np.stack([columns - widths, rows - heights, columns + widths, rows + heights], -1)

    fields = {"image": _SIDE, "min_sizes": 30, "aspect_ratios": (2,)}
    return Call((draw.array((1, height, width, 1)),), fields, reference=reference)
