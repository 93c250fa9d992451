"""`jacl bench`: times a model or the founding operators, or merges stored results."""

import argparse
import functools
import importlib.util
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
from tqdm import tqdm

import jacl
from jacl.benchmarking import calls, chart, litert, machine, measuring, results, tables
from jacl.benchmarking.case import Contender, Unavailable
from jacl.benchmarking.founding import selection
from jacl.cli.inputs import arguments, image_flags, model_flags
from jacl.cli.inputs.files import list_files
from jacl.cli.output.failures import Parser
from jacl.cli.output.results import check_destination
from jacl.cli.output.terminal import Notes, UsageError
from jacl.core.display import as_text
from jacl.models.model import graph_of, split_samples
from jacl.profiles import PROFILES

_CHART_FORMATS = (".png", ".svg", ".pdf")
_SECONDS, _FOUNDING_ROUNDS = 1.0, 11


def add_parser(commands: "argparse._SubParsersAction[Parser]") -> None:
    """Add the subcommand to the result of `add_subparsers`."""
    summary = "time a model and its layers; with no model, time the founding operators"
    parser = commands.add_parser("bench", help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
    parser.set_defaults(command=bench)
    add, positive = parser.add_argument, arguments.positive
    add("model", nargs="?", type=Path, metavar="MODEL", help="a .tflite file")
    add("inputs", nargs="*", type=Path, metavar="INPUT", help="its first sample fills each batch (default: random)")
    meaning = "as in 1,8,64; the layers are timed at the first (default: 1,32, and on an accelerator also 256)"
    add("--batch-sizes", type=_batch_sizes, metavar="LIST", help=meaning)
    add("--profile", type=str.lower, choices=PROFILES, default="litert", help="the runtime to match (default: litert)")
    add("--no-layers", action="store_true", help="time only the whole model")
    add("--no-peers", action="store_true", help="time only jacl")
    add("--only", metavar="REGEX", help='without a model: the cases whose names match; "." is all (default: a few)')
    add("--threads", type=positive, metavar="N", help="confine every runtime to N cores (default: all)")
    add("--json", action="store_true", help="print JSON")
    add("--output", type=Path, metavar="FILE", help="also save the JSON in a file")
    add("--merge", type=Path, nargs="+", metavar="FILE", help="measure nothing: compare these saved results")
    add("--chart", type=Path, metavar="FILE", help="also draw the results, as .png, .svg or .pdf; needs matplotlib")
    model_flags.add_arguments(parser)
    image_flags.add_arguments(parser)


def bench(options: argparse.Namespace) -> None:
    """Print the results, and write the files that the flags name."""
    _check(options)
    runs = [results.load(path) for path in options.merge] if options.merge else [_measure(options)]
    if options.output:
        results.save(runs[0], options.output)
    if options.json:
        print(json.dumps(runs[0], allow_nan=False))
    else:
        print(as_text([tables.of_runs(runs)] if options.merge else tables.of_run(runs[0])))
    if options.chart:
        chart.save_chart(runs, options.chart)


def _check(options: argparse.Namespace) -> None:
    """Refuse what would fail only after the measuring."""
    if options.merge and (options.model or options.json or options.output or options.only):
        raise UsageError("--merge measures nothing, so it takes no MODEL, --only, --json or --output")
    if options.model and options.only:
        raise UsageError("--only picks among the founding operators, so it takes no MODEL")
    if not options.model and (options.batch_sizes or options.signature or options.input_shape):
        raise UsageError("--batch-sizes, --signature and --input-shape need a MODEL")
    if options.model and options.model.suffix.lower() == ".json":
        raise UsageError(f"{options.model} is no model: --output saves results, and --merge reads them")
    if options.chart and options.chart.suffix.lower() not in _CHART_FORMATS:
        raise UsageError(f"{options.chart}: a chart must end in {', '.join(_CHART_FORMATS)}")
    if options.chart and importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--chart needs matplotlib: pip install matplotlib")
    sources = [path for path in (options.model, *options.inputs, *(options.merge or ())) if path]
    for path in filter(None, (options.output, options.chart)):
        check_destination(path, sources)


def _measure(options: argparse.Namespace) -> results.Run:
    if options.threads:
        machine.confine(options.threads)
    steps = _model_steps(options) if options.model else _founding_steps(options)
    rows = {name: step() for name, step in tqdm(steps.items(), unit="case", leave=False, disable=None)}
    return results.new_run(machine.limits()) | {"cases": rows}


def _founding_steps(options: argparse.Namespace) -> dict[str, Callable[[], results.Row]]:
    try:
        cases = selection.matching(options.only)
    except re.error as error:
        raise UsageError(f"--only {options.only!r} is no regular expression: {error}") from None
    if not cases:
        examples = ", ".join(map(repr, list(selection.matching(None))[::4]))
        raise UsageError(f"no case matches {options.only!r}; their names are like {examples}")
    peers = "^$" if options.no_peers else ""
    return {
        name: lambda build=build: measuring.measure(build, machine.limits(), _FOUNDING_ROUNDS, peers)  # type: ignore[misc]
        for name, build in cases.items()
    }


def _model_steps(options: argparse.Namespace) -> dict[str, Callable[[], results.Row]]:
    notes = Notes()
    model = model_flags.load_model(options, options.model, options.profile, notes.add)
    sample = _sample(options, model, notes)
    batched = graph_of(model, sample)[1]
    if not any(batched) and set(options.batch_sizes or [1]) != {1}:
        raise UsageError("the model's inputs have no leading axis of length 1, so its only batch size is 1")
    sizes = options.batch_sizes or ([1, 32] if jax.default_backend() == "cpu" else [1, 32, 256])
    notes.tell()

    def step(size: int) -> results.Row:
        inputs = [np.repeat(x, size, 0) if is_batched else x for x, is_batched in zip(sample, batched, strict=True)]
        peers = {} if options.no_peers else _xnnpack(options, model, inputs, size, all(batched))
        has_layers = size == sizes[0] and not options.no_layers
        return calls.measure_model(model, calls.on_device(inputs), _SECONDS, has_layers, peers)

    name = options.model.stem
    return {f"{name} batch {size}": functools.partial(step, size) for size in (sizes if any(batched) else [1])}


def _sample(options: argparse.Namespace, model: jacl.Model, notes: Notes) -> list[np.ndarray]:
    if options.inputs:
        samples = arguments.list_samples(options, list_files(options.inputs, notes.add), model, notes)
        return split_samples(model, next(iter(samples.one_by_one())))[0]
    if any(info.free_axes for info in model.inputs):
        raise UsageError("the model takes inputs of many sizes: choose one with --input-shape, or give an INPUT")
    return calls.random_sample(model)


def _xnnpack(
    options: argparse.Namespace, model: jacl.Model, inputs: Sequence[np.ndarray], size: int, can_loop: bool
) -> calls.Peers:
    """Return XNNPACK on the whole batch, and on one sample after another. A file may fix its batch at 1."""
    if len(model.signatures) > 1 and options.signature:
        return {}  # LiteRT's interpreter would run the first subgraph.
    content = options.model.read_bytes()

    def whole() -> Contender:
        contender = litert.contender(content, *inputs, copies=True)
        if size > 1 and contender.run()[0].shape[:1] != (size,):
            raise Unavailable("the file fixes its batch size")
        return contender

    loop = {"xnnpack, a loop": lambda: litert.loop_contender(content, *inputs)}
    return {"xnnpack": whole} | (loop if size > 1 and can_loop else {})


def _batch_sizes(text: str) -> list[int]:
    return [arguments.positive(part.strip()) for part in text.split(",")]
