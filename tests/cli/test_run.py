import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from jacl import cli
from tests.support import digits
from tests.support.arrays import assert_same
from tests.support.data import DATA, needs_data
from tools.tflite_writer import ModelWriter

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
PIXELS = (digits.IMAGES[..., 0].astype(np.int16) + 128).astype(np.uint8)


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
def fed(run, tmp_path):
    """Return what a model of the given input receives for some arguments."""

    def fed(shape, dtype, *arguments, scale=None):
        writer = ModelWriter()
        x = writer.tensor(shape, dtype, scale)
        y = writer.operator("RESHAPE", [x], writer.tensor(shape, dtype, scale), newShape=list(shape))
        (tmp_path / "identity.tflite").write_bytes(writer.finish([x], [y]))
        run("identity.tflite", *arguments, "--output", "fed.npy")
        return np.load("fed.npy")

    return fed


def test_the_bare_command_runs_the_demonstration_in_a_new_process():
    printed = subprocess.run([sys.executable, "-m", "jacl", "run"], capture_output=True, text=True, check=True).stdout
    correct = np.sum(digits.SCORES.argmax(1) == digits.LABELS)
    assert correct / 450 > 0.97
    assert f"({correct} of 450)" in printed
    assert "4500 of 4500 output bytes" in printed
    assert re.search(r"Device: +\w.*\nSpeed: +[\d,]+ images/s", printed)


def test_running_a_model_imports_no_other_runtime():
    program = "import sys, jacl.cli; jacl.cli.main(['run']); print({'tensorflow', 'ai_edge_litert'} & set(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines()[-1] == "set()"


@needs_data
def test_mobilenet_classifies_photos(run):
    models = DATA / "models"
    photos = [models / "images" / name for name in ("chelsea.png", "coffee.png", "rocket.jpg")]
    labels = models / "labels" / "imagenet.txt"
    printed = run(models / "core" / "mobilenet_v2_224_int8.tflite", *photos, "--labels", labels, "--top", 1)
    for line, subject in zip(printed.out.splitlines()[1::2], ["cat", "espresso", "missile"], strict=True):
        assert subject in line
    assert "resized to 224x224, bilinear; pixels 0..255 stored as 0..255" in printed.err


def test_a_folder_of_images_is_batched_and_saved(run, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "notes.txt").write_text("stray")
    for index in range(5):
        Image.fromarray(PIXELS[index]).save(f"in/{index}.PNG")
    printed = run(digits.PATH, "in", "--batch-size", 2, "--output", "out.npz")
    saved = np.load("out.npz")
    assert_same(saved["output0"], digits.SCORES[:5])
    assert (saved["version"], saved["profile"]) == (1, "litert")
    assert saved["samples"].tolist() == [f"in/{index}.PNG" for index in range(5)]
    assert "Skipping 1 of the files in in, such as notes.txt" in printed.err


def test_arrays_in_every_accepted_form(run):
    images = digits.IMAGES[:2]
    np.save("one.npy", images[0])
    np.save("stack.npy", np.asfortranarray(images[:, None]))
    np.save("real.npy", (images.astype(np.float64) + 128) / 255)
    np.savez("named.npz", image=images.astype(np.int64), unrelated=np.zeros(3))
    printed = run(digits.PATH, "one.npy", "stack.npy", "real.npy", "named.npz", "--output", "out.npy")
    assert_same(np.load("out.npy"), digits.SCORES[[0, 0, 1, 0, 1, 0, 1]])
    assert "taken as real values, and quantized" in printed.err


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(NAMES).encode(),
        ("\r\n".join(NAMES) + "\r\n\r\n").encode("utf-8-sig"),
        "\n".join(NAMES).encode("utf-16"),
        "\n".join(f"{index}: {name}" for index, name in reversed(list(enumerate(NAMES)))).encode(),
        "\n".join(f"{index} {name}" for index, name in enumerate(NAMES, 1)).encode(),
    ],
)
def test_top_classes_with_labels(run, tmp_path, content):
    np.save("x.npy", digits.IMAGES[0])
    (tmp_path / "labels.txt").write_bytes(content)
    lines = run(digits.PATH, "x.npy", "--labels", "labels.txt", "--top", 2).out.splitlines()
    best = digits.SCORES[0].argmax()
    assert len(lines) == 3
    assert lines[1].split() == [f"{(int(digits.SCORES[0, best]) + 128) / 256:.4f}", str(best), NAMES[best]]


