"""Fast features: augmented copies, the edge head, views and teaching."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import partloop
from fruit import fruit_photos
from partloop import PartloopError, _core
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector.augmentation import with_copies
from partloop.detector.colours import look_alikes
from partloop.detector.examples import Example
from partloop.detector.invariances import Invariances, find_invariances
from partloop.detector.transforms import Transform
from partloop.photos import read_photo
from partloop.training.teaching import photos_not_in

ARROW = np.array([(0, 0.4), (0.5, 0.4), (0.5, 0), (1, 0.5), (0.5, 1), (0.5, 0.6), (0, 0.6)])
SHAPES = {  # name: outline, width, height
    "right": (ARROW, 40, 40),
    "left": ((1, 0) + ARROW * (-1, 1), 40, 40),
    "down": (ARROW[:, ::-1], 40, 40),
    "penny": (None, 24, 24),
    "pound": (None, 56, 56),
    "oval": (None, 56, 28),
}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder, random, examples = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0), []
    for key, name in enumerate(list(SHAPES) * 10, 1):
        outline, *size = SHAPES[name]
        corner, size = random.integers(5, 30, 2), np.add(size, random.integers(-1, 2, 2))
        image = Image.fromarray(random.integers(100, 220, (96, 96, 3), np.uint8))
        box = (*corner.tolist(), *(corner + size).tolist())
        if outline is None:
            ImageDraw.Draw(image).ellipse(box, (random.integers(120, 200), 60, random.integers(0, 90)))
        else:
            ImageDraw.Draw(image).polygon((corner + outline * size).ravel().tolist(), "navy")
        image.save(path := folder / f"{key}.png")
        examples.append(
            Example(LabelledPhoto(path.name, path, 96, 96, [Annotation(name, box)]), path, key, (96, 96))
        )
    return examples


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["left", "right"], Invariances(mirror=False)),
        (["penny", "pound"], Invariances(zoom=False)),
        (["down", "pound"], Invariances()),
        (["right"], Invariances()),
    ],
)
def test_copies_keep_what_tells_categories_apart(shapes, fast_backbone, names, expected):
    found = find_invariances(shapes, names, fast_backbone, 1)
    assert found == dict.fromkeys(names, expected)
    transforms = [one.transform for one in with_copies(shapes, found, 576, 0) if one.original]
    assert len(transforms) == 5 * 10 * len(names)
    assert any(one.mirror for one in transforms) == expected.mirror
    assert any(one.zoom != 1 for one in transforms) == expected.zoom


def test_a_category_that_is_not_trained_still_stops_mirroring(shapes, trainer, mobilenet):
    labels = Labels(["left", "right"], [one.labels for one in shapes if one.key % len(SHAPES) in (1, 2)])
    model = trainer("fast", backbone=mobilenet, patches=144).fit(labels, ["left"]).model
    best = {name: [] for name in labels.categories}
    for photo in labels.photos:
        best[photo.annotations[0].category] += model.detect(photo.path, top=1).scores.tolist()
    assert min(best["left"]) > max(best["right"])


def test_look_alikes_of_two_aspects_are_not_stretched(shapes, fast_backbone):
    assert not find_invariances(shapes, ["pound", "oval"], fast_backbone, 1)["oval"].stretch


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.tuples(*[st.floats(-0.4, 0.25)] * 4), st.floats(0.8, 1.2), st.booleans(), st.integers(1, 2))
def test_a_copys_boxes_follow_its_pixels(insets, stretch, mirror, repeats):
    pixels = np.zeros((90, 120, 3), np.uint8)
    pixels[30:50, 35:70] = 255
    region = (insets[0], insets[1], 1 - insets[2], 1 - insets[3])
    transform = Transform(region, stretch=stretch, mirror=mirror, fill=0, repeats=repeats)
    copy, items = transform.apply(pixels), transform.annotations([Annotation("a", (35, 30, 70, 50))], 120, 90)
    assert copy.shape[1::-1] == transform.size(120, 90)
    drawn = np.zeros(copy.shape[:2], bool)
    for x1, y1, x2, y2 in np.round([item.box for item in items]).astype(int):
        drawn[y1:y2, x1:x2] = True
    assert len(items) == repeats**2
    assert np.sum(drawn != (copy[..., 0] > 127)) < 0.1 * drawn.sum()


def test_scores_are_measured_on_the_photos_alone(trainings, labels):
    training = trainings["fast"]
    assert training.held_out.keys() == {photo.name for photo in labels.photos}
    validation = training.model.category("pizza").validation
    boxes = sum(len(photo.objects("pizza")) for photo in labels.photos)
    assert (validation.photos, validation.boxes) == (len(labels.photos), boxes)


def test_edges_are_placed_within_a_patch(trainings, unseen):
    model, overlaps = trainings["fast"].model, []
    for photo in unseen.photos:
        if boxes := [item.box for item in photo.annotations]:
            overlaps += list(iou_matrix(model.detect(photo.path, top=2).boxes, boxes).max(axis=0))
    assert np.median(overlaps) > 0.88


def test_the_networks_cells_are_centred_on_their_pixels(mobilenet, unseen):
    """If they were not, a mirrored photo's maps would match best one cell to the side."""
    pixels = np.hstack([read_photo(photo.path) for photo in unseen.photos[:3]])
    for plain, mirrored in zip(
        mobilenet.maps(pixels, 576), mobilenet.maps(pixels[:, ::-1], 576), strict=True
    ):
        errors = [
            np.mean((plain - np.roll(mirrored[:, ::-1], by, axis=1))[:, 1:-1] ** 2) for by in (-1, 0, 1)
        ]
        assert np.argmin(errors) == 1


