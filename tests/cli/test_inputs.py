"""Inputs as people have them. Each gives the clean file's result, or a message that names the cause."""

import os
import resource
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support import digits
from tests.support.arrays import assert_same
from tests.support.data import DATA, needs_data

GREY = np.arange(0, 240, 10, np.uint8).reshape(4, 6)
COLOUR = np.stack([GREY, 255 - GREY, GREY // 2], -1)
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    2: COLOUR[:, ::-1],
    3: COLOUR[::-1, ::-1],
    4: COLOUR[::-1],
    5: COLOUR.swapaxes(0, 1),
    6: np.rot90(COLOUR),
    7: COLOUR[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(COLOUR, -1),
}


@pytest.fixture
def assert_all_read_as(fed):
    """Check that every image in the test's folder reaches a model as the given pixels."""

    def check(pixels):
        count = len(os.listdir())
        assert_same(fed((1, *pixels.shape), np.uint8, ".", scale=1.0), np.stack([pixels] * count))

    return check


@pytest.mark.parametrize("channels", [1, 3])
def test_grey_images(assert_all_read_as, channels):
    for mode in ("L", "LA", "P", "RGB", "RGBA"):
        Image.fromarray(GREY).convert(mode).save(f"{mode}.png")
    for suffix in ("png", "pgm", "tif"):
        Image.fromarray(GREY.astype(np.uint16) * 257).save(f"deep.{suffix}")
    Image.fromarray((GREY.astype(np.uint16) * 257).astype(">u2")).save("big_endian.tif")
    assert_all_read_as(np.repeat(GREY[..., None], channels, -1))


def test_colour_images(assert_all_read_as):
    image = Image.fromarray(COLOUR)
    image.save("UPPER.BMP")
    image.save("misnamed.JPG", "PNG")
    image.convert("RGBA").save("alpha.webp", lossless=True)
    image.convert("CMYK").save("print.Tiff")
    image.quantize().save("palette.gif")
    assert_all_read_as(COLOUR)


def test_every_exif_orientation(assert_all_read_as):
    for orientation, stored in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        for suffix in ("png", "webp"):
            Image.fromarray(stored).save(f"{orientation}.{suffix}", exif=exif, lossless=True)
    assert_all_read_as(COLOUR)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "I;16", "I;16B", "RGB", "RGBA", "CMYK"])
def test_every_orientation_of_a_tiff(assert_all_read_as, mode, compression):
    for orientation, stored in STORED.items():
        grey = np.where(stored[..., 0] % 70 > 20, np.uint8(255), np.uint8(0)) if mode == "1" else stored[..., 0]
        deep = Image.fromarray((grey.astype(np.uint16) * 257).astype(">u2" if mode == "I;16B" else "<u2"))
        image = deep if mode.startswith("I") else Image.fromarray(grey).convert(mode)
        image.save(f"{orientation}.tif", tiffinfo={0x0112: orientation}, compression=compression)
    upright = np.where(GREY % 70 > 20, np.uint8(255), np.uint8(0)) if mode == "1" else GREY
    assert_all_read_as(upright[..., None])


def test_a_folder_gives_every_image_that_a_name_would(assert_all_read_as):
    names = {"a.tga": "TGA", "b.pnm": "PPM", "c.jp2": "JPEG2000", "d.sgi": "SGI", "photo": "PNG", "e.png.1": "PNG"}
    for name, kind in names.items():
        Image.fromarray(COLOUR).save(name, kind)
    assert_all_read_as(COLOUR)


def test_a_rotated_jpeg(fed):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(STORED[6]).save("photo.JPEG", exif=exif)
    upright = np.rot90(np.asarray(Image.open("photo.JPEG")), -1)
    assert_same(fed((1, 4, 6, 3), np.uint8, "photo.JPEG", scale=1.0), upright[None])


def test_transparent_pixels_are_white(assert_all_read_as):
    alpha = np.where(GREY == 50, np.uint8(0), np.uint8(255))
    Image.fromarray(np.dstack([GREY, GREY, GREY, alpha])).save("alpha.png")
    Image.fromarray(GREY).convert("P").save("palette.png", transparency=50)
    Image.fromarray(GREY.astype(np.uint16) * 257).save("deep.png", transparency=50 * 257)
    assert_all_read_as(np.where(GREY == 50, np.uint8(255), GREY)[..., None])


def test_padding_centres_an_image_however_thin(fed):
    Image.fromarray(GREY).save("wide.png")
    Image.new("L", (1000, 1), 9).save("thin.png")
    wide, thin = fed((1, 9, 9, 1), np.uint8, "wide.png", "thin.png", "--resize", "pad", scale=1.0)[..., 0]
    assert_same(wide, np.asarray(ImageOps.pad(Image.fromarray(GREY), (9, 9), Image.Resampling.BILINEAR)))
    assert thin[:, 0].tolist() == [0, 0, 0, 0, 9, 0, 0, 0, 0]


@pytest.mark.filterwarnings("default")
def test_oddities_of_an_image_are_noted_with_its_name(run, identity):
    Image.fromarray(GREY).save("film.gif", save_all=True, append_images=[Image.fromarray(255 - GREY)])
    Image.fromarray(GREY).save("photo.jpg", exif=b"Exif\0\0II*\0\xff\xff\0\0")
    notes = run(identity((1, 4, 6, 1), np.uint8), "film.gif", "photo.jpg").err.splitlines()
    assert notes[1] == "film.gif: it has several frames, and only the first is read."
    assert notes[2].startswith("photo.jpg: Corrupt EXIF data")


