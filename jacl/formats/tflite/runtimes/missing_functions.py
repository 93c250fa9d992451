"""What the runtimes of `.tflite` files have no kernel for, by the name of an operator or the kind of an activation."""

import numpy as np

from jacl.profiles import ProfileName

# LiteRT has no int16 kernel for these.
_IN_ALL = {"int16": {"hard_swish", "elu", "log_softmax", "l2_normalize", "squared_difference", "argmax", "argmin"}}
_MICRO = {"gelu", "gelu_tanh", "relu_n1_to_1", "power", "reduce_prod", "conv3d", "sign", "atan2", "top_k"}
_MICRO_INTEGERS = {*_MICRO, "exp", "log", "sqrt"}
_BY_PROFILE: dict[ProfileName, dict[str, set[str]]] = {
    "tflite-micro": {
        "float32": _MICRO,
        "int8": _MICRO_INTEGERS,
        "int16": {
            *_MICRO_INTEGERS,
            "gather",
            "gather_nd",
            "divide",
            "reduce_max",
            "reduce_min",
            "depth_to_space",
            "space_to_depth",
        },
    }
}


def missing_functions(profile: ProfileName, dtype: np.dtype) -> set[str]:
    """Return the functions that TFLite's schema has, but that a profile's runtime cannot compute on this dtype."""
    return _IN_ALL.get(dtype.name, set()) | _BY_PROFILE.get(profile, {}).get(dtype.name, set())
