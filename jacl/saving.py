"""Saves a model in a file."""

import io
import os
from pathlib import Path

from jacl.core.atomic_file import replacing
from jacl.core.errors import ModelError, naming, require
from jacl.formats.tflite.importer import TfliteSource
from jacl.formats.tflite.runtimes import runs_tflite
from jacl.formats.tflite.writer.exporter import export
from jacl.formats.tflite.writer.flatbuffer import NewFile
from jacl.formats.tflite.writer.loaded import LoadedFile
from jacl.graph.in_memory import signature_keys
from jacl.models.model import Model
from jacl.models.unchanged import unchanged_network


def save_tflite(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model as a `.tflite` file, in which the runtime of its profile gives its bytes.

    The file has the model's signature, tensor names, free axes and metadata. It appears whole or not at all, and equal
    models give equal files. A loaded model is written as the file that it came from, with all its signatures.

    Raises:
        ModelError: If TFLite cannot express the model. The message lists all that stands in the way.
        OSError: If the file cannot be written.

    >>> import jacl, jax, numpy as np, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "softmax.tflite")
    ...     jacl.save_tflite(jacl.trace(jax.nn.softmax, np.zeros((1, 4), np.float32)), path)
    ...     jacl.load_tflite(path)
    <jacl.Model float32[1, 4] -> float32[1, 4], profile 'litert'>
    """
    with naming("save_tflite"):
        require(isinstance(path, str | os.PathLike), "path", f"a {type(path).__name__}", "it must be a path")
        contents = _contents(model)
    with replacing(Path(path)) as file:
        contents.write(file)


def tflite_bytes(model: Model) -> bytes:
    """Return the content of the file that `save_tflite` writes."""
    file = io.BytesIO()
    _contents(model).write(file)
    return file.getvalue()


def _contents(model: Model) -> LoadedFile | NewFile:
    network = unchanged_network(model)
    if not runs_tflite(network.profile):
        raise ModelError(
            f"the model has profile {network.profile!r}, and no .tflite runtime rounds as that does: "
            "trace, quantize or load it with the profile of the runtime that will run the file, such as 'litert'"
        )
    source, (inputs, outputs) = network.source, signature_keys(network)
    if isinstance(source, TfliteSource):
        ends = dict(zip(inputs, source.inputs, strict=True)), dict(zip(outputs, source.outputs, strict=True))
        return LoadedFile(source.content, *ends)
    return export(network)