def test_variants_of_a_box_rank_under_the_threshold_and_do_not_depend_on_it(trainings, unseen):
    model, variants = trainings["fast"].model, 0
    for photo in unseen.photos:
        usual, all_found = model.detect(photo.path), model.detect(photo.path, threshold=-1.2)
        strong = all_found[all_found.scores >= [model.thresholds[name] for name in all_found.labels]]
        np.testing.assert_array_equal(usual.boxes, strong.boxes)
        for found, limit in ((usual, 0.35), (all_found, 0.7)):
            overlaps = np.triu(iou_matrix(found.boxes, found.boxes), 1) * np.equal.outer(*[found.labels] * 2)
            assert overlaps.max(initial=0) <= limit + 1e-4
        variants += (overlaps > 0.35).sum()
    assert variants > 0


def test_categories_share_one_neck_however_they_travel(trainings):
    model = trainings["fast"].model
    singles = [
        _core.Detector([model.category(name)], "fast", model.core.backbone, model.core.backbone_identity)
        for name in model.categories
    ]
    joined = _core.Detector.combine([_core.Detector.from_bytes(one.to_bytes()) for one in singles])
    assert joined.to_bytes() == model.core.to_bytes()
    assert len(joined.views(200, 150, _core.DetectOptions())) == 1
    neck = model.category("pizza").neck
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(neck)).edge_heads[0][0], neck.edge_heads[0][0])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 9000), st.integers(1, 6000))
def test_views_lie_in_the_photo_and_cost_no_more_than_its_pixels(trainings, width, height):
    model = trainings["fast"].model
    views = model.core.views(width, height, _core.DetectOptions())
    assert all(
        0 <= one.x < one.x + one.width <= width and 0 <= one.y < one.y + one.height <= height for one in views
    )
    patches = sum(one.patches for one in views)
    assert patches <= model.patches * (2 + 4 * width * height / (200 * 150)) + len(views)
    assert len(model.core.views(width, height, _core.DetectOptions(min_size=1e5))) <= 2


def test_a_teacher_labels_other_photos_but_no_score_rests_on_them(labels, unseen, cache, fast_backbone):
    few = Labels(["pizza"], labels.photos[::4])
    trainer = partloop.Trainer("fast", backbone=fast_backbone, cache=cache, threads=1)
    alone = trainer.fit(few, ["pizza"])
    taught = trainer.fit(few, ["pizza"], unlabelled=[photo.path for photo in labels.photos])
    assert taught.held_out.keys() == alone.held_out.keys()
    assert taught.model.category("pizza").validation.boxes == alone.model.category("pizza").validation.boxes
    assert taught.model.core.to_bytes() != alone.model.core.to_bytes()
    assert partloop.evaluate(taught.model, unseen, threads=1).mean.ap50 > 0.8


def test_the_teacher_gets_no_labelled_photo_of_any_split(labels, tmp_path):
    first, second, third = labels.photos[:3]
    for name, photo in {"a.jpg": first, "b.jpg": second, "c.jpg": third, "d.jpg": third}.items():
        (tmp_path / name).write_bytes(photo.path.read_bytes())
    (tmp_path / "gone.jpg").symlink_to("nowhere.jpg")
    listed = Labels(labels.categories, [replace(first, split="train"), replace(second, split="test")])
    assert [Path(path).read_bytes() for path in photos_not_in(listed, tmp_path)] == [third.path.read_bytes()]


def test_a_deep_model_takes_no_unlabelled_photos(labels, cache, drawn):
    with pytest.raises(PartloopError, match="teacher"):
        partloop.train(labels, "deep", cache=cache, unlabelled=drawn)


@pytest.mark.parametrize(
    ("kinds", "copies"),
    [([["orange"], ["apple"]], 12), ([["orange"]], 0), ([["orange", "lemon"], ["apple"]], 0)],
)
def test_other_colours_are_background_only_where_colour_tells_categories_apart(kinds, copies, tmp_path):
    examples = []
    for some in kinds:
        for photo in (photo for kind in some for photo in fruit_photos(tmp_path, kind, 6)):
            photo.annotations = [replace(photo.annotations[0], category=some[0])]
            examples.append(Example(photo, photo.path, len(examples) + 1, (200, 150)))
    made = look_alikes(examples, [some[0] for some in kinds])
    assert len(made) == copies
    assert not any(one.labels.annotations or one.is_measured for one in made)
