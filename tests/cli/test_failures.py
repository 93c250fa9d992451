import errno
import io
import os
import sys

import numpy as np
import pytest

from jacl import cli
from tests.support import digits
from tests.support.files import size_limit
from tools.tflite_writer import ModelWriter

HOSTILE, ESCAPED = "a\x1b[2J\n\x9b\u202eb", r"a\x1b[2J\n\x9b\u202eb"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.tflite", "x.npy"], "missing.tflite: No such file"),
        (["x.npy", "x.npy"], "x.npy: this is no .tflite file"),
        ([digits.PATH], "at least one INPUT"),
        ([digits.PATH, "missing.png"], "missing.png: No such file"),
        ([digits.PATH, "empty"], "holds no images"),
        ([digits.PATH, "x.npy", "broken.png", "--output", "out.npy"], "broken.png: cannot read it as an image"),
        ([digits.PATH, "shape.npy"], "it has shape [3, 3]"),
        ([digits.PATH, "unsigned.npy"], "it holds uint8, but input 'image' takes int8"),
        ([digits.PATH, "objects.npy"], "Python objects"),
        ([digits.PATH, "x.npy", "--labels", "labels.txt"], "it has 2 labels, but the model has 10 classes"),
        ([digits.PATH, "x.npy", "--output", "out.csv"], "must end in .npy or .npz"),
        ([digits.PATH, "x.npy", "--output", "x.npy"], "it is also an input"),
        ([digits.PATH, "x.npy", "--output", "nowhere/out.npy"], "its folder does not exist"),
        ([digits.PATH, "x.npy", "--output", "empty.npy"], "it is a folder"),
        ([digits.PATH, "x.npy", "--top", "none"], "'none' is no positive integer; see jacl run --help"),
        ([digits.PATH, "x.npy", "--std", "1e-60"], "it cannot be 0"),
        ([digits.PATH, "x.npy", "--\x1b[2J"], r"unrecognized arguments: --\x1b[2J"),
        ([digits.PATH, "two\nlines.npy"], r"two\nlines.npy: No such file"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(refusal, tmp_path, arguments, message):
    np.save("x.npy", digits.IMAGES[0])
    np.save("shape.npy", np.zeros((3, 3), np.int8))
    np.save("unsigned.npy", np.zeros((8, 8, 1), np.uint8))
    np.save("objects.npy", np.array([{}]))
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty.npy").mkdir()
    (tmp_path / "broken.png").write_text("no image")
    (tmp_path / "labels.txt").write_text("a\nb\n")
    assert message in refusal(*arguments)


def test_a_missing_subcommand_gives_one_line(capsys):
    assert cli.main([]) == 2
    assert capsys.readouterr().err == "jacl: the following arguments are required: COMMAND; see jacl --help\n"


def test_an_input_inside_a_folder_is_not_overwritten(refusal):
    np.save("x.npy", digits.IMAGES[0])
    assert "it is also an input" in refusal(digits.PATH, ".", "--output", "x.npy")


def failing(error):
    def function(*arguments, **options):
        raise error

    return function


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (RuntimeError("no device\nand pages more"), "jacl: RuntimeError: no device (JACL_TRACEBACK=1 shows where)"),
        (RuntimeError("RESOURCE_EXHAUSTED: 9 TiB"), "jacl: out of memory: RESOURCE_EXHAUSTED: 9 TiB"),
        (MemoryError(), "jacl: out of memory"),
    ],
)
def test_an_unexpected_error_gives_one_line_unless_a_traceback_is_asked_for(run, refusal, monkeypatch, error, message):
    monkeypatch.setattr(cli.run, "run_demo", failing(error))
    monkeypatch.delenv("JACL_TRACEBACK", raising=False)
    assert refusal(status=1) == message
    monkeypatch.setenv("JACL_TRACEBACK", "1")
    with pytest.raises(type(error)):
        run()


@pytest.fixture
def save_over_an_old_file(run, identity, tmp_path):
    """Save outputs over an existing file, which must then be as it was."""
    model = identity((1, 2), np.int8)
    np.save("x.npy", np.int8([1, 2]))
    (tmp_path / "out.npy").write_text("old")
    yield lambda status: run(model, "x.npy", "--output", "out.npy", status=status).err
    assert (tmp_path / "out.npy").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == [model.name, "out.npy", "x.npy"]


def test_a_full_disk_leaves_the_old_output(save_over_an_old_file, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(OSError(errno.ENOSPC, "No space left on device")))
    assert save_over_an_old_file(status=2) == "jacl: out.npy: No space left on device\n"


def test_an_interrupt_leaves_the_old_output(save_over_an_old_file, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(KeyboardInterrupt()))
    assert save_over_an_old_file(status=130) == ""


@pytest.mark.parametrize("name", ["out.npy", "out.npz"])
def test_a_write_that_fails_at_its_last_byte_leaves_the_old_output(run, refusal, identity, tmp_path, name):
    arguments = identity((1, 2), np.int8), "x.npy", "--output", name
    np.save("x.npy", np.ones((500, 2), np.int8))
    run(*arguments)
    old = (tmp_path / name).read_bytes()
    np.save("x.npy", np.zeros((500, 2), np.int8))
    with size_limit(len(old) - 1):
        assert refusal(*arguments) == f"jacl: {name}: File too large"
    assert (tmp_path / name).read_bytes() == old


def test_saving_keeps_a_link_and_the_old_files_permissions(run, identity, tmp_path):
    np.save("x.npy", np.int8([1, 2]))
    (tmp_path / "private.npy").touch(0o600)
    (tmp_path / "link.npy").symlink_to("private.npy")
    run(identity((1, 2), np.int8), "x.npy", "--output", "link.npy")
    assert np.load("private.npy").tolist() == [[1, 2]]
    assert (tmp_path / "private.npy").stat().st_mode & 0o777 == 0o600


def test_a_reader_that_leaves_is_no_error_to_report(run, monkeypatch):
    monkeypatch.setattr(cli.run, "run_demo", print)
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run(status=141).err == ""


def test_names_from_a_model_are_escaped_in_results_notes_and_errors(run, refusal, tmp_path):
    writer = ModelWriter()
    x = writer.tensor((1, 2, 2), np.int8, 1.0, name=HOSTILE)
    (tmp_path / "named.tflite").write_bytes(writer.finish([x], [x]))
    y = writer.operator(HOSTILE, [x], writer.tensor((1, 2, 2), np.int8))
    (tmp_path / "custom.tflite").write_bytes(writer.finish([x], [y]))
    np.save("x.npy", np.ones((2, 2)))
    printed = run("named.tflite", "x.npy")
    assert printed.out == f"x.npy\n  {ESCAPED} [1, 2, 2]: 1 to 1\n"
    assert ESCAPED in printed.err
    assert ESCAPED in refusal("custom.tflite", "x.npy")


def test_labels_and_file_names_are_printed_as_plain_text_in_any_encoding(run, identity, tmp_path, monkeypatch):
    np.save(f"{HOSTILE}.npy", np.arange(10))
    (tmp_path / "labels.txt").write_text("\x1b[2Jcaf\xe9\n" * 10, "utf-8")
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        run(identity((1, 10), np.int8), f"{HOSTILE}.npy", "--labels", "labels.txt", "--top", 1)
    name, best = terminal.buffer.getvalue().decode().splitlines()
    assert name == f"{ESCAPED}.npy"
    assert best.endswith(r"  \x1b[2Jcaf\xe9")
