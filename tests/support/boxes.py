"""Random calls of the operators on regions and boxes, and their results by plain loops."""

import itertools
import math

import jax.numpy as jnp
import numpy as np

import jacl
from tests.support import arrays

CHANNELS = (1, 3, 8, 20, 70)
DTYPES = (np.float32, np.int8, jnp.bfloat16, np.uint8, np.float16)


def regions_case(seed):
    """Return images and regions, some of which are empty or reach beyond. Their corners are exact in any float."""
    random, dtype = np.random.default_rng(seed), DTYPES[seed % len(DTYPES)]
    shape = (2, *random.integers(4, 14, 2), random.choice(CHANNELS))
    is_float = np.dtype(dtype).kind not in "iu"
    x = random.normal(size=shape).astype(dtype) if is_float else arrays.quantized(random, shape, dtype)
    first = random.integers(-2, 12, (7, 2))
    return x, np.float32(np.c_[random.integers(-1, 3, 7), first, first + random.integers(-1, 12, (7, 2))])


def real_values(x):
    if not isinstance(x, jacl.QuantizedArray):
        return np.asarray(x).astype(np.float64)
    return (np.asarray(x.values, np.float64) - x.quantization.zero_point) * x.quantization.scale


def by_loops(x, rois, size, of_bin):
    """`of_bin(image, rows, columns)` takes each axis's start, the region's length, and the bin's share of it."""
    images, result = real_values(x), np.zeros((len(rois), *size, x.shape[3]))
    for number, row, column in np.ndindex(result.shape[:3]):
        index, left, top, right, bottom = rois[number].astype(float)
        sides = (top, max(bottom - top, 1), row, size[0]), (left, max(right - left, 1), column, size[1])
        result[number, row, column] = of_bin(images[int(np.clip(index, 0, len(images) - 1))], *sides)
    return result


def pooled(image, *sides):
    ends = [[max(int(start + length * edge // bins), 0) for edge in (at, at + 1)] for start, length, at, bins in sides]
    cells = image[slice(*ends[0]), slice(*ends[1])]
    return cells.max((0, 1)) if cells.size else 0


def aligned(image, *sides, ratio):
    samples = []
    for (start, length, at, bins), cells in zip(sides, image.shape, strict=False):
        low, high = np.clip([start + length * edge / bins for edge in (at, at + 1)], 0, cells)
        count = ratio or math.ceil(length / bins)
        if high <= low:
            return 0
        samples.append(np.minimum(low + (np.arange(count) + 0.5) * length / bins / count, cells - 1))
    values = []
    for y, x in itertools.product(*samples):
        corners = itertools.product({math.floor(y), math.ceil(y)}, {math.floor(x), math.ceil(x)})
        values.append(sum(image[i, j] * (1 - abs(y - i)) * (1 - abs(x - j)) for i, j in corners))
    return np.mean(values, 0)


def assert_near(actual, expected):
    """Allow for one rounding to the result's dtype."""
    if isinstance(actual, jacl.QuantizedArray):
        return np.testing.assert_allclose(real_values(actual), expected, atol=0.501 * actual.quantization.scale)
    return np.testing.assert_allclose(real_values(actual), expected, float(jnp.finfo(actual.dtype).eps), 1e-5)


def suppression_case(seed, count):
    """Return boxes with whole corners, and scores with ties. Overlaps often equal the threshold of a half."""
    random = np.random.default_rng(seed)
    first = random.integers(0, 4 + math.isqrt(count), (count, 2))
    boxes = np.float32(np.hstack([first, first + random.integers(0, 7, (count, 2))]))
    return boxes, np.float32(random.choice([-np.inf, -0.0, *range(-3, 9)], count))


def greedy(boxes, scores, count, drops_half, extent=0, least_side=-np.inf, limit=None):
    """Return the kept indices and then -1, for a threshold of a half."""
    sides, kept = boxes[:, 2:] - boxes[:, :2] + extent, []
    for at in np.argsort(-scores, kind="stable")[:limit]:
        common = np.minimum(boxes[kept, 2:], boxes[at, 2:]) - np.maximum(boxes[kept, :2], boxes[at, :2]) + extent
        shared = common.clip(0).prod(1)
        excess = 3 * shared - sides[kept].prod(1) - sides[at].prod()
        is_dropped = ((excess > 0) | (drops_half & (excess == 0) & (shared > 0))).any()
        kept += [at] * bool(scores[at] > -np.inf and sides[at].min() >= least_side and not is_dropped)
    return [*kept, *[-1] * count][:count]
