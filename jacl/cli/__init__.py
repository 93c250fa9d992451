"""The `jacl` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import jacl
from jacl.cli import run
from jacl.cli.terminal import UsageError, plain


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="jacl", description="Run .tflite models in JAX, bit for bit.")
    parser.add_argument("--version", action="version", version=f"jacl {jacl.__version__}")
    run.add_parser(parser.add_subparsers(required=True, metavar="COMMAND"))
    options, rest = parser.parse_known_args(arguments)
    if any(word.startswith("-") for word in rest):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    options.inputs = [*options.inputs, *map(Path, rest)]  # argparse leaves over the inputs that follow a flag.
    try:
        options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader left, as `head` does. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (UsageError, jacl.ModelError, jacl.ValidationError) as error:
        return _fail(str(error).replace(":\n  ", ": ").replace("\n  ", "; "))
    except KeyboardInterrupt:
        return 130
    return 0


def _fail(message: str) -> int:
    print(f"jacl: {plain(message)}", file=sys.stderr)
    return 2