def test_inputs_may_follow_flags_but_unknown_flags_are_refused(run):
    np.save("x.npy", digits.IMAGES[0])
    assert run(digits.PATH, "--top", 1, "x.npy", "--batch-size", 2, "x.npy").out.splitlines()[::2] == ["x.npy"] * 2
    with pytest.raises(SystemExit, match="2"):
        run(digits.PATH, "x.npy", "--tpo", 1)


def test_control_characters_in_labels_are_escaped(run, tmp_path):
    np.save("x.npy", digits.IMAGES[0])
    (tmp_path / "labels.txt").write_text("\x1b[2Jname\n" * 10)
    printed = run(digits.PATH, "x.npy", "--labels", "labels.txt").out
    assert "\x1b" not in printed
    assert r"\x1b[2Jname" in printed


def test_image_encodings_give_the_plain_images_pixels(fed):
    plain = Image.fromarray(PIXELS[0])
    exif = Image.Exif()
    exif[0x0112] = 6  # Rotate clockwise to view.
    plain.convert("P").save("palette.png")
    plain.convert("RGBA").save("alpha.png")
    Image.fromarray(PIXELS[0].astype(np.uint16) * 257).save("deep.png")
    plain.rotate(90).save("rotated.png", exif=exif)
    actual = fed((1, 8, 8, 1), np.uint8, "palette.png", "alpha.png", "deep.png", "rotated.png", scale=1.0)
    assert_same(actual, np.repeat(PIXELS[:1, ..., None], 4, 0))


def test_flags_change_the_resizing(fed):
    Image.fromarray(np.array([[10, 20, 30, 40]] * 2, np.uint8)).save("wide.png")

    def first_row(size, *flags):
        return fed((1, size, size, 1), np.uint8, "wide.png", "--filter", "nearest", *flags, scale=1.0)[
            0, 0, :, 0
        ].tolist()

    assert first_row(2) == [20, 30]
    assert first_row(4, "--resize", "stretch") == [10, 20, 30, 40]
    assert first_row(4, "--resize", "pad") == [0, 0, 0, 0]


def test_flags_change_the_scaling(fed):
    Image.new("RGB", (2, 2), (255, 102, 0)).save("orange.png")
    flags = ("--mean", "55,2,0", "--std", "100")
    assert_same(fed((1, 2, 2, 3), np.float32, "orange.png")[0, 0, 0], np.float32([1, 0.4, 0]))
    assert_same(fed((1, 3, 2, 2), np.float32, "orange.png", *flags)[0, :, 0, 0], np.float32([2, 1, 0]))
    assert_same(fed((1, 2, 2, 3), np.int8, "orange.png", *flags, scale=0.25)[0, 0, 0], np.int8([8, 4, 0]))


def test_long_work_shows_a_progress_bar(run, monkeypatch):
    monkeypatch.setattr(cli.run, "_PROGRESS_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    np.save("x.npy", digits.IMAGES[:4])
    assert "0/4" in run(digits.PATH, "x.npy").err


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
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(run, tmp_path, arguments, message):
    np.save("x.npy", digits.IMAGES[0])
    np.save("shape.npy", np.zeros((3, 3), np.int8))
    np.save("unsigned.npy", np.zeros((8, 8, 1), np.uint8))
    np.save("objects.npy", np.array([{}]))
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.png").write_text("no image")
    (tmp_path / "labels.txt").write_text("a\nb\n")
    before = set(tmp_path.iterdir())
    last_line = run(*arguments, status=2).err.splitlines()[-1]
    assert last_line.startswith("jacl: ")
    assert message in last_line
    assert set(tmp_path.iterdir()) == before
