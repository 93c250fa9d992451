"""Measures how fast MobileNetV2 is fed: by `model.predict` from NumPy memory, and by `jacl eval` from JPEG files.

    python -m bench.feeding

It prints one JSON object. It makes its own 500x375 JPEGs from the test photos, in a temporary folder. `jacl eval` runs
in a process of its own, and its time includes start-up and compilation. `--help` lists the sizes that can be changed.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import jacl
from bench import models
from jacl.benchmarking import machine

FORMAT_VERSION = 1
_DISTINCT_JPEGS = 200  # The others are hard links to these, and are decoded all the same.
_FILES_PER_CLASS = 50


def _write_jpegs(root: Path, count: int) -> float:
    """Fill class folders with random crops of the photos, and return their mean size in bytes."""
    photos = [Image.open(path).convert("RGB") for path in sorted((models.DATA / "models" / "images").iterdir())]
    random = np.random.default_rng(0)
    paths = [root / str(index // _FILES_PER_CLASS % 1000) / f"{index}.jpg" for index in range(count)]
    for index, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        if index >= _DISTINCT_JPEGS:
            os.link(paths[index % _DISTINCT_JPEGS], path)
            continue
        photo = photos[index % len(photos)]
        left, top, right, bottom = random.integers(0, 40, 4).tolist()
        photo.resize((500, 375), box=(left, top, photo.width - right, photo.height - bottom)).save(path, quality=90)
    return statistics.mean(path.stat().st_size for path in paths[:_DISTINCT_JPEGS])


def measure_eval(count: int) -> dict[str, Any]:
    """Time the whole command, with no kernel in the GPU driver's cache."""
    model = models.recorded(models.MOBILENET_V2, 1)[0]
    with tempfile.TemporaryDirectory() as folder:
        mean_bytes = _write_jpegs(Path(folder), count)
        start = time.perf_counter()
        report = models.run_cold("jacl", "eval", str(model), folder, "--json")
        seconds = time.perf_counter() - start
    if report["samples"] != count:
        raise SystemExit(f"jacl eval scored {report['samples']} of {count} images")
    return {"images": count, "mean_file_bytes": mean_bytes, "seconds": seconds, "images_per_second": count / seconds}


def measure_predict(count: int, batch_size: int) -> dict[str, Any]:
    """Check `predict` against LiteRT's recorded outputs, and then time it."""
    path, images, expected = models.recorded(models.MOBILENET_V2, count)
    model = jacl.load_tflite(path)
    if not np.array_equal(model.predict(images, batch_size=batch_size), expected):
        raise SystemExit("jacl's result differs from the reference")
    rates = []
    for _ in range(5):
        start = time.perf_counter()
        model.predict(images, batch_size=batch_size)
        rates.append(count / (time.perf_counter() - start))
    return {"images": count, "batch_size": batch_size, "images_per_second": statistics.median(rates), "rounds": rates}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how fast MobileNetV2 is fed.")
    parser.add_argument("--jpegs", type=int, default=50_000, help="files for jacl eval; 0 skips it")
    parser.add_argument("--arrays", type=int, default=25_600, help="images for predict, 150 KB each; 0 skips it")
    parser.add_argument("--batch-size", type=int, default=256, help="for predict")
    options = parser.parse_args()
    # The command comes first, because this process takes most of a GPU's memory once it uses JAX.
    report = {"version": FORMAT_VERSION, "eval": measure_eval(options.jpegs) if options.jpegs else None}
    report["predict"] = measure_predict(options.arrays, options.batch_size) if options.arrays else None
    print(json.dumps(report | {"machine": machine.describe()}))


if __name__ == "__main__":
    main()
