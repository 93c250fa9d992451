"""Writing a file so that it appears whole or not at all."""

import contextlib
import errno
import io
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def check_writable(path: Path) -> None:
    """Raise `OSError` for a path that `replacing` cannot write. A long job can ask before it starts."""
    target = path.resolve()
    if target.is_dir():
        raise OSError(errno.EISDIR, "it is a folder", str(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "it is no regular file", str(path))
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "its folder does not exist", str(path))
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, "it or its folder is read-only", str(path))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if the block succeeds. Otherwise `path` stays as it was."""
    check_writable(path)
    target = path.resolve()  # A link keeps pointing at the result.
    partial = target.with_name(f".jacl-{secrets.token_hex(8)}.partial")
    try:
        with _removed_on_exit(partial):
            with io.FileIO(partial, "xb") as raw, _CheckedWriter(raw) as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(raw.fileno())
            partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, partial, str(partial)):
            error.filename = str(path)
        raise


class _CheckedWriter(io.BufferedWriter):
    """Hides its descriptor. Given one, NumPy writes through C's stdio, and misses a failure of the last flush."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


@contextlib.contextmanager
def _removed_on_exit(path: Path) -> Iterator[None]:
    """Remove a file after the block, or on SIGTERM, which by default ends Python without running `finally` blocks."""

    def terminate(number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, terminate)
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        stack.callback(path.unlink, missing_ok=True)
        yield
