import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from partloop.photos import PhotoError, find_photos, photo_size, read_photo


def encoded(image, format, orientation=1):
    exif = Image.Exif()
    exif[274] = orientation
    file = io.BytesIO()
    options = {"quality": 95} if format == "JPEG" else {"lossless": True}
    image.save(file, format, exif=exif.tobytes(), **options)
    return file.getvalue()


def patched():
    image = Image.new("RGB", (40, 20))
    image.paste("white", (0, 0, 10, 5))
    return image


def bright_box(pixels):
    return Image.fromarray(pixels[..., 0] > 128).getbbox()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "box"),
    [
        (1, (0, 0, 10, 5)),
        (2, (30, 0, 40, 5)),
        (3, (30, 15, 40, 20)),
        (4, (0, 15, 10, 20)),
        (5, (0, 0, 5, 10)),
        (6, (15, 0, 20, 10)),
        (7, (15, 30, 20, 40)),
        (8, (0, 30, 5, 40)),
    ],
)
def test_every_orientation_comes_out_upright(tmp_path, format, orientation, box):
    path = tmp_path / "a photo é.UNUSUAL"
    path.write_bytes(encoded(patched(), format, orientation))
    size = (20, 40) if orientation >= 5 else (40, 20)
    pixels = read_photo(path)
    assert photo_size(path) == size == pixels.shape[1::-1]
    assert bright_box(pixels) == box


@pytest.mark.parametrize("orientation", [6, 7])
def test_a_grey_tiff_is_turned_once(tmp_path, orientation):
    path = tmp_path / "a.tif"
    path.write_bytes(encoded(patched().convert("L"), "TIFF", orientation))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(patched(), "PNG", orientation))))
    assert np.array_equal(read_photo(path), expected)


@pytest.mark.parametrize(
    ("mode", "colour", "format", "expected"),
    [
        ("L", 100, "JPEG", (100, 100, 100)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 128), "PNG", (127, 127, 127)),
        ("I;16", 257 * 100, "PNG", (100, 100, 100)),
        ("I;16B", 257 * 100, "TIFF", (100, 100, 100)),
        ("F", 0.5, "TIFF", (128, 128, 128)),
    ],
)
def test_every_mode_becomes_rgb(mode, colour, format, expected):
    pixels = read_photo(encoded(Image.new(mode, (8, 8), colour), format))
    assert pixels.dtype == np.uint8 and pixels.flags.writeable
    assert pixels[4, 4] == pytest.approx(expected, abs=1)


def test_a_big_jpeg_may_be_decoded_smaller():
    content = encoded(Image.new("RGB", (1600, 400)), "JPEG", 6)
    assert read_photo(content, at_least=400).shape == (400, 100, 3)
    assert read_photo(content, at_least=401).shape == (800, 200, 3)
    assert read_photo(content, at_least=4000).shape == (1600, 400, 3)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_truncated_photo_is_named(tmp_path, format):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), dtype=np.uint8)
    content = encoded(Image.fromarray(noise), format)
    (tmp_path / "cut.jpg").write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(PhotoError, match=r"cut\.jpg"):
        read_photo(tmp_path / "cut.jpg")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), st.integers(0, 10_000), st.integers(0, 255))
def test_damage_gives_pixels_or_a_photo_error(format, place, byte):
    content = bytearray(encoded(patched(), format, 6))
    content[place % len(content)] = byte
    try:
        assert read_photo(bytes(content)).shape[2] == 3
    except PhotoError as error:
        assert "cannot read" in str(error)


def test_too_many_pixels_are_refused_from_the_header():
    content = bytearray(encoded(patched(), "PNG"))
    content[16:24] = struct.pack(">II", 60_000, 60_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(PhotoError, match="limit of 250 million"):
        read_photo(bytes(content))


def test_finding_photos_passes_over_stray_files(tmp_path):
    for name in ["b.JPG", "a/c.heic", ".DS_Store", "._b.JPG", "Thumbs.db", "__MACOSX/d.jpg", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_photos([tmp_path, tmp_path / "Thumbs.db"]) == [tmp_path / "b.JPG", tmp_path / "a/c.heic"]


def test_real_photos_decode_side_by_side(shared_data):
    paths = find_photos(shared_data / "formats/photos")
    with ThreadPoolExecutor(4) as pool:
        photos = dict(zip((path.name for path in paths), pool.map(read_photo, paths), strict=True))
    assert len(photos) == 12
    assert [photo_size(path) for path in paths] == [pixels.shape[1::-1] for pixels in photos.values()]
    assert photos["arrow.heic"].shape == (4032, 3024, 3)
    for turned in (3, 6, 7):
        assert (
            np.abs(photos[f"Landscape_{turned}.jpg"].astype(np.int16) - photos["Landscape_1.jpg"]).mean() < 5
        )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_every_way_to_give_a_turned_photo_gives_the_same_pixels(tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / "turned"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 40, 3), np.uint8)).save(
        path, kind, exif=exif
    )
    expected = read_photo(path)
    assert expected.shape == (40, 20, 3)
    with path.open("rb") as file, Image.open(io.BytesIO(path.read_bytes())) as image:
        for form in (file, file, image, image, path.read_bytes(), bytearray(path.read_bytes()), expected):
            assert np.array_equal(read_photo(form), expected)


@pytest.mark.parametrize("form", [None, 3, io.StringIO("x"), np.zeros((4, 4, 3)), Image.new("RGB", (0, 0))])
def test_what_is_no_photo_is_refused(form):
    with pytest.raises(PhotoError):
        read_photo(form)


@pytest.mark.parametrize("hot_pixel", [8000, 65535])
def test_a_narrow_band_of_16_bits_keeps_its_contrast(tmp_path, hot_pixel):
    shades = np.tile(np.arange(101), (50, 1))
    deep = (7960 + shades).astype(np.uint16)
    deep[0, 0] = hot_pixel
    Image.fromarray(deep).save(tmp_path / "thermal.png")
    assert np.abs(read_photo(tmp_path / "thermal.png")[1:, :, 0] - 2.55 * shades[1:]).max() <= 1


@pytest.mark.parametrize(("suffix", "compression"), [(".png", 0), (".tiff", 1), (".tiff", 5)])
def test_a_narrow_band_of_48_bit_colour_keeps_its_contrast(tmp_path, suffix, compression):
    cv2 = pytest.importorskip("cv2")
    shades = np.random.default_rng(0).integers(0, 101, (40, 50, 3))
    options = [cv2.IMWRITE_TIFF_COMPRESSION, compression] if compression else []
    cv2.imwrite(str(tmp_path / f"deep{suffix}"), (7900 + shades[..., ::-1]).astype(np.uint16), options)
    assert np.abs(read_photo(tmp_path / f"deep{suffix}") - 2.55 * shades).max() <= 1
