import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from jacl.core import atomic_file
from jacl.core.atomic_file import replacing
from tests.support.files import size_limit


@pytest.fixture
def old(tmp_path):
    """An existing file, which must be as it was and alone in its folder after the test."""
    (tmp_path / "old").write_text("old")
    yield tmp_path / "old"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "old"}


@pytest.mark.parametrize("size", [100, 5_000, 100_000])
def test_numpy_cannot_hide_that_its_last_byte_did_not_fit(old, size):
    with pytest.raises(OSError, match="File too large") as caught, size_limit(128 + size - 1), replacing(old) as file:
        np.save(file, np.zeros(size, np.int8))
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(old))


def test_termination_removes_the_partial_file_and_ends_the_process(old):
    program = f"""
import pathlib, runpy, signal
with runpy.run_path({atomic_file.__file__!r})["replacing"](pathlib.Path({str(old)!r})) as file:
    file.write(b"new")
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM


def test_a_read_only_file_is_not_replaced(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: path != old)  # Permissions do not stop the root user.
    with pytest.raises(PermissionError, match="read-only"), replacing(old):
        pass


def test_the_handler_of_sigterm_is_put_back(tmp_path):
    with replacing(tmp_path / "new") as file:
        file.write(b"new")
    assert ((tmp_path / "new").read_text(), signal.getsignal(signal.SIGTERM)) == ("new", signal.SIG_DFL)
