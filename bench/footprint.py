"""Prints, as JSON, MobileNetV2's start-up time and peak memory at one batch size. It needs a process of its own."""

import json
import resource
import statistics
import sys
import time
from pathlib import Path

import jax
import numpy as np

import jacl
from bench import models
from jacl.benchmarking import machine, timing
from jacl.benchmarking.case import Contender


def _peak_bytes() -> int:
    if machine.on_gpu():
        return jax.devices()[0].memory_stats()["peak_bytes_in_use"]
    status = Path("/proc/self/status")
    if status.exists():  # On Linux `getrusage` would report the parent's peak, if that is higher.
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(batch: int) -> None:
    path, x, expected = models.recorded(models.MOBILENET_V2, batch)
    images = jax.block_until_ready(jax.device_put(x)) if machine.on_gpu() else x
    start = time.perf_counter()
    model = jacl.load_tflite(path)
    scores = np.asarray(model(images))
    first_call = time.perf_counter() - start
    if not np.array_equal(scores, expected):
        raise SystemExit("jacl's result differs from the reference")
    contender = Contender(lambda: model(images), jax.block_until_ready)
    seconds = statistics.median(timing.wall_seconds(contender, 1) for _ in range(301 if machine.on_gpu() else 3))
    row = {"batch": batch, "load_and_first_call": first_call, "seconds": seconds, "peak_bytes": _peak_bytes()}
    if machine.on_gpu():
        row["queued_seconds"] = timing.queued_seconds(contender, seconds)
    print(json.dumps(row | {"input_and_output_bytes": x.nbytes + scores.nbytes}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
