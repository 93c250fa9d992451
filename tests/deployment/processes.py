"""Running the programs of this folder in processes of their own."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
_SECONDS = 240


@contextlib.contextmanager
def started(program, *arguments, folder, path=ROOT):
    """Yield a process on the CPU, whose output goes to the test's own. It does not outlive the block."""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(path), "no_grpc_proxy": "127.0.0.1"}
    command = [sys.executable, Path(__file__).with_name(program), *map(str, arguments)]
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def status(process):
    return process.wait(_SECONDS)
