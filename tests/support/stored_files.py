"""What users store with the command, with `save_tflite` and with `pickle`, made through release 0.2.0's API alone.

`tests/data/release_0_2_0` holds what this wrote with that release on the path:
`python -P tests/support/stored_files.py tests/data/release_0_2_0`.
"""

import contextlib
import os
import pickle
import runpy
import sys
from pathlib import Path

import jax
import numpy as np

import jacl
from jacl import cli

COMMANDS = {
    "run.json": "run int8.tflite data.npz --json --top 2",
    "eval.json": "eval int8.tflite data.npz --json --against float.tflite",
    "diff.json": "diff int8.tflite data.npz --json --against float.tflite",
    "inspect.json": "inspect int8.tflite --json",
}
SAVE_OUTPUTS = "run int8.tflite data.npz --output run.npz"


def reports():
    """Return the picklable objects that describe models, for the files in the current folder."""
    model, floats, x = jacl.load_tflite("int8.tflite"), jacl.load_tflite("float.tflite"), np.load("data.npz")["x"]
    stored = jacl.quantize(x, model.inputs[0].quantization, np.int8).values
    return {
        "comparison": jacl.compare(model, floats, stored),
        "tensor": model.inputs[0],
        "metadata": jacl.Metadata(("a", "b"), (127.5,), (1.0, 2.0, 3.0)),
    }


def write_models():
    random = np.random.default_rng(0)
    kernel, w = random.standard_normal((3, 3, 2, 4), np.float32) / 4, random.standard_normal((4, 3), np.float32)
    x = random.standard_normal((6, 4, 4, 2), np.float32)

    def network(x):
        return jax.nn.relu(jax.lax.conv_transpose(x, kernel, (2, 2), "SAME")).mean((1, 2)) @ w

    floats = jacl.trace(network, x[:1])
    jacl.save_tflite(floats, "float.tflite")
    for dtype in ("int8", "int16"):
        jacl.save_tflite(jacl.quantize_model(floats, [x], activations=dtype), f"{dtype}.tflite")
    np.savez("data.npz", x=x, labels=np.arange(6) % 3)


if __name__ == "__main__":
    stored = runpy.run_path(Path(__file__).with_name("stored.py"))
    pickled = {"objects": stored["objects"](), "named": stored["named"]()}
    os.chdir(sys.argv[1])
    write_models()
    cli.main(SAVE_OUTPUTS.split())
    for name, command in COMMANDS.items():
        with open(name, "w") as file, contextlib.redirect_stdout(file):
            cli.main(command.split())
    Path("objects.pickle").write_bytes(pickle.dumps(pickled | reports(), protocol=4))
