"""Runs an exported model on each batch of a file, in a process that cannot import jacl or read a `.tflite` file."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(["jacl", "tflite"]))  # Importing either now fails, even if it is installed.

    import jax
    import numpy as np

    exported = jax.export.deserialize(bytearray(Path("model.jax").read_bytes()))
    np.savez("scores.npz", **{name: exported.call(batch) for name, batch in np.load("batches.npz").items()})
