import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from partloop.photos import find_photos, photo_header, photo_size, read_photo
from partloop.sources.clean import clean
from sources.pictures import encode, jpeg, picture


def private_exif():
    exif = Image.Exif()
    exif[0x013B] = "private"
    return exif


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP"])
def test_a_bare_photo_keeps_its_bytes(format):
    content = encode(picture(0), format)
    assert clean(content).content == content


@given(st.integers(0, 99), st.booleans(), st.integers(0, 3), st.binary(max_size=40))
def test_metadata_is_cut_out_of_a_jpeg_and_nothing_else(seed, progressive, restart, noise):
    options = {"progressive": progressive, "restart_marker_blocks": restart}
    laden = jpeg(seed, exif=private_exif(), comment=b"\xff\xd9" + noise, xmp=b"<place/>", **options)
    assert clean(laden + jpeg(1, exif=private_exif())).content == jpeg(seed, **options)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
def test_other_formats_lose_their_metadata(format):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "private")
    content = encode(picture(0), format, exif=private_exif(), pnginfo=text)
    cleaned = clean(content)
    assert b"private" in content and b"private" not in cleaned.content
    assert np.abs(read_photo(cleaned.content).astype(int) - read_photo(content)).mean() < 2


def test_narrow_16_bit_grey_is_stored_as_people_can_see_it():
    deep = Image.fromarray(np.tile(np.arange(7960, 8061, dtype=np.uint16), (50, 1)))
    with Image.open(io.BytesIO(clean(encode(deep, "PNG")).content)) as stored:
        assert stored.getextrema() == ((0, 255),) * 3


def test_real_files_of_every_kind_come_out_upright(shared_data):
    for path in find_photos([shared_data / "formats" / "photos"]):
        content = clean(path.read_bytes()).content
        assert photo_header(content)[:3] == (*photo_size(path), 1), path.name
        assert b"Exif\0" not in content, path.name
