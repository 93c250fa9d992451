"""The flags that say how images are fed, which all subcommands share."""

import argparse
import dataclasses
import math

import jacl
from jacl.cli.inputs import images
from jacl.cli.inputs.samples import Samples
from jacl.cli.output.terminal import UsageError
from jacl.formats.tflite.writer.flatbuffer import is_written_by_jacl
from jacl.models.model import build_model, network_of
from jacl.models.signature import has_batch_axis

_LEAST_DIVISOR = 1e-30  # Pixels divided by much less would overflow float32.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags, in a group of their own."""
    add = parser.add_argument_group("images").add_argument
    add("--resize", choices=images.RESIZES, default="crop", help="how to reach the model's size (default: crop)")
    add("--filter", choices=images.FILTERS, default="bilinear", help="the resampling filter (default: bilinear)")
    add("--mean", type=_numbers, metavar="M[,M,M]", help="feed the real values (pixel - mean) / std, for pixels 0..255")
    add("--std", type=_divisors, metavar="S[,S,S]", help="see --mean")


def image_reader(model: jacl.Model, options: argparse.Namespace) -> images.ImageReader:
    """Return the reader that the flags describe."""
    if len(model.inputs) != 1 or not has_batch_axis(model.inputs[0]):
        shapes = [list(info.shape) for info in model.inputs]
        raise UsageError(f"the model takes {shapes}, not one image at a time: give it a .npz file")
    reader = images.ImageReader(
        model.inputs[0], options.resize, options.filter, options.mean, options.std, model.profile
    )
    if options.mean or options.std:
        return reader
    return reader.following(model.metadata, is_written_by_jacl(network_of(model).source))


def with_image_scaling(model: jacl.Model, samples: Samples, metadata: jacl.Metadata) -> jacl.Model:
    """Return a model with `metadata`, but with the mean and the std by which the samples' images were read."""
    readers = [part.reader for part in samples.parts if isinstance(part, images.ImageFiles)]
    if readers and readers[0].target.dtype.kind == "f":
        mean, std = readers[0].normalization
        metadata = dataclasses.replace(metadata, mean=mean, std=std)
    if metadata == model.metadata:
        return model
    network = network_of(model)
    return build_model(dataclasses.replace(network, source=dataclasses.replace(network.source, metadata=metadata)))


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = (math.nan,)
    if not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers with commas between them")
    return numbers


def _divisors(text: str) -> tuple[float, ...]:
    numbers = _numbers(text)
    if min(map(abs, numbers)) < _LEAST_DIVISOR:
        raise argparse.ArgumentTypeError("it divides the pixels, so it cannot be 0, or nearly 0")
    return numbers
