"""A model finds its objects at the share of the photo and the size in pixels that it learnt."""

from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageDraw

import partloop
from partloop import PartloopError
from partloop.backbone import FeatureCache
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector import Trainer


@pytest.fixture(scope="module", params=["hog", "deep", "fast"])
def features(request):
    return request.param


@pytest.fixture(scope="module")
def real_trainer(features, request, tmp_path_factory):
    """Crowds and scales need a trained network. DINOv2 is too slow here, so deep also runs on MobileNetV3."""
    if features == "hog":
        return Trainer(features, threads=1)
    backbone = request.getfixturevalue("mobilenet")
    cache = FeatureCache(backbone, tmp_path_factory.mktemp("features"))
    return Trainer(features, backbone=backbone, cache=cache, threads=1)


def draw_rings(size, boxes, seed=0):
    """Pixels: a red ring in each box, among strokes."""
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.integers(150, 170, (*size[::-1], 3), np.uint8))
    pen = ImageDraw.Draw(image)
    for start in random.uniform(0, size, (1 + size[0] * size[1] // 10_000, 2)):
        pen.line([*start, *(start + random.uniform(-80, 80, 2))], "navy", 2)
    for x1, y1, x2, y2 in boxes:
        pen.ellipse((x1, y1, x2 - 1, y2 - 1), outline="darkred", width=max(1, round((x2 - x1) / 10)))
    return np.asarray(image)


def square(x, y, side):
    return (x, y, x + side, y + side)


def label_rings(folder, size, boxes_by_photo):
    photos = []
    for seed, boxes in enumerate(boxes_by_photo):
        path = folder / f"{seed}.png"
        Image.fromarray(draw_rings(size, boxes, 100 + seed)).save(path, compress_level=1)
        photos.append(LabelledPhoto(path.name, path, *size, [Annotation("ring", box) for box in boxes]))
    return Labels(["ring"], photos)


def hits_and_extras(found, boxes):
    hits = int((iou_matrix(found.boxes, boxes).max(axis=0, initial=0) >= 0.5).sum())
    return hits, len(found) - hits


@pytest.fixture(scope="module")
def from_crops(real_trainer, tmp_path_factory):
    """Trained on 200x200 photos, each with one ring of about 60 pixels."""
    random = np.random.default_rng(0)
    boxes = [[square(*random.integers(10, 125, 2).tolist(), 54 + index)] for index in range(13)]
    return real_trainer.fit(label_rings(tmp_path_factory.mktemp("crops"), (200, 200), boxes)).model


def test_the_sizes_trained_on_are_stored(from_crops, tmp_path):
    from_crops.save(tmp_path / "rings.partloop")
    category = partloop.load(tmp_path / "rings.partloop").category("ring")
    assert (category.min_box_pixels, category.max_box_pixels) == (54, 66)


def test_twelve_in_a_large_photo_at_the_learnt_size_in_pixels(from_crops):
    boxes = [square(x, y, 60) for x, y in product(range(90, 1200, 301), range(110, 1000, 333))]
    hits, extras = hits_and_extras(from_crops.detect(draw_rings((1200, 1000), boxes)), boxes)
    assert hits >= 11
    assert extras <= 2


def test_twelve_packed_in_a_grid(from_crops):
    boxes = [square(x, y, 60) for x, y in product(range(20, 290, 70), range(20, 220, 70))]
    assert hits_and_extras(from_crops.detect(draw_rings((320, 250), boxes)), boxes) == (12, 0)


@pytest.mark.parametrize("size", [(400, 300), (640, 480), (1280, 720), (8000, 150)], ids=str)
def test_padding_does_not_hide_an_object(from_crops, size):
    boxes = [square(170, 45, 60)]
    pixels = np.full((*size[::-1], 3), 160, np.uint8)
    pixels[:300, :400] = draw_rings((400, 300), boxes)[: size[1]]
    assert hits_and_extras(from_crops.detect(pixels), boxes) == (1, 0)


def test_the_learnt_share_of_a_large_photo(from_crops):
    large = Image.fromarray(draw_rings((200, 200), [square(70, 50, 60)])).resize((1000, 1000))
    assert hits_and_extras(from_crops.detect(np.asarray(large)), [square(350, 250, 300)]) == (1, 0)


def test_a_photo_searched_in_tiles_gives_each_object_once(from_crops):
    """The row of rings crosses every line between tiles, and the large ring is larger than their margins."""
    boxes = [*(square(x, 570, 60) for x in range(30, 2340, 74)), square(600, 20, 500)]
    pixels = draw_rings((2400, 1200), boxes)
    # At the large ring's scale the strokes vanish, so fast features give it only about even odds.
    found = from_crops.detect(pixels, confidence=0.2 if from_crops.features == "fast" else None)
    hits, extras = hits_and_extras(found, boxes)
    assert hits == len(boxes)
    assert extras <= 2
    assert (np.diff(found.scores) <= 0).all()


@pytest.mark.parametrize("exact", [False, True])
def test_min_size_leaves_only_the_larger_objects(from_crops, exact):
    boxes = [square(20, 30, 56), square(130, 60, 100)]
    pixels = draw_rings((280, 240), boxes)
    assert hits_and_extras(from_crops.detect(pixels, exact=exact), boxes) == (2, 0)
    assert hits_and_extras(from_crops.detect(pixels, exact=exact, min_size=80), boxes[1:]) == (1, 0)
    assert len(from_crops.detect(pixels, exact=exact, min_size=5000, top=3)) == 0


@pytest.mark.parametrize("min_size", [0, -4, np.nan, "40"])
def test_a_bad_min_size_is_named(from_crops, min_size):
    with pytest.raises(PartloopError, match="min_size"):
        from_crops.detect(draw_rings((50, 50), []), min_size=min_size)


def test_nested_objects_are_found_if_training_had_them(trainer, features, from_crops, tmp_path):
    def nested(index):
        x, y = 8 + 3 * index, 44 - 3 * index
        return [square(x, y, 140 + index), square(x + 38 + index, y + 52 - index, 48)]

    model = trainer(features).fit(label_rings(tmp_path, (200, 200), map(nested, range(10)))).model
    for index in (1, 4, 11):
        found = model.detect(draw_rings((200, 200), nested(index), index))
        assert hits_and_extras(found, nested(index)) == (2, 0)
    assert model.category("ring").max_cover >= from_crops.category("ring").max_cover


def test_boxes_of_a_few_pixels_are_learnt_beside_large_ones(trainer, features, tmp_path):
    def mixed(index):
        return [square(6 + 2 * index, 8, 9 + index % 4), square(30 + index, 25 + index, 36 + index)]

    training = trainer(features).fit(label_rings(tmp_path, (100, 90), map(mixed, range(10))))
    assert training.notes == []
    training.model.save(tmp_path / "rings.partloop")
    model = partloop.load(tmp_path / "rings.partloop")
    for index, exact in product((2, 5, 11), (False, True)):
        found = model.detect(draw_rings((100, 90), mixed(index), index), exact=exact)
        assert hits_and_extras(found, mixed(index)) == (2, 0)


@pytest.mark.parametrize("kind", ["hog", "fast"])
def test_nine_in_ten_small_cars_are_used_and_one_line_gives_the_total(trainer, kind, shared_data):
    """Half of these 121 boxes are under 8 pixels across. Deep features have the rule of fast ones."""
    scenes = partloop.read_labels(shared_data / "scenes/train.json")
    cars = Labels(["car"], [photo for photo in scenes.photos if photo.objects("car")][:30])
    training = trainer(kind).fit(cars, ["car"])
    used = training.model.category("car").validation.boxes
    assert used >= 0.9 * 121
    totals = [note.split(",")[0] for note in training.notes]
    assert totals == ([f"Left out {121 - used} of 121 car boxes"] if used < 121 else [])
