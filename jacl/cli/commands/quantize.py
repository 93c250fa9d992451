"""`jacl quantize`: quantizes a float model on calibration data, and writes the `.tflite` file."""

import argparse
import warnings
from pathlib import Path

import jacl
from jacl.cli.inputs import arguments, image_flags, model_flags
from jacl.cli.inputs.files import list_files
from jacl.cli.output.failures import Parser
from jacl.cli.output.results import check_destination
from jacl.cli.output.terminal import Notes
from jacl.core.display import counted
from jacl.formats.tflite.runtimes import runs_tflite
from jacl.profiles import PROFILES


def add_parser(commands: "argparse._SubParsersAction[Parser]") -> None:
    """Add the subcommand to the result of `add_subparsers`."""
    summary = "quantize a float model to int8 or 16x8"
    parser = commands.add_parser("quantize", help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
    parser.set_defaults(command=quantize)
    add, profiles = parser.add_argument, [name for name in PROFILES if runs_tflite(name)]
    add("model", type=Path, metavar="MODEL", help="a float .tflite file")
    add("inputs", nargs="+", type=Path, metavar="DATA", help="typical inputs: images, .npy or .npz files, or folders")
    add("--output", "-o", type=Path, required=True, metavar="FILE", help="the .tflite file to write")
    meaning = f"the runtime that will run it, of {', '.join(profiles)} (default: litert)"
    add("--profile", type=str.lower, choices=profiles, default="litert", metavar="NAME", help=meaning)
    add("--activations", choices=("int8", "int16"), default="int8", help="int16 gives 16x8 (default: int8)")
    meaning = "leave a layer in float, by its tensor, operator or number in `jacl inspect MODEL`; repeat it for more"
    add("--keep-float", action="append", default=[], metavar="LAYER", help=meaning)
    meaning = "let the values of each activation beyond this percentile saturate (default: 100)"
    add("--percentile", type=float, default=100.0, metavar="P", help=meaning)
    add("--float-io", action="store_true", help="keep the inputs and outputs float32")
    model_flags.add_arguments(parser)
    image_flags.add_arguments(parser)


def quantize(options: argparse.Namespace) -> None:
    """Calibrate on the data sample by sample, write the file, and say what it holds."""
    notes = Notes()
    files = list_files(options.inputs, notes.add)
    check_destination(options.output, [options.model, *files])
    model = model_flags.load_model(options, options.model, "litert", notes.add)
    samples = arguments.list_samples(options, files, model, notes)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        quantized = jacl.quantize_model(
            model,
            samples.one_by_one(),
            profile=options.profile,
            activations=options.activations,
            keep_float=[int(layer) if layer.isdecimal() else layer for layer in options.keep_float],
            percentile=options.percentile,
            float_io=options.float_io,
        )
    for warning in caught:
        notes.add(str(warning.message))
    jacl.save_tflite(image_flags.with_image_scaling(quantized, samples, model.metadata), options.output)
    size = options.output.stat().st_size
    notes.tell()
    print(f"{options.output}: {options.activations}, {size:,} bytes, from {counted(len(samples.names), 'sample')}")
