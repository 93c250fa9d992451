"""`jacl run`: a model over images and arrays."""

import argparse
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

import jacl
from jacl.cli.commands.demo import run_demo
from jacl.cli.inputs import arguments, image_flags, model_flags
from jacl.cli.inputs.files import list_files
from jacl.cli.inputs.labels import labels_for
from jacl.cli.output import results
from jacl.cli.output.failures import Parser
from jacl.cli.output.terminal import Notes, UsageError
from jacl.cli.running import keeps_state, run_samples
from jacl.models.feeding import Block, gather
from jacl.models.signature import has_batch_axis
from jacl.profiles import PROFILES


def add_parser(commands: "argparse._SubParsersAction[Parser]") -> None:
    """Add the subcommand to the result of `add_subparsers`."""
    summary = "run a .tflite model; with no arguments, run the bundled demonstration"
    parser = commands.add_parser("run", help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
    parser.set_defaults(command=run)
    add = parser.add_argument
    add("model", nargs="?", type=Path, metavar="MODEL", help="a .tflite file")
    add("inputs", nargs="*", type=Path, metavar="INPUT", help="images, .npy or .npz files, or folders of them")
    add("--labels", type=Path, metavar="FILE", help="class names, one a line (default: the model's own)")
    add("--profile", type=str.lower, choices=PROFILES, default="litert", help="the runtime to match (default: litert)")
    destination = parser.add_mutually_exclusive_group().add_argument
    destination("--json", action="store_true", help="print JSON")
    destination("--output", type=Path, metavar="FILE", help="save the outputs to a .npy or .npz file, and print none")
    positive = arguments.positive
    add("--top", type=positive, default=5, metavar="N", help="classes to print for each sample (default: 5)")
    add("--batch-size", type=positive, default=32, metavar="N", help="samples on a device at once (default: 32)")
    add("--stream", action="store_true", help="carry the model's state from each sample to the next")
    model_flags.add_arguments(parser)
    image_flags.add_arguments(parser)


def run(options: argparse.Namespace) -> None:
    """Run the model over its inputs, and print or save what it gives."""
    if options.model is None:
        if options.labels or options.output:
            raise UsageError("--labels and --output need a MODEL and an INPUT")
        if options.json:
            raise UsageError("--json needs a MODEL and an INPUT")
        return run_demo(options.profile)
    if not options.inputs:
        raise UsageError("give the model at least one INPUT: an image, a .npy or .npz file, or a folder")
    notes = Notes()
    model = model_flags.load_model(options, options.model, options.profile, notes.add)
    labels = _labels(options.labels, model, notes) if options.labels or not options.output else None
    if keeps_state(model) and not options.stream:
        notes.add("The model keeps state, which is reset for each sample. --stream carries it from one to the next.")
    files = list_files(options.inputs, notes.add)
    if options.output:
        results.check_format(options.output, model)
        results.check_destination(options.output, [options.model, *files, *filter(None, [options.labels])])
    samples = arguments.list_samples(options, files, model, notes)
    names, batches = samples.names, run_samples(model, samples, options.batch_size, options.stream)
    if options.output:
        results.save(options.output, names, gather(_of_one_size(batches), len(names)), model.profile)
        notes.add(f"Saved the outputs of {len(names)} sample{'s' * (len(names) != 1)} to {options.output}.")
        notes.tell()
    elif options.json:
        rows = itertools.chain.from_iterable(_real_rows(model, names, batches))
        entries = [results.as_json(name, outputs, model, labels, options.top) for name, outputs in rows]
        notes.tell()
        print(json.dumps({"version": results.FORMAT_VERSION, "profile": model.profile, "samples": entries}))
    else:
        for batch in _real_rows(model, names, batches):
            with tqdm.external_write_mode():
                notes.tell()
                for name, outputs in batch:
                    print(_text(name, outputs, model, labels, options.top))


def _labels(path: Path | None, model: jacl.Model, notes: Notes) -> list[str] | None:
    classes = results.class_count(model)
    if classes is None and path is not None:
        raise UsageError(f"--labels needs one vector of scores, but the outputs are {[o.shape for o in model.outputs]}")
    return None if classes is None else labels_for(model, path, classes, notes.add)


def _of_one_size(batches: Iterable[Block]) -> Iterator[Block]:
    first = None
    for batch in batches:
        shapes = [list(rows.shape[1:]) for rows in batch]
        if shapes != (first := first or shapes):
            advice = "pin the size with --input-shape, or save each size to its own file"
            raise UsageError(f"the samples give outputs of the shapes {first} and {shapes}: {advice}")
        yield batch


def _real_rows(
    model: jacl.Model, names: Iterable[str], batches: Iterable[Block]
) -> Iterator[list[tuple[str, list[np.ndarray]]]]:
    """Yield, batch by batch, each sample's name and its outputs as real values of the model's own shapes."""
    remaining = iter(names)
    for batch in batches:
        real = [
            results.real_values(rows[:, None] if has_batch_axis(info) else rows, info)
            for rows, info in zip(batch, model.outputs, strict=True)
        ]
        yield [(next(remaining), list(outputs)) for outputs in zip(*real, strict=True)]


def _text(name: str, outputs: Sequence[np.ndarray], model: jacl.Model, labels: Sequence[str] | None, top: int) -> str:
    if results.class_count(model) is None:
        return results.summary(name, outputs, model.outputs)
    return results.top_classes(name, outputs[0], labels, top)
