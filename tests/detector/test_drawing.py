from itertools import combinations

import numpy as np
import pytest
from PIL import ImageDraw

from partloop.detector import Detections, draw
from partloop.detector.drawing import colour_of
from partloop.detector.fonts import legible_name


@pytest.fixture
def captions(monkeypatch):
    """The text and the extent of each caption in a 200x150 picture of these boxes."""
    written, write = [], ImageDraw.ImageDraw.text

    def spy(pen, corner, text, fill, font):
        written.append((text.strip(), pen.textbbox(corner, text, font)))
        write(pen, corner, text, fill, font)

    def drawn(boxes, probability, label="pizza"):
        count = len(boxes)
        found = Detections(
            np.float32(boxes), np.full(count, -0.2), [label] * count, np.full(count, probability)
        )
        draw(np.zeros((150, 200, 3), np.uint8), found)
        return written

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", spy)
    return drawn


@pytest.mark.parametrize(("probability", "text"), [(0.83, "pizza 83%"), (np.nan, "pizza score -0.20")])
def test_a_caption_gives_the_probability_if_there_is_one(captions, probability, text):
    assert captions([(10, 10, 90, 90)], probability)[0][0] == text


def test_captions_stay_in_the_frame_and_apart(captions):
    boxes = [(0, 0, 90, 90), (2, 1, 90, 90), (4, 3, 80, 80), (185, 140, 200, 150)]
    areas = [area for _, area in captions(boxes, 0.5)]
    covered = np.zeros((150, 200), int)
    for x1, y1, x2, y2 in np.int32(areas):
        assert 0 <= x1 < x2 <= 200 and 0 <= y1 < y2 <= 150
        covered[y1:y2, x1:x2] += 1
    assert (len(areas), covered.max()) == (4, 1)


@pytest.mark.parametrize("label", ["牛丼", "비빔밥", "борщ", "فلافل", "extra large " * 9])
def test_any_label_is_written_inside_the_picture(captions, caplog, label):
    legible_name.cache_clear()
    ((text, (x1, y1, x2, y2)),) = captions([(150, 0, 200, 40)], 0.5, label)
    assert text.startswith("class 0" if f"class 0 is {label}" in caplog.text else label[:10])
    assert text.endswith("50%")
    assert 0 <= x1 < x2 <= 200 and 0 <= y1 < y2 <= 150


def test_japanese_labels_are_not_drawn_as_empty_boxes():
    def picture(label):
        box, dishes = np.float32([(0, 0, 90, 90)]), ["牛丼", "寿司"]
        found = Detections(box, np.zeros(1), [label], np.full(1, 0.5), categories=dishes)
        return np.asarray(found.plot(np.zeros((150, 200, 3), np.uint8)))

    def shape_of_text(label):
        colour = colour_of(["牛丼", "寿司"].index(label))
        return (picture(label)[:12, :56] != colour).any(axis=-1)

    assert not np.array_equal(shape_of_text("牛丼"), shape_of_text("寿司"))


def test_a_label_that_no_font_has_is_written_as_its_class_with_one_legend(captions, caplog):
    label = "牛\U00012000\U00013000"
    assert [text for text, _ in captions([(0, 0, 90, 90)] * 2, 0.5, label)] == ["class 0 50%"] * 2
    assert caplog.text.count(f"class 0 is {label}") == 1


def test_categories_have_distinct_colours():
    assert min(np.linalg.norm(np.subtract(a, b)) for a, b in combinations(map(colour_of, range(12)), 2)) > 50
