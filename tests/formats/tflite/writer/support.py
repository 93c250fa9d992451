import io

from jacl.formats.tflite.reader import read_graph
from jacl.formats.tflite.writer.exporter import export
from tools.litert import LiteRT, Micro


def runtime(profile, content):
    return Micro(content) if profile == "tflite-micro" else LiteRT(content, xnnpack=profile == "xnnpack")


def exported(network):
    """Return the file for a network's graph, even if the network was loaded from another."""
    file = io.BytesIO()
    export(network).write(file)
    return file.getvalue()


def operators(content):
    return [layer.operator for layer in read_graph(content).layers]
