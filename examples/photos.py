"""Random crops of the photos that scikit-image installs, as the input of an ImageNet classifier.

Credits, from `skimage.data`. CC0: chelsea (Stefan van der Walt), coffee (Rachel Michetti), camera (Lav Varshney),
retina (Mikael Häggström), brick and gravel (CC0Textures). Public domain: astronaut and hubble_deep_field (NASA),
rocket (SpaceX), clock (Stefan van der Walt). No known copyright restrictions: coins (Brooklyn Museum),
immunohistochemistry (Center for Microscopy and Molecular Imaging).
"""

from collections.abc import Sequence

import numpy as np
import skimage.data
from PIL import Image

# No photo is in both groups, so no pixel that sets a range is also used to judge it.
CALIBRATION = ("astronaut", "coffee", "brick", "clock", "hubble_deep_field", "immunohistochemistry")
EVALUATION = ("chelsea", "rocket", "camera", "coins", "gravel", "retina")

_SIZE = 224
_MEAN, _STDDEV = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def crops(names: Sequence[str], count: int) -> np.ndarray:
    """Return `count` uint8 RGB images: squares of half to all of a photo's shorter side, from each photo in turn."""
    photos = [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in names]
    random = np.random.default_rng(0)
    return np.stack([_crop(photos[index % len(photos)], random) for index in range(count)])


def batches(names: Sequence[str], count: int, size: int = 8) -> list[np.ndarray]:
    """Return `count` batches of crops, normalized by ImageNet's mean and standard deviation."""
    return np.split((crops(names, count * size) / np.float32(255) - _MEAN) / _STDDEV, count)


def _crop(photo: Image.Image, random: np.random.Generator) -> np.ndarray:
    side = int(min(photo.size) * random.uniform(0.5, 1))
    left, top = (int(random.integers(length - side + 1)) for length in photo.size)
    return np.asarray(photo.resize((_SIZE, _SIZE), Image.Resampling.BICUBIC, (left, top, left + side, top + side)))
