"""The CPU runtimes that read `.tflite` files, as contenders."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from jacl.benchmarking import litert, machine
from jacl.benchmarking.case import Contender
from jacl.benchmarking.peers import module
from jacl.kernels.cpu.instruction_sets.host import usable_cores


def openvino(content: bytes, x: np.ndarray) -> Contender:
    """Run a `.tflite` file in OpenVINO's CPU plug-in."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Importing it now fails, so nothing is sent.
    core = module("openvino").Core()
    options = {"INFERENCE_NUM_THREADS": usable_cores(), "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.tflite"
        path.write_bytes(content)
        request = core.compile_model(core.read_model(path), "CPU", options).create_infer_request()

    def run() -> np.ndarray:
        return request.infer([x], share_inputs=True, share_outputs=True)[0]

    return Contender(run, result=run)


def tflite_peers(
    content: Callable[[], bytes], x: np.ndarray, copies: bool = False
) -> dict[str, Callable[[], Contender]]:
    """Return them all. A GPU run leaves them out."""
    peers = {
        "xnnpack": lambda: litert.contender(content(), x, copies=copies),
        "litert reference": lambda: litert.contender(content(), x, xnnpack=False, copies=copies),
        "openvino": lambda: openvino(content(), x),
    }
    return {} if machine.on_gpu() else peers


def for_batch(content: bytes, size: int) -> bytes:
    """Rewrite a file's shapes and reshapes for a batch."""
    return module("tools.litert").with_batch_size(content, size)
