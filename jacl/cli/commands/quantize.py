"""`jacl quantize`: quantizes a float model on calibration data, and writes the `.tflite` file."""

import argparse
import warnings
from pathlib import Path

import jax.numpy as jnp
import numpy as np

import jacl
from jacl.cli.inputs import arguments, image_flags, model_flags
from jacl.cli.inputs.files import list_files
from jacl.cli.output.failures import Parser
from jacl.cli.output.results import check_destination
from jacl.cli.output.terminal import Notes, UsageError
from jacl.core.display import counted
from jacl.formats.tflite.runtimes import runs_tflite
from jacl.profiles import PROFILES


def add_parser(commands: "argparse._SubParsersAction[Parser]") -> None:
    """Add the subcommand to the result of `add_subparsers`."""
    summary = "quantize a float model, and check the result"
    parser = commands.add_parser("quantize", help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
    parser.set_defaults(command=quantize)
    add, profiles = parser.add_argument, [name for name in PROFILES if runs_tflite(name)]
    add("model", type=Path, metavar="MODEL", help="a float .tflite file")
    meaning = "typical inputs: images, .npy or .npz files, or folders; only --activations dynamic does without"
    add("inputs", nargs="*", type=Path, metavar="DATA", help=meaning)
    add("--output", "-o", type=Path, required=True, metavar="FILE", help="the .tflite file to write")
    meaning = f"the runtime that will run it, of {', '.join(profiles)} (default: litert)"
    add("--profile", type=str.lower, choices=profiles, default="litert", metavar="NAME", help=meaning)
    meaning = "auto gives each layer the fastest precision that keeps the quality; int16 gives 16x8 (default: auto)"
    add("--activations", choices=("auto", "int8", "int16", "dynamic"), default="auto", help=meaning)
    add("--weights", choices=("int8", "int4"), default="int8", help="the dtype of the weights (default: int8)")
    meaning = "leave a layer in float, by its tensor, operator or number in `jacl inspect MODEL`; repeat it for more"
    add("--keep-float", action="append", default=[], metavar="LAYER", help=meaning)
    meaning = "let the values of each activation beyond this percentile saturate (default: 100)"
    add("--percentile", type=float, default=100.0, metavar="P", help=meaning)
    add("--float-io", action="store_true", help="keep the inputs and outputs float32")
    model_flags.add_arguments(parser)
    image_flags.add_arguments(parser)


def quantize(options: argparse.Namespace) -> None:
    """Calibrate on the data sample by sample, write the file, and print what each layer became."""
    notes = Notes()
    if not options.inputs and options.activations != "dynamic":
        raise UsageError("calibration needs DATA: only --activations dynamic does without")
    files = list_files(options.inputs, notes.add) if options.inputs else []
    check_destination(options.output, [options.model, *files])
    model = model_flags.load_model(options, options.model, "litert", notes.add)
    samples = arguments.list_samples(options, files, model, notes) if options.inputs else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        quantized = jacl.quantize_model(
            model,
            samples.one_by_one() if samples else None,
            profile=options.profile,
            activations=options.activations,
            weights=np.dtype(jnp.int4 if options.weights == "int4" else np.int8),
            keep_float=[int(layer) if layer.isdecimal() else layer for layer in options.keep_float],
            percentile=options.percentile,
            float_io=options.float_io,
        )
    for warning in caught:
        notes.add(str(warning.message))
    scaled = image_flags.with_image_scaling(quantized, samples, model.metadata) if samples else quantized
    jacl.save_tflite(scaled, options.output)
    size, count = options.output.stat().st_size, len(samples.names) if samples else 0
    print(jacl.quantization_report(quantized))
    notes.tell()
    inputs, outputs = (", ".join(str(info.dtype) for info in side) for side in (quantized.inputs, quantized.outputs))
    print(f"{options.output}: {inputs} in, {outputs} out, {size:,} bytes, from {counted(count, 'sample')}")
