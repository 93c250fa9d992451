"""Printing and saving a model's outputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import jacl
from jacl.analysis import classes
from jacl.analysis.compare.report import for_json
from jacl.cli.output.terminal import UsageError
from jacl.core.atomic_file import check_writable, replacing
from jacl.core.display import plain
from jacl.models.signature import TensorInfo

FORMAT_VERSION = 1


def class_count(model: jacl.Model) -> int | None:
    """Return the number of classes if the model's output is one vector of scores."""
    has_fixed_size = not any(info.free_axes for info in model.outputs)
    return classes.class_count([info.shape for info in model.outputs]) if has_fixed_size else None


def real_values(values: np.ndarray, info: TensorInfo) -> np.ndarray:
    """Return an output's values as real numbers."""
    if info.quantization is None:
        return values
    return np.asarray(jacl.dequantize(jacl.QuantizedArray(values, info.quantization)))


def top_classes(name: str, scores: np.ndarray, labels: Sequence[str] | None, count: int) -> str:
    """Format one sample's best classes. Equal scores come in class order."""
    scores = scores.ravel().astype(np.float64)
    best = _best(scores, count)
    rows = [f"  {scores[index]:8.4f}  {index:5}  {plain(labels[index]) if labels else ''}".rstrip() for index in best]
    return "\n".join([plain(name), *rows])


def summary(name: str, outputs: Sequence[np.ndarray], infos: Sequence[TensorInfo]) -> str:
    """Format the shape and real range of each of one sample's outputs."""
    rows = [
        f"  {plain(info.name)} {list(values.shape)}"
        + (f": {values.min():.4g} to {values.max():.4g}" if values.size else "")
        for info, values in zip(infos, outputs, strict=True)
    ]
    return "\n".join([plain(name), *rows])


def as_json(
    name: str, outputs: Sequence[np.ndarray], model: jacl.Model, labels: Sequence[str] | None, count: int
) -> dict[str, Any]:
    """Return one sample's entry in `jacl run --json`: a classifier's best classes, or else every real value."""
    if class_count(model) is None:
        entries = [
            {"name": info.name, "shape": list(values.shape), "values": for_json(values.tolist())}
            for info, values in zip(model.outputs, outputs, strict=True)
        ]
        return {"name": name, "top": None, "outputs": entries}
    scores = outputs[0].ravel().astype(np.float64)
    top = [
        {"class": index, "label": labels[index] if labels else None, "score": for_json(scores[index].item())}
        for index in _best(scores, count)
    ]
    return {"name": name, "top": top, "outputs": None}


def _best(scores: np.ndarray, count: int) -> list[int]:
    return np.argsort(-scores, kind="stable")[:count].tolist()


def check_destination(path: Path, sources: Sequence[Path]) -> None:
    """Refuse, before any work is done, a file that cannot be written, or that is one of the command's `sources`."""
    check_writable(path)
    if path.exists() and any(path.samefile(source) for source in sources):
        raise UsageError(f"{path}: it is also an input, and would be overwritten")


def check_format(path: Path, model: jacl.Model) -> None:
    """Refuse a file whose format `save` does not know, or which cannot hold the model's outputs."""
    if path.suffix.lower() not in (".npy", ".npz"):
        raise UsageError(f"{path}: the output file must end in .npy or .npz")
    if path.suffix.lower() == ".npy" and len(model.outputs) != 1:
        raise UsageError(f"{path}: the model has {len(model.outputs)} outputs, which need a .npz file")


def save(path: Path, names: Sequence[str], outputs: Sequence[np.ndarray], profile: str) -> None:
    """Write stored values, one row for each sample. The file appears whole or not at all."""
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, outputs[0], allow_pickle=False)
        else:
            arrays = {f"output{position}": values for position, values in enumerate(outputs)}
            np.savez(file, version=FORMAT_VERSION, profile=profile, samples=names, allow_pickle=False, **arrays)
