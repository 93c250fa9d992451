"""The network that ships in the package, with inputs and LiteRT's recorded outputs."""

import importlib.resources

import numpy as np

_DATA = importlib.resources.files("jacl") / "data"
PATH = _DATA / "digits.tflite"

with np.load(_DATA / "digits.npz") as _recorded:
    IMAGES, LABELS, SCORES = _recorded["images"], _recorded["labels"], _recorded["litert_scores"]
