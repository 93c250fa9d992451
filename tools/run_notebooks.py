"""Runs the notebooks from top to bottom, each in a new kernel of this interpreter, and fails on any error."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "notebooks"
_CELL_SECONDS = 600


class UnfitToStore(Exception):
    """An output that says more about this machine than about jacl."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.run_notebooks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a file's name or its start, such as 4 (default: all)")
    parser.add_argument("--store", action="store_true", help="write the new outputs into the notebooks")
    options = parser.parse_args()
    paths = sorted(FOLDER.glob("*.ipynb"))
    prefixes = tuple(Path(name).name for name in options.names) or ("",)
    for prefix in prefixes:
        if not any(path.name.startswith(prefix) for path in paths):
            parser.error(f"no notebook starts with {prefix!r}; there are: {', '.join(path.name for path in paths)}")
    passed = [_passes(path, options.store) for path in paths if path.name.startswith(prefixes)]
    return 0 if all(passed) else 1


def _passes(path: Path, store: bool) -> bool:
    start = time.perf_counter()
    try:
        with tempfile.TemporaryDirectory() as sockets:
            notebook = _executed(path, Path(sockets))
        if store:
            _store(notebook, path)
    except (CellExecutionError, CellTimeoutError, DeadKernelError, UnfitToStore) as error:
        print(f"{path.name} failed: {error}", file=sys.stderr, flush=True)
        return False
    print(f"{path.name} ran in {time.perf_counter() - start:.0f} s", flush=True)
    return True


def _executed(path: Path, sockets: Path) -> Any:
    notebook = nbformat.read(path, as_version=4)
    # With no folder to search, "python3" is this interpreter and not a kernel that the user installed.
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if os.name == "posix":  # Over TCP the kernel warns that its traffic is not encrypted.
        manager.transport, manager.ip = "ipc", str(sockets / "kernel")
    client = NotebookClient(
        notebook, manager, timeout=_CELL_SECONDS, record_timing=False, coalesce_streams=True, force_raise_errors=True
    )
    search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return client.execute(cwd=str(path.parent), env=os.environ | {"PYTHONPATH": search_path}, cleanup_kc=True)


def _store(notebook: Any, path: Path) -> None:
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if output.get("name") == "stderr":
            raise UnfitToStore(f"a cell wrote to stderr: {output.text}")
        texts = [text for kind, text in output.get("data", {}).items() if kind.startswith("text/")]
        for folder in (ROOT, Path(sys.prefix), Path.home()):
            if any(f"{folder}{os.sep}" in text for text in [output.get("text", ""), *texts]):
                raise UnfitToStore(f"an output holds a path under {folder}")
    nbformat.write(notebook, path)


if __name__ == "__main__":
    sys.exit(main())