def cut_short(name):
    Path(name).write_bytes(Path(name).read_bytes()[:-40])


def zip_of_text(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("notes.txt", "text")


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("x.tif", Image.new("F", (8, 8)).save, "a float image has no known range"),
        ("x.tif", Image.new("I", (8, 8), 10**6).save, "32-bit image has no known range"),
        ("x.tif", Image.new("LAB", (8, 8)).save, "conversion from LAB"),
        ("x.bmp", lambda name: (Image.fromarray(COLOUR).save(name), cut_short(name)), "truncated"),
        ("x.png", lambda name: Image.fromarray(GREY).save(name, "EPS"), "PostScript is a program"),
        ("x.png", lambda name: Path(name).touch(), "damaged, or in an unknown format"),
        ("x.png", lambda name: Path(name).symlink_to("gone"), "No such file"),
        ("x.npy", lambda name: Path(name).touch(), "cannot read it as NumPy arrays"),
        ("x.npy", lambda name: (np.save(name, digits.IMAGES[0]), cut_short(name)), "cannot read it as NumPy arrays"),
        ("x.npy", lambda name: Path(name).write_bytes(b"\x93NUMPY\1\0\2\0{\n"), "cannot read it as NumPy arrays"),
        ("x.npy", lambda name: np.save(name, np.full((8, 8, 1), np.nan)), "it holds NaN"),
        ("x.npy", lambda name: np.save(name, np.full((8, 8, 1), 1e300)), "too large for float32"),
        ("x.npy", lambda name: np.save(name, np.full((8, 8, 1), 200)), "its values span 200 to 200"),
        ("x.npy", lambda name: np.save(name, np.ones((8, 8, 1), complex)), "it holds complex128"),
        ("x.npz", lambda name: np.savez(name, a=digits.IMAGES, b=digits.IMAGES), "must be named ['tensor0']"),
        ("x.npz", zip_of_text, "something other than NumPy arrays"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(refusal, identity, name, write, message):
    write(name)
    line = refusal(identity((1, 8, 8, 1), np.int8, 1.0), ".")
    assert line.startswith(f"jacl: {name}: ")
    assert message in line


def test_float_arrays_of_any_width_order_and_byte_order(fed):
    real = (COLOUR / 4).astype(np.float32)
    np.save("double.npy", np.asfortranarray(real.astype(np.float64)))
    np.save("swapped.npy", real[None].astype(">f4"))
    np.savez_compressed("half.npz", np.asfortranarray(real.astype(np.float16)))
    os.rename("half.npz", "HALF.NPZ")
    assert_same(fed((1, 4, 6, 3), np.float32, "."), np.stack([real] * 3))


def test_floats_are_never_cast_to_integers_silently(run, refusal, identity):
    np.save("pixels.npy", np.array([0.0, 0.5, 1.0, 255.0]))
    notes = run(identity((1, 4), np.uint8, 1 / 255), "pixels.npy").err
    assert "taken as real values, and quantized" in notes
    assert "pixels.npy: 25% of its values lie outside the range" in notes
    assert "it holds float64, but input 'tensor0' takes int32" in refusal(identity((1, 4), np.int32), "pixels.npy")


class MakesAFolderWhenUnpickled:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled(refusal, identity):
    objects = np.array([MakesAFolderWhenUnpickled()])
    np.save("objects.npy", objects)
    np.savez("objects.npz", image=objects)
    objects.dump("pickle.npy")
    for name in ("objects.npy", "objects.npz", "pickle.npy"):
        assert "it holds Python objects" in refusal(identity((1,), np.int8), name)
    assert not os.path.exists("unpickled")


def test_a_folder_with_strays_hidden_files_and_links(run, identity):
    for folder in ("in/a", "in/.cache", "elsewhere"):
        os.makedirs(folder)
        np.save(f"{folder}/x.npy", np.int8([1, 2]))
    for stray in ("in/Thumbs.db", "in/a/README", "in/.DS_Store", "in/a/._x.npy"):
        Path(stray).write_text("stray")
    Path("in/linked").symlink_to("../elsewhere")
    Path("in/a/loop").symlink_to("..")
    printed = run(identity((1, 2), np.int8), "in", "--top", 1)
    assert printed.out.splitlines()[::2] == ["in/a/x.npy", "in/linked/x.npy"]
    assert printed.err == "Skipping 2 of the files in in, such as Thumbs.db: not images or arrays.\n"


def test_more_arrays_than_a_process_may_keep_open(fed):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    most_open = max(map(int, os.listdir("/dev/fd"))) + 30
    values = np.arange(2 * most_open, dtype=np.int32)[:, None]
    for row in values:
        np.save(f"{row[0]:06}.npy", row)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_open, limits[1]))
    try:
        assert_same(fed((1, 1), np.int32, ".", "--batch-size", len(values)), values)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@needs_data
@pytest.mark.parametrize("name", ["g12.tif", "white16.tif"])
def test_a_tiff_in_12_bits_or_with_white_at_zero(fed, name):
    """Both files hold an even ramp from black to white."""
    pixels = fed((1, 8, 8, 1), np.uint8, str(DATA / "cases" / name), scale=1.0)
    np.testing.assert_allclose(pixels.ravel(), np.linspace(0, 255, 64), atol=0.6)
