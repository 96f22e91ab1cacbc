import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance

from partloop.duplicates import DuplicateIndex, fingerprint
from partloop.photos import find_photos, read_photo
from partloop.sources.placeholders import placeholder_reason
from sources.pictures import encode, picture


def mark(image):
    return fingerprint(np.asarray(image))


def copies_among(marks, spots_matter=True):
    index, copies = DuplicateIndex(spots_matter), []
    for position, each in enumerate(marks):
        if (original := index.find(each)) is not None:
            copies.append((original, position))
        index.add(each, position)
    return copies


@given(st.integers(0, 999), st.floats(0.3, 2), st.integers(30, 95), st.floats(0.9, 1.1))
def test_a_resized_recompressed_and_brightened_copy_is_found(seed, scale, quality, brightness):
    original = picture(seed, (320, 240))
    copy = ImageEnhance.Brightness(original.resize((int(320 * scale), int(240 * scale)))).enhance(brightness)
    marks = [mark(original), mark(picture(seed + 1)), fingerprint(read_photo(encode(copy, quality=quality)))]
    assert copies_among(marks) == [(0, 2)]


def test_frames_from_a_fixed_camera_are_distinct_if_something_moved():
    frames = []
    for position in range(60):
        frame = picture(0, (400, 300))
        x, y = position % 10 * 40, position // 10 * 50
        frame.paste("white", (x, y, x + 36, y + 36))
        frames.append(mark(frame))
    assert copies_among([*frames, frames[-1]]) == [(59, 60)]


def test_a_watermark_hides_no_copy_on_the_web():
    stamped = picture(0, (400, 300))
    ImageDraw.Draw(stamped).text((250, 270), "(c) the author", font_size=20)
    assert copies_among([mark(picture(0)), mark(stamped)], spots_matter=False) == [(0, 1)]


def test_plain_colours_are_distinct():
    assert (
        copies_among(mark(Image.new("RGB", (64, 64), name)) for name in ("red", "blue", "grey", "white"))
        == []
    )


def test_no_real_photo_is_taken_for_a_copy_or_a_placeholder(shared_data):
    marks = []
    for path in find_photos([shared_data / "dishes"]):
        pixels = read_photo(path, at_least=128)
        assert placeholder_reason(pixels, "", "") == "", path
        marks.append(fingerprint(pixels))
    assert len(marks) > 1000
    assert copies_among(marks, spots_matter=False) == []
