"""Examples of the detection and region operators. ACL's recorded results are the expectation for most."""

import jax
import numpy as np

import jacl
from tests.support.examples.case import BYTES, Acl, Case, example, like

LAYOUTS = ("NHWC", "NCHW")
EIGHTHS = jacl.Quantization(0.125)


def boxes(make, count, largest):
    """Return (left, top, right, bottom) in quarters."""
    first = make.random.randint(0, 2 * largest, (count, 2))
    return np.hstack([first, first + make.random.randint(4, 2 * largest, (count, 2))]) / 4


def distinct_scores(make, *shape):
    """ACL sorts equal scores in no fixed order."""
    steps = make.random.permutation(255)[: np.prod(shape)].reshape(shape) + 1
    if not make.is_quantized:
        return (steps / 256).astype(make.dtype)
    low = np.iinfo(make.dtype).min
    return jacl.QuantizedArray((steps + low).astype(make.dtype), jacl.Quantization(1 / 256, low))


@example("roi_align", variants=4, acl=("float32", *BYTES), layouts=LAYOUTS)
def roi_align(make):
    rois = np.hstack([make.random.randint(0, 2, (20, 1)), boxes(make, 20, 9)])
    rois = (
        jacl.QuantizedArray(np.uint16(rois * [1, 8, 8, 8, 8]), EIGHTHS)
        if make.is_quantized
        else rois.astype(make.dtype)
    )
    size, scale, ratio = make.pick(((2, 3), 1, 2), ((3, 3), 1, 0), ((2, 2), 0.5, 1), ((1, 2), 0.75, 0))
    fields = {
        "size": size,
        "spatial_scale": scale,
        "sampling_ratio": ratio,
        "layout": make.layout,
        "output": make.quantization(),
    }
    return Case((make.image(2, 12, 13, 3), rois), fields, acl=Acl("roi_align", (*size, scale, ratio), share=0.005))


@example("roi_pool", variants=2, acl=("float32", "quint8"), layouts=("NCHW",))
def roi_pool(make):
    rois = np.uint16(np.hstack([make.random.randint(0, 2, (20, 1)), boxes(make, 20, 20)]))
    size, scale = make.pick(((2, 3), 0.5), ((3, 3), 1))
    fields = {"size": size, "spatial_scale": scale, "layout": make.layout}
    # An empty bin holds a stored 0 in ACL, so the zero point is the smallest value here.
    x = make.image(2, 12, 13, 3, positive=make.is_quantized)
    return Case((x, rois), fields, acl=Acl("roi_pool", (*size, scale, 0)))


@example("crop")
def crop(make):
    x = make.image(2, 4, 5, 3)
    padded = make.on_images(
        lambda x: np.pad(np.float64(x), [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=7)[:, 0:3, 6:2:-1]
    )
    fields = {"first": (-1, 5), "last": (1, 2), "extrapolation": 7, "layout": make.layout}
    return Case((x,), fields, lambda _: padded(x.values if make.is_quantized else x))


@example("crop_resize", variants=2, acl=("float32",))
def crop_resize(make):
    corners = np.float32([[0.1, 0.2, 0.8, 0.9], [0.9, 0.7, 0.2, 0.1], [-0.3, 0.4, 0.6, 1.3]])
    kind, values = make.pick("bilinear", "nearest"), make.random.randint(0, 100, (2, 7, 9, 3))
    x = make.arranged(values).astype(make.dtype)
    x = jacl.QuantizedArray(x, make.quantization()) if make.is_quantized else x
    fields = {"size": (4, 11), "kind": kind, "extrapolation": 2.5, "layout": make.layout}
    return Case((x, corners, np.int32([1, 0, 1])), fields, acl=Acl("crop_resize", (4, 11, kind == "bilinear", 2.5)))


@example("bounding_box_transform", variants=2, acl=("float32", "quint16"))
def bounding_box_transform(make):
    corners, steps = boxes(make, 30, 60), make.random.randint(-64, 65, (30, 8))
    if make.is_quantized:
        arrays = (
            jacl.QuantizedArray(np.uint16(corners * 8), EIGHTHS),
            jacl.QuantizedArray(np.uint8(steps + 100), jacl.Quantization(0.013, 100)),
        )
    else:
        arrays = corners.astype(make.dtype), (steps / 64).astype(make.dtype)
    scale, later, weights = make.pick((1, False, (1, 1, 1, 1)), (2, True, (2, 3, 0.5, 0.2)))
    fields = {"image": (50, 60), "scale": scale, "apply_scale": later, "correct_coordinates": later, "weights": weights}
    return Case(arrays, fields, acl=Acl("bounding_box_transform", (50, 60, scale, later, later, *weights)))


@example("generate_proposals", acl=("float32", "quint8"), layouts=LAYOUTS)
def generate_proposals(make):
    anchors = np.array([[-8, -4, 23, 19], [0, -12, 15, 27]])
    anchors = jacl.QuantizedArray(np.int16(anchors * 8), EIGHTHS) if make.is_quantized else anchors.astype(make.dtype)
    scores = distinct_scores(make, 1, 4, 5, 2)
    scores = (
        jacl.QuantizedArray(make.arranged(scores.values), scores.quantization)
        if make.is_quantized
        else make.arranged(scores)
    )
    fields = {"image": (70, 90), "spatial_scale": 1 / 16, "iou_threshold": 0.3, "min_size": 0, "layout": make.layout}
    case = Case((scores, make.image(1, 4, 5, 8, reach=0.5), anchors), fields)
    with jax.enable_x64(True):
        found = jacl.generate_proposals.validate(*case.arrays, config=jacl.ProposalsConfig(**fields))

    def select(results):
        """ACL leaves the rows beyond the count unset."""
        is_real = np.arange(40) < results[2]
        return [results[0] * is_real[:, None], results[1] * is_real, np.int32(results[2][0])]

    case.acl = Acl(
        "generate_proposals", (70, 90, 1 / 16, 0.3), outputs=[*found[:2], like(scores, (1,), np.uint32)], select=select
    )
    return case


@example("prior_box", variants=2, acl=("float32",), layouts=LAYOUTS)
def prior_box(make):
    flip, clip = make.pick((True, False), (False, True))
    fields = {"image": (60, 80), "min_sizes": (10, 30), "max_sizes": (20, 50), "aspect_ratios": (2, 3), "offset": 0.4}
    fields |= {"flip": flip, "clip": clip, "variances": (0.1, 0.1, 0.2, 0.2), "layout": make.layout}
    return Case(
        (make.image(2, 3, 4, 2),), fields, acl=Acl("prior_box", (10, 30, 0.4, flip, clip, 20, 50, 2, 3, 60, 80))
    )


@example("detection_postprocess", variants=2, acl=("float32", *BYTES))
def detection_postprocess(make):
    anchors, per_class = make.random.randint(10, 100, (40, 4)), make.pick(False, True)
    stored = jacl.Quantization(1 / 128)
    anchors = (
        jacl.QuantizedArray(anchors.astype(make.dtype), stored) if make.is_quantized else np.float32(anchors / 128)
    )
    fields = {"max_detections": 30, "score_threshold": 0.6, "iou_threshold": 0.3, "classes": 3, "per_class": per_class}
    fields["detections_per_class"] = 6
    arrays = make.array(1, 40, 4), distinct_scores(make, 1, 40, 4), anchors
    return Case(arrays, fields, acl=Acl("detection_postprocess", tuple(fields.values())))
