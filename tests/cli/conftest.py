import numpy as np
import pytest

from jacl import cli
from tools.tflite_writer import ModelWriter


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run `jacl run` in an empty folder, and return (stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        actual = cli.main(["run", *map(str, arguments)])
        printed = capsys.readouterr()
        assert actual == status, printed.err
        return printed

    return run


@pytest.fixture
def identity(tmp_path):
    """Write a model that returns its input, and return its path."""

    def identity(shape, dtype, scale=None):
        writer, path = ModelWriter(), tmp_path / "identity.tflite"
        x = writer.tensor(shape, dtype, scale)
        y = writer.operator("RESHAPE", [x], writer.tensor(shape, dtype, scale), newShape=list(shape))
        path.write_bytes(writer.finish([x], [y]))
        return path

    return identity


@pytest.fixture
def fed(run, identity):
    """Return what a model of the given input receives for some arguments."""

    def fed(shape, dtype, *arguments, scale=None):
        run(identity(shape, dtype, scale), *arguments, "--output", "fed.npy")
        return np.load("fed.npy")

    return fed


@pytest.fixture
def refusal(run, tmp_path):
    """Return the one line with which the command fails. It must print no result, and leave no file behind."""

    def refusal(*arguments, status=2):
        before = set(tmp_path.iterdir())
        printed = run(*arguments, status=status)
        (line,) = printed.err.splitlines()
        assert line.startswith("jacl: ")
        assert line.isprintable()
        assert not printed.out
        assert set(tmp_path.iterdir()) == before
        return line

    return refusal
