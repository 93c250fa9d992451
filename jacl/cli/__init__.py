"""The `jacl` command."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import jacl
from jacl.cli.commands import bench, diff, evaluate, inspect, quantize, run
from jacl.cli.output.failures import Parser, exit_status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    return exit_status(lambda: _dispatch(arguments))


def build_parser() -> Parser:
    """Return the parser of every subcommand."""
    parser = Parser(prog="jacl", description="Run .tflite models in JAX, bit for bit.")
    parser.add_argument("--version", action="version", version=f"jacl {jacl.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (run, evaluate, inspect, diff, quantize, bench):
        command.add_parser(commands)
    return parser


def _dispatch(arguments: Sequence[str] | None) -> int | None:
    parser = build_parser()
    options, rest = parser.parse_known_args(arguments)
    if any(word.startswith("-") or "inputs" not in options for word in rest):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # argparse leaves over the inputs that follow a flag.
        options.inputs = [*options.inputs, *map(Path, rest)]
    return options.command(options)
