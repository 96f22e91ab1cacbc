import numpy as np
import pytest
from PIL import ImageDraw

from partloop.detector import Detections, draw


@pytest.fixture
def captions(monkeypatch):
    """The text and the extent of each caption in a 200x150 picture of these boxes."""
    written, write = [], ImageDraw.ImageDraw.text

    def spy(pen, corner, text, fill, font):
        written.append((text.strip(), pen.textbbox(corner, text, font)))
        write(pen, corner, text, fill, font)

    def drawn(boxes, probability):
        count = len(boxes)
        found = Detections(
            np.float32(boxes), np.full(count, -0.2), ["pizza"] * count, np.full(count, probability)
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
