"""Objects that users pickle, made through release 0.1.0's API alone.

`tests/data/release_0_1_0.pickle` holds what this printed with that release on the path:
`python -P tests/support/stored.py > tests/data/release_0_1_0.pickle`.
"""

import pickle
import sys

import numpy as np

import jacl


def objects():
    per_channel = jacl.Quantization([0.5, 0.1], [1, -2], axis=0)
    gate = jacl.LstmGate(np.ones((2, 3), np.float32), np.eye(2, dtype=np.float32))
    config = jacl.Conv2dConfig(stride=2, padding=1, activation=(0, 2), output=jacl.Quantization(0.1, -3))
    hash(config)  # That caches a key, which 0.1.0 pickles too.
    observer = jacl.RangeObserver()
    observer.observe(np.linspace(-16, 47.75, 9))
    return {
        "quantization": jacl.Quantization(0.1, -3),
        "per_channel": per_channel,
        "fixed_point": jacl.FixedPoint(4),
        "array": jacl.QuantizedArray(np.int8([[1, -128, 3], [4, 5, 127]]), per_channel),
        "fixed_point_array": jacl.QuantizedArray(np.int16([300]), jacl.FixedPoint(9)),
        "config": config,
        "nested_config": jacl.RnnConfig(activation=jacl.ActivationConfig(kind="elu", alpha=0.5)),
        "cast_config": jacl.CastConfig(dtype=np.uint8),
        "empty_config": jacl.EmptyConfig(),
        "weights": jacl.LstmWeights(None, gate, gate, gate),
        "state": jacl.LstmState(np.zeros(2), np.ones(2)),
        "detections": jacl.Detections(*np.arange(4.0)),
        "proposals": jacl.Proposals(*np.arange(3.0)),
        "explanation": jacl.copy.explain(np.int8([1]), platform="cpu"),
        "observer": observer,
    }


def named():
    exports = {name: getattr(jacl, name) for name in jacl.__all__}
    return {name: value for name, value in exports.items() if name.endswith("Config") or hasattr(value, "validate")}


if __name__ == "__main__":
    pickle.dump({"objects": objects(), "named": named()}, sys.stdout.buffer, protocol=4)
